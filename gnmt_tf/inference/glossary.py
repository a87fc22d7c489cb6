"""Forces the translation of terms, by passing it to the graph as a protected span if the model chooses another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from gnmt_tf.errors import UserError
from gnmt_tf.text.normalization import normalize
from gnmt_tf.text.rules.character_classes import UNSPACED_LETTER, get_character_class
from gnmt_tf.text.rules.protected_ranges import find_protected_ranges
from gnmt_tf.text.special_tokens import VERBATIM_END, VERBATIM_START

MAX_TERM_BYTES = 400
CONTEXT_LENGTH = 300  # characters on each side of a term that may belong to a protected span
MAX_SUFFIX_LENGTH = 3  # of an inflected word


class Term(NamedTuple):
    start: int
    end: int
    translation: str


class Glossary:
    """A term in lower case matches in any case. Any other term matches only as it is written."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = {normalize(term): normalize(translation) for term, translation in terms.items()}
        for term, translation in self._terms.items():
            if not (term and 0 < len(translation.encode()) <= MAX_TERM_BYTES):
                raise UserError(
                    f"The glossary entry {term!r} needs a term, and a translation of 1 to {MAX_TERM_BYTES} bytes."
                )
        self._lengths_by_prefix: dict[str, set[int]] = {}
        for term in self._terms:
            self._lengths_by_prefix.setdefault(term[0].lower(), set()).add(len(term))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a table of terms and their translations, in any format of `--corpus`."""
        from gnmt_tf.data.corpus import Corpus, CorpusFile

        terms: dict[str, str] = {}
        for term, translation in Corpus(files=[CorpusFile(Path(path))]):
            if terms.setdefault(term, translation) != translation:
                raise UserError(f"{path} translates {term!r} as both {terms[term]!r} and {translation!r}. Keep one.")
        return cls(terms)

    def find_terms(self, text: str) -> Iterator[Term]:
        """The longest match wins. A term inside a word, an address or a tag is not a match."""
        position = 0
        for match in re.finditer(r"\S", text):
            start = match.start()
            if start < position or _is_inside_word(text, start):
                continue
            for length in sorted(self._lengths_by_prefix.get(match[0].lower(), ()), reverse=True):
                candidate = text[start : start + length]
                translation = self._terms.get(candidate) or self._terms.get(candidate.lower())
                end = start + len(candidate)
                if translation and not _is_inside_word(text, end) and not _is_inside_protected_span(text, start, end):
                    yield Term(start, end, translation)
                    position = end
                    break


def force_terms(text: str, terms: Iterable[Term]) -> tuple[str, list[int]]:
    """Return `text` with `terms` as protected spans, and the index in `text` that each character comes from."""
    parts, origins, position = [], list[int](), 0
    for start, end, translation in sorted(terms):
        parts += [text[position:start], VERBATIM_START + translation + VERBATIM_END]
        origins += [*range(position, start), *[start] * len(parts[-1])]
        position = end
    return "".join([*parts, text[position:]]), [*origins, *range(position, len(text))]


def find_missing_terms(terms: Sequence[Term], translation: str) -> set[Term]:
    """Return the `terms` whose translation occurs in `translation` less often than in `terms`, even with a suffix."""
    missing = set()
    for expected, count in Counter(term.translation for term in terms).items():
        words = (
            rf"{re.escape(word)}[^\W\d_]{{0,{min(len(word) // 2, MAX_SUFFIX_LENGTH)}}}" for word in expected.split()
        )
        spans = (match.span() for match in re.finditer(" ".join(words), translation))
        if sum(not any(_is_inside_word(translation, index) for index in span) for span in spans) < count:
            missing.add(expected)
    return {term for term in terms if term.translation in missing}


def _is_inside_word(text: str, index: int) -> bool:
    pair = text[max(index - 1, 0) : index + 1]
    return len(pair) == 2 and pair.isalnum() and UNSPACED_LETTER not in map(get_character_class, pair)


def _is_inside_protected_span(text: str, start: int, end: int) -> bool:
    spans = find_protected_ranges(text, start - CONTEXT_LENGTH, end + CONTEXT_LENGTH)
    return any((start - 1 in span and start in span) or (end - 1 in span and end in span) for span in spans)
