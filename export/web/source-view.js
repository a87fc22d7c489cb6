// A textarea cannot measure or highlight a range, so an invisible copy of its text lies under it.

import { elements } from "./elements.js";

const mirrorText = elements.sourceMirror.appendChild(new Text());

/** The copy also sets the textarea's height. The final newline gives an empty last line its height. */
export function updateSourceMirror() {
  mirrorText.data = `${elements.source.value}\n`;
}

/** Offsets are clamped, because the text may have been edited since they were computed. */
export function getSourceRange(start, end) {
  const range = new Range();
  range.setStart(mirrorText, Math.min(start, mirrorText.length - 1));
  range.setEnd(mirrorText, Math.min(end, mirrorText.length));
  return range;
}
