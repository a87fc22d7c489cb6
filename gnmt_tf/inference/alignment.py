"""Converting a model's attention to word alignments."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

import numpy as np


def find_character_origins(source: str, translation: str, attended: np.ndarray) -> list[int]:
    """Return the character of `source` that each character of `translation` attended to. `attended` is by bytes."""
    if not len(attended):
        return [0] * len(translation)
    offsets = np.take(attended, _get_byte_ends(translation) - 1, mode="clip")
    return np.searchsorted(_get_byte_ends(source), offsets, side="right").clip(max=len(source) - 1).tolist()


def align_words(source: str, translation: str, origins: Sequence[int]) -> list[tuple[int, int]]:
    """Pair each word of `translation` with the word of `source` that most of its letters come from."""
    source_ends = [word.end() for word in re.finditer(r"\S+", source)]  # a space belongs to the word after it
    pairs = []
    for word_index, word in enumerate(re.finditer(r"\S+", translation)):
        indices = [index for index in range(*word.span()) if translation[index].isalnum()] or range(*word.span())
        votes = Counter(bisect_right(source_ends, origins[index]) for index in indices)
        pairs.append((min(votes.most_common(1)[0][0], len(source_ends) - 1), word_index))
    return pairs


def _get_byte_ends(text: str) -> np.ndarray:
    return np.cumsum([len(character.encode()) for character in text], dtype=np.int64)
