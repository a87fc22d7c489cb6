// The controls that load the bundled model or a user's file.

import { cacheOnSuccess, DownloadError, downloadFile } from "./download.js";
import { clearError, elements, showError } from "./elements.js";
import { Model } from "./model.js";
import { loadRuntime } from "./runtime.js";

const BUNDLED_NAME = "en-de.tflite";

export class ModelPicker {
  #onChange;
  #requestCount = 0;
  #active = { requestIndex: 0 };

  /** The bundled model stays open, so switching back to it needs no network. */
  #openBundledModel = cacheOnSuccess(async () => {
    const requestIndex = this.#requestCount;
    const showProgress = (byteCount) =>
      this.#showStatus(requestIndex, `Downloading the model… ${formatSize(byteCount)}`);
    await loadRuntime(); // first, so that a user's file opens even if the next download fails
    const file = await downloadFile(BUNDLED_NAME, showProgress);
    this.#showStatus(requestIndex, "Loading the model…");
    return Model.open(file);
  });

  /** `onChange` receives each model that becomes the active one. */
  constructor(onChange) {
    this.#onChange = onChange;
    elements.useBundled.addEventListener("click", () => {
      elements.source.focus(); // the button is about to be hidden
      this.selectModel();
    });
    elements.file.addEventListener("change", ({ target }) => {
      if (target.files.length) this.selectModel(target.files[0]);
      target.value = ""; // otherwise choosing the same path again fires no event
    });
  }

  /** Activates `file`, by default the bundled model. On failure the active model stays. The latest request wins. */
  async selectModel(file) {
    const requestIndex = ++this.#requestCount;
    const name = file?.name ?? BUNDLED_NAME;
    clearError();
    this.#showStatus(requestIndex, "Loading the model…");
    try {
      const model = await (file ? Model.open(file) : this.#openBundledModel());
      const candidate = { requestIndex, model, name, isBundled: !file };
      const [discarded, active] = [this.#active, candidate].sort((a, b) => a.requestIndex - b.requestIndex);
      if (!discarded.isBundled) discarded.model?.close();
      if (active === candidate) this.#activate(candidate);
    } catch (error) {
      // Only a failure of a download, or of the downloaded model, can be transient.
      const retry = !file || error instanceof DownloadError ? () => this.selectModel(file) : undefined;
      if (requestIndex > this.#active.requestIndex) showError(`Could not open ${name}. ${error.message}`, retry);
    }
    this.#showStatus(requestIndex, "");
  }

  #activate(selection) {
    this.#active = selection;
    const { model, name, isBundled } = selection;
    elements.modelName.textContent = elements.modelName.title = name;
    elements.modelSize.textContent = formatSize(model.byteCount);
    elements.useBundled.hidden = isBundled;
    elements.credit.hidden = !isBundled;
    // A file does not record its languages.
    elements.sourceLabel.textContent = isBundled ? "English" : "Source";
    elements.targetLabel.textContent = isBundled ? "German" : "Translation";
    elements.source.lang = isBundled ? "en" : "";
    elements.target.lang = isBundled ? "de" : "";
    this.#onChange(model);
  }

  #showStatus(requestIndex, message) {
    if (requestIndex === this.#requestCount) elements.modelStatus.textContent = message;
  }
}

function formatSize(byteCount) {
  return `${(byteCount / 1e6).toFixed(1)} MB`;
}
