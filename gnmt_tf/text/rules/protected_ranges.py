"""Tells code outside the graph where a text may not be cut or edited, by the graph's own token patterns."""

import re
from functools import cache

from gnmt_tf.text.rules.character_classes import COMBINING_MARK, convert_to_classes
from gnmt_tf.text.rules.token_patterns import NUMBER_KINDS, ORDINARY_RUN, TAG_KINDS, TOKEN_PATTERNS, Kind

_ATOMIC_KINDS = Kind.BREAK, Kind.PROTECTED, Kind.ENTITY, *NUMBER_KINDS, *TAG_KINDS


def find_protected_ranges(text: str, start: int, end: int) -> list[range]:
    """Return the ranges of the addresses, numbers, tags and other atomic tokens within `text[start:end]`."""
    start = max(start, 0)
    window = convert_to_classes(text[start:end])
    matches = (match for pattern in _compile_patterns() for match in pattern.finditer(window))
    atomic = (match for match in matches if not re.fullmatch(ORDINARY_RUN, match[0]))
    return [range(start + match.start(), start + match.end()) for match in atomic]


@cache
def _compile_patterns() -> list[re.Pattern[str]]:
    # A token never starts inside a word, and saying so keeps matching linear.
    return [
        re.compile(
            f"(?!(?<=[\\w{COMBINING_MARK}])[\\w{COMBINING_MARK}])(?:{regex})"
            + (f"(?![{re.escape(excluded_next)}])" if excluded_next else "")
        )
        for kind, regex, excluded_next in TOKEN_PATTERNS
        if kind in _ATOMIC_KINDS
    ]
