"""Finds pairs whose numbers contradict each other."""

import re
import unicodedata
from functools import lru_cache

_DIGIT = re.compile(r"\d")
_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"\d+(?:[.,:'٫٬]\d+|\s\d{3}\b)*")
# Translators convert these units, which changes the numbers.
_CUSTOMARY_UNIT = re.compile(
    r"\d[ -]?(?:[°º]|(?:inch(?:es)?|feet|foot|ft|mph|oz|(?:yard|mile|pound|lb|ounce|gallon|acre|degree)s?)\b)"
)


def has_numbers(source: str, target: str) -> bool:
    return bool(_DIGIT.search(source) and _DIGIT.search(target))


def has_conflicting_numbers(source: str, target: str) -> bool:
    """Return whether each side has a number that the other lacks. If only one has, the other may spell it out."""
    if not has_numbers(source, target) or _CUSTOMARY_UNIT.search(source) or _CUSTOMARY_UNIT.search(target):
        return False
    source_numbers, target_numbers = (list(map(_get_forms, _NUMBER.findall(side))) for side in (source, target))
    return _has_unmatched(source_numbers, target_numbers) and _has_unmatched(target_numbers, source_numbers)


def _has_unmatched(numbers: list[frozenset[str]], other_numbers: list[frozenset[str]]) -> bool:
    return any(map(frozenset[str]().union(*other_numbers).isdisjoint, numbers))


@lru_cache(2**14)
def _get_forms(number: str) -> frozenset[str]:
    """Return the digit strings by which a translation may write `number`."""
    groups = ["".join(str(unicodedata.decimal(digit)) for digit in group) for group in _DIGITS.findall(number)]
    forms, first = ["".join(groups), *groups], groups[0]
    if len(first) <= 2 and int(first) <= 12:
        forms.append(str(int(first) + 12))  # 6 p.m. is 18 Uhr
    if len(first) == 4 and first.startswith(("19", "20")):
        forms.append(first[2:])  # the 1990s are die 90er
    # Zeros depend on the unit: 1.5 million is 150万.
    return frozenset({form.strip("0") for form in forms} - {""} or {"0"})
