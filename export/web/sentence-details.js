// Shows the source and the score of the sentence that is selected by pointer or keyboard.

import { elements } from "./elements.js";
import { sentenceData } from "./result-view.js";
import { getSourceRange } from "./source-view.js";

const INDEX_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export class SentenceDetails {
  #translate;
  #selectedElement;

  /** `translate` is the active model's method of that name. */
  constructor(translate) {
    this.#translate = translate;
    elements.target.addEventListener("click", ({ target }) => this.#selectSentence(target.closest(".sentence")));
    elements.target.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.clearSelection();
      if (!(event.key in INDEX_STEPS) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#moveSelection(INDEX_STEPS[event.key]);
    });
  }

  clearSelection() {
    this.#selectedElement?.removeAttribute("aria-current");
    this.#selectedElement = undefined;
    CSS.highlights.clear();
    elements.details.hidden = true;
  }

  /** Without a selection, starts at the first visible sentence. */
  #moveSelection(step) {
    const sentences = [...elements.target.querySelectorAll(".sentence")];
    const paneTop = elements.target.getBoundingClientRect().top;
    const element = this.#selectedElement
      ? sentences[sentences.indexOf(this.#selectedElement) + step]
      : sentences.find((sentence) => sentence.getBoundingClientRect().bottom > paneTop);
    if (element) this.#selectSentence(element);
  }

  async #selectSentence(element) {
    this.clearSelection();
    if (!element) return;
    this.#selectedElement = element;
    const { chunk, sentence } = sentenceData.get(element);
    const isWholeChunk = chunk.result.sentences.length === 1;
    const source = sentence.source.trim();
    const start = chunk.start + sentence.sourceOffset + sentence.source.indexOf(source);
    CSS.highlights.set(
      "source",
      new Highlight(getSourceRange(start, isWholeChunk ? chunk.end : start + source.length)),
    );
    element.ariaCurrent = "true";
    elements.detailsSource.textContent = source;
    elements.detailsScore.textContent = "Score …";
    elements.details.hidden = false;
    element.scrollIntoView({ block: "nearest" });

    // The model scores a whole chunk. The sentence alone gives its own score, if its translation is the same.
    const result = isWholeChunk ? chunk.result : await this.#translate(source).catch(() => undefined);
    if (element !== this.#selectedElement) return;
    elements.detailsScore.textContent =
      result?.text.trim() === element.textContent
        ? `Score ${result.score.toFixed(3)}`
        : `Score ${chunk.result.score.toFixed(3)} for ${chunk.result.sentences.length} sentences`;
  }
}
