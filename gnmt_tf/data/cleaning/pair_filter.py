"""The checks that judge one pair at a time, with thresholds that are learned from a sample of its file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain, starmap
from typing import Self

import numpy as np

from gnmt_tf.data.cleaning.languages import LanguageFilter
from gnmt_tf.data.cleaning.lengths import LengthModel
from gnmt_tf.data.cleaning.ngrams import compute_overlaps
from gnmt_tf.data.cleaning.numbers import has_conflicting_numbers, has_numbers
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.rules.source_profile import is_typography_task

MIN_SAMPLE_PAIRS = 100
MIN_NUMBERED_PAIRS = 10
TASK_SAMPLE_PAIRS = 1000
MAX_DIGIT_FRACTION = 0.25
MAX_OVERLAP = 0.5
MIN_MEDIAN_CHARACTERS = 15  # in a glossary, cognates and suffixes look like other languages
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~«»\u2010-\u2027、。！？]+")
_DIGIT = re.compile(r"\d")


class Reason(IntEnum):
    """Why a pair is dropped."""

    NONE = 0
    DUPLICATE = 1
    COPY = 2
    LANGUAGE = 3
    LENGTH = 4
    NUMBERS = 5
    SHIFT = 6


@dataclass(frozen=True)
class PairFilter:
    """A check is off if the sample is too small for it, or shows that the task breaks its assumption."""

    lengths: LengthModel | None = None
    languages: LanguageFilter | None = None  # None unless the task is translation
    checks_numbers: bool = False

    @classmethod
    def learn(cls, sample: Sequence[Pair]) -> Self:
        """`sample` has distinct pairs with text on both sides, in random order."""
        pairs = [pair for pair in sample if pair[0] != pair[1]]  # copies do not show how the sides differ
        if len(pairs) < MIN_SAMPLE_PAIRS:
            return cls()
        lengths = LengthModel.learn(measure_lengths(pairs))
        if not _is_translation_task(pairs[:TASK_SAMPLE_PAIRS]):
            return cls(lengths)
        conflicts = [has_conflicting_numbers(*pair) for pair in pairs if has_numbers(*pair)]
        checks_numbers = len(conflicts) >= MIN_NUMBERED_PAIRS and 2 * sum(conflicts) < len(conflicts)
        return cls(lengths, LanguageFilter.learn(pairs), checks_numbers)

    def classify_pairs(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Return a `Reason` for each of `pairs`. A later check overrides an earlier one."""
        reasons = np.zeros(len(pairs), np.uint8)
        if not (self.lengths and self.languages):
            return reasons
        if self.checks_numbers:
            reasons[np.fromiter(starmap(has_conflicting_numbers, pairs), bool)] = Reason.NUMBERS
        reasons[self.lengths.find_outliers(measure_lengths(pairs))] = Reason.LENGTH
        is_wrong, is_translatable = self.languages.classify_pairs(pairs)
        for index in np.flatnonzero(is_wrong | is_translatable | (reasons > 0)).tolist():
            if _is_copy(*pairs[index]):
                reasons[index] = Reason.COPY if is_translatable[index] else Reason.NONE
            elif is_wrong[index]:
                reasons[index] = Reason.LANGUAGE
        return reasons


def measure_lengths(pairs: Sequence[Pair]) -> np.ndarray:
    """Return the sizes [pairs, 2] in bytes. An ideograph then outweighs a letter of a Latin name beside it."""
    return np.fromiter(map(len, map(str.encode, chain.from_iterable(pairs))), np.int32).reshape(-1, 2)


def _is_copy(source: str, target: str) -> bool:
    return _PUNCTUATION.sub("", source).casefold() == _PUNCTUATION.sub("", target).casefold()


def _is_translation_task(pairs: Sequence[Pair]) -> bool:
    """Return whether `pairs` are sentences, unlike terms, dates or formulas, and targets are not edited sources."""
    sides = [[pair[index] for pair in pairs] for index in (0, 1)]
    if all(np.median(list(map(len, lines))) < MIN_MEDIAN_CHARACTERS for lines in sides):
        return False
    texts = [_PUNCTUATION.sub("", "".join(lines)) for lines in sides]
    if any(len(_DIGIT.findall(text)) >= MAX_DIGIT_FRACTION * len(text) for text in texts) or is_typography_task(pairs):
        return False
    return bool(np.median(compute_overlaps(*sides)) <= MAX_OVERLAP)
