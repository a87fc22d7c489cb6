// Renders the chunks' translations.

import { getSeparator } from "./chunks.js";
import { elements } from "./elements.js";

/** For each sentence's element, its chunk and its entry of `chunk.result.sentences`. */
export const sentenceData = new WeakMap();

/** Replaces the result, and sets `element` in each chunk. A pending chunk shows its `placeholder` or its source. */
export function renderChunks(chunks) {
  const content = new DocumentFragment();
  for (const chunk of chunks) {
    chunk.element = content.appendChild(document.createElement("span"));
    chunk.element.className = "pending";
    chunk.element.textContent = (chunk.placeholder ?? chunk.source) + chunk.separator;
  }
  for (const [index, chunk] of chunks.entries()) if (chunk.result) renderResult(chunks, index);
  elements.target.replaceChildren(content);
}

export function renderResult(chunks, index) {
  const chunk = chunks[index];
  const nodes = chunk.result.sentences.flatMap((sentence) => {
    const text = sentence.text.trim();
    if (!text) return sentence.text;
    const element = document.createElement(chunk.result.truncated ? "mark" : "span");
    element.className = "sentence";
    element.textContent = text;
    sentenceData.set(element, { chunk, sentence });
    const start = sentence.text.indexOf(text);
    return [sentence.text.slice(0, start), element, sentence.text.slice(start + text.length)];
  });
  chunk.element.className = "";
  chunk.element.replaceChildren(...nodes, getSeparator(chunk, chunks[index + 1]));
  if (chunks[index - 1]?.result) chunks[index - 1].element.lastChild.data = getSeparator(chunks[index - 1], chunk);
}

export function renderProgress(chunks) {
  const sum = (getValue) => chunks.reduce((total, chunk) => total + getValue(chunk), 0);
  const sentenceCount = elements.target.querySelectorAll(".sentence").length;
  const fraction = sum(({ source, result }) => (result ? source.length : 0)) / sum(({ source }) => source.length);
  elements.progress.value = fraction || 0;
  if (fraction < 1) elements.status.textContent = `${Math.floor(100 * fraction)}% translated`;
  else elements.status.textContent = sentenceCount ? `${sentenceCount} sentence${sentenceCount > 1 ? "s" : ""}` : "";
  elements.truncated.hidden = !chunks.some(({ result }) => result?.truncated);
}
