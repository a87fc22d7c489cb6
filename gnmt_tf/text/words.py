"""Words, and the pieces that replace a rare one in the `word` and `mixed` segmentations.

A word is one punctuation mark or a run of other characters, with the space before it if there is one. The markers are
white space that normalized text cannot hold, so no text can be mistaken for one.
"""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable

UNKNOWN, BEGIN, MIDDLE, LAST = "\t", "\v", "\f", "\r"
MARKER_NAMES = {UNKNOWN: "<UNK>", BEGIN: "<B>", MIDDLE: "<M>", LAST: "<E>"}
GENERAL_PUNCTUATION = "\u2000-\u203f"  # dashes, curly quotes and the like: all that start with the bytes E2 80
_PUNCTUATION = re.escape(string.punctuation) + GENERAL_PUNCTUATION
WORD = re.compile(f" ?(?:[{_PUNCTUATION}]|[^ {_PUNCTUATION}]+)")
MAX_REPLACEMENT_FRACTION = 0.2  # of the learned pieces


def abbreviate_word(word: str) -> list[str]:
    """Return one piece that keeps only the first and last character: ` Miki` -> ` <UNK>Mi`."""
    space, letters = _split_leading_space(word)
    return [space + UNKNOWN + letters[0] + letters[1:][-1:]]


def spell_word(word: str) -> list[str]:
    """Return a piece for each character: ` Miki` -> ` <B>M`, `<M>i`, `<M>k`, `<E>i`."""
    space, letters = _split_leading_space(word)
    middle, last = letters[1:-1], letters[1:][-1:]
    return [space + BEGIN + letters[0], *(MIDDLE + letter for letter in middle), *(LAST + letter for letter in last)]


def learn_words(lines: Iterable[str], size: int, replace_word: Callable[[str], list[str]]) -> list[str]:
    """Return the most frequent words, and the most frequent pieces that `replace_word` gives for the others."""
    counts = Counter(word for line in lines if line for word in WORD.findall(f" {line}"))
    words = [word for word, _ in counts.most_common() if len(word.encode()) > 1]
    max_replacement_count = int(size * MAX_REPLACEMENT_FRACTION)
    # A word that occurs once is left out even if there is room, so that the model learns to handle a new one.
    frequent_count = sum(counts[word] > 1 for word in words)
    replacement_counts: Counter[str] = Counter()
    for word in words[min(size - max_replacement_count, frequent_count) :]:
        for piece in replace_word(word):
            replacement_counts[piece] += counts[word]
    replacements = [piece for piece, count in replacement_counts.most_common(max_replacement_count) if count > 1]
    fallback = replace_word(" x")[0][:2]  # a space and the marker, for words that have no piece of their own
    return [fallback, *replacements, *words[:frequent_count]][:size]


def _split_leading_space(word: str) -> tuple[str, str]:
    return (" ", word[1:]) if word[0] == " " else ("", word)
