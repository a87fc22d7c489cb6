// Copies the result, by its button or by the usual shortcuts.

import { elements, showError } from "./elements.js";

export function resetCopyButton({ isEnabled }) {
  elements.copy.textContent = "Copy";
  elements.copy.disabled = !isEnabled;
}

/** `getTranslation` returns a promise of the complete translation. */
export function enableCopying(getTranslation) {
  async function copyTranslation() {
    try {
      // The clipboard accepts a promise, so a copy that is requested early waits for the last chunk.
      const content = getTranslation().then((text) => new Blob([text], { type: "text/plain" }));
      await Promise.all([content, navigator.clipboard.write([new ClipboardItem({ "text/plain": content })])]);
      elements.copy.textContent = "Copied";
    } catch {
      showError("Could not copy the translation. Select the text, and use the browser's Copy command.");
    }
  }

  elements.copy.addEventListener("click", copyTranslation);
  elements.target.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey)) return;
    if (event.key === "a") getSelection().selectAllChildren(elements.target);
    else if (event.key === "c" && getSelection().isCollapsed) copyTranslation();
    else return;
    event.preventDefault();
  });
}
