"""Splitting text into chunks that fit a model's input."""

import re
import unicodedata
from collections.abc import Iterator

from gnmt_tf.text.rules.word_statistics import ABBREVIATIONS

_NO_ABBREVIATION = "".join(rf"(?<!\b(?i:{word}))" for word in [r"[^\W\d]", *ABBREVIATIONS.split()])
_SENTENCE_END = rf"""(?x:
    (?: (?=\.) {_NO_ABBREVIATION} \. | [!?…] ) [.!?"'”“’»)\]]*+ (?= [ ] | [A-Z][a-z] )
    | [。！？।]++ [」』）”]*+
    | (?= [\n\t] )
)"""
# The split points of an oversize text, by priority. A period with no space after it may be inside an identifier.
_CUTS = [f"{_SENTENCE_END}(?![A-Z])", r"[;:.](?= )|[；：]", r"[,،](?= )|[，、]", r"(?= )", r"(?<![\w])|(?![\w])"]


def split_input(text: str, max_bytes: int, *, at_every_sentence: bool) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each chunk. Only white space lies between them, and text that fits stays whole."""
    sentence_ends = [match.end() for match in re.finditer(_SENTENCE_END, text)] if at_every_sentence else []
    start = 0
    for sentence_end in [*sentence_ends, len(text)]:
        while start < sentence_end:
            end = _find_chunk_end(text, start, sentence_end, max_bytes)
            yield start, end
            start = end + text.startswith(" ", end)


def _find_chunk_end(text: str, start: int, end: int, max_bytes: int) -> int:
    limit = start + len(text[start : min(end, start + max_bytes)].encode()[:max_bytes].decode(errors="ignore"))
    if limit == end:
        return end
    from gnmt_tf.text.rules.protected_ranges import find_protected_ranges

    protected_ranges = find_protected_ranges(text, start, limit + max_bytes // 2)
    for pattern in _CUTS:
        cuts = [match.end() for match in re.compile(pattern).finditer(text, start + 1, limit + 2)]
        for cut in reversed(cuts):
            is_inside = any(cut - 1 in span and cut in span for span in protected_ranges)
            if cut <= limit and not is_inside and not unicodedata.category(text[cut]).startswith("M"):
                return cut
    return next((cut for cut in range(limit, start, -1) if not unicodedata.category(text[cut]).startswith("M")), limit)
