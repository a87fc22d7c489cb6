// Cuts text into chunks that fit a model's input, at the same offsets as gnmt_tf/inference/input_splitting.py.

const ABBREVIATIONS =
  "approx|apr|assn|aug|ave|blvd|bzw|ca|capt|cf|col|corp|dec|dept|dr|esp|etc|evtl|excl|feb|fig|gen|ggf|gov|hr|hrs|inc|" +
  "incl|inkl|jan|jr|lt|ltd|max|mlle|mme|mr|mrs|ms|mt|nov|nr|oct|pp|prof|rd|ref|rep|rev|sen|sep|sept|sgt|sr|sra|st|" +
  "tbsp|tel|tsp|usw|vgl|vol|vs";
const WORD_CHARACTER = String.raw`[\p{L}\p{N}_]`;
const PERIOD = String.raw`\.(?<!(?<!${WORD_CHARACTER})(?i:[\p{L}_]|${ABBREVIATIONS})\.)`;
const SENTENCE_END = new RegExp(
  String.raw`(?:${PERIOD}|[!?…])[.!?"'”“’»)\]]*(?= |[A-Z][a-z])|[。！？।]+[」』）”]*|(?=[\n\t])`,
  "gu",
);
// Where to cut text that is too long, the best first.
const CUT_PATTERNS = [
  new RegExp(`(?:${SENTENCE_END.source})(?![A-Z])`, "gu"),
  /[;:.](?= )|[；：]/gu,
  /[,،](?= )|[，、]/gu,
  /(?= )/gu,
  new RegExp(`(?<!${WORD_CHARACTER})|(?!${WORD_CHARACTER})`, "gu"),
  /(?:)/gu,
];
// The common protected tokens that can contain a cut: tags, code spans, placeholders, URLs and numbers.
const PROTECTED_TOKEN = /<\/?\w[^<>]*>|`[^`]+`|\{[^{}]*\}|\b\w+:\/\/[!-;=?-~]*[\w/]|\d+(?:[ .,:]\d+)+/gu;
const COMBINING_MARK = /^\p{M}/u;

/** Yields `[start, end]` of each chunk. Only a space lies between two, and text that fits stays whole. */
export function* splitInput(text, maxBytes, { atEverySentence }) {
  let start = 0;
  for (const sentenceEnd of [...(atEverySentence ? findSentenceEnds(text) : []), text.length]) {
    while (start < sentenceEnd) {
      const end = findChunkEnd(text, start, sentenceEnd, maxBytes);
      yield [start, end];
      start = text[end] === " " ? end + 1 : end;
    }
  }
}

export function findSentenceEnds(text) {
  return findMatchEnds(SENTENCE_END, text, 0);
}

function findChunkEnd(text, start, end, maxBytes) {
  // `encodeInto` stops before the first character that does not fit.
  const limit = start + new TextEncoder().encodeInto(text.slice(start, end), new Uint8Array(maxBytes)).read;
  if (limit === end) return end;
  const tokens = [...text.slice(start, limit + maxBytes / 2).matchAll(PROTECTED_TOKEN)];
  const isProtected = (cut) =>
    tokens.some(({ index, 0: token }) => index < cut - start && cut - start < index + token.length);
  const isValid = (cut) => start < cut && cut <= limit && !isProtected(cut) && !COMBINING_MARK.test(text.slice(cut));
  for (const pattern of CUT_PATTERNS) {
    const cut = findMatchEnds(pattern, text.slice(0, limit + 2), start + 1).findLast(isValid);
    if (cut) return cut;
  }
  return limit;
}

function findMatchEnds(pattern, text, start) {
  pattern.lastIndex = start;
  return Array.from(text.matchAll(pattern), (match) => match.index + match[0].length);
}
