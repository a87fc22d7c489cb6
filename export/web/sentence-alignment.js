// Pairs the sentences of a translation with those of its source, for display only.

import { findSentenceEnds } from "./input-splitting.js";

/**
 * Returns `{ source, sourceOffset, text }` for each sentence. Concatenated, they give `source` and `text`.
 * `attended` has a byte offset in `source` for each byte of `text`. A sentence end in `text` is accepted only if the
 * attention before and after it lies on opposite sides of a sentence end in `source`.
 */
export function alignSentences(source, text, attended) {
  const encoder = new TextEncoder();
  const countBytes = (string, end) => encoder.encode(string.slice(0, end)).length;
  const bytes = encoder.encode(text);
  const getAttended = (start, end) => attended.slice(start, end).filter((_, index) => bytes[start + index] > 0x20);
  const sourceEnds = findSentenceEnds(source);
  const sentences = [];
  let [sourceOffset, textOffset] = [0, 0];
  for (const textEnd of findSentenceEnds(text)) {
    const [start, end] = [countBytes(text, textOffset), countBytes(text, textEnd)];
    const [before, after] = [getAttended(start, end), getAttended(end, bytes.length)];
    if (!before.length || !after.length) continue;
    const [min, max] = [Math.max(...before), Math.min(...after)];
    const sourceEnd = sourceEnds.find((offset) => offset > sourceOffset && countBytes(source, offset) >= min);
    if (sourceEnd === undefined || countBytes(source, sourceEnd) > max) continue;
    sentences.push({
      source: source.slice(sourceOffset, sourceEnd),
      sourceOffset,
      text: text.slice(textOffset, textEnd),
    });
    [sourceOffset, textOffset] = [sourceEnd, textEnd];
  }
  return [...sentences, { source: source.slice(sourceOffset), sourceOffset, text: text.slice(textOffset) }];
}
