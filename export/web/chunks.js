// The page's text as the chunks that a model translates, and their translations joined as `gnmt translate` does.

import { splitInput } from "./input-splitting.js";

/**
 * Returns at least one chunk for each line of `text`. `source` is the model's input, `start` and `end` are its offsets
 * in `text`, and `separator` is the white space after it. Translation adds `result`.
 */
export function createChunks(text, { maxChunkBytes, hasTextRules }) {
  const chunks = [];
  let lineStart = 0;
  for (const rawLine of text.toWellFormed().replaceAll("\0", " ").split("\n")) {
    // An export without the text rules takes one normalized sentence at a time.
    const { line, getRawOffset } = hasTextRules
      ? { line: rawLine, getRawOffset: (offset) => offset }
      : normalizeLine(rawLine);
    const ranges = line ? [...splitInput(line, maxChunkBytes, { atEverySentence: !hasTextRules })] : [[0, 0]];
    for (const [index, [start, end]] of ranges.entries()) {
      const nextStart = ranges[index + 1]?.[0];
      chunks.push({
        source: line.slice(start, end),
        start: lineStart + getRawOffset(start),
        end: lineStart + getRawOffset(end),
        separator: line.slice(end, nextStart) + (nextStart === undefined ? "\n" : ""),
      });
    }
    lineStart += rawLine.length + 1;
  }
  chunks.at(-1).separator = chunks.at(-1).separator.slice(0, -1);
  return chunks;
}

/** A source without spaces has no separator, but its translation may need one. */
export function getSeparator(chunk, nextChunk) {
  const needsSpace =
    /[.!?,;:]$/.test(chunk.result?.text ?? "") && /^[\p{L}\p{N}_]/u.test(nextChunk?.result?.text ?? "");
  return chunk.separator || (needsSpace ? " " : "");
}

/** Converts to NFC with single spaces. `getRawOffset` maps an offset in `line` to one in `rawLine`. */
function normalizeLine(rawLine) {
  const words = [];
  const rawOffsets = [];
  for (const { index, 0: rawWord } of rawLine.matchAll(/\P{White_Space}+/gu)) {
    const word = rawWord.normalize("NFC");
    words.push(word);
    for (let offset = 0; offset < word.length; offset++) rawOffsets.push(index + Math.min(offset, rawWord.length));
    rawOffsets.push(index + rawWord.length);
  }
  return { line: words.join(" "), getRawOffset: (offset) => rawOffsets[offset] ?? 0 };
}
