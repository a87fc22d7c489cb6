"""The format-independent representation of a document's content: a flat sequence of text and inline codes."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Kind(Enum):
    TEXT = auto()
    PLACEHOLDER = auto()  # has the grammatical role of a noun: `%s`, a code span
    ANCHOR = auto()  # has no grammatical role: an image, a comment
    OPENING = auto()
    CLOSING = auto()
    SOFT_BREAK = auto()  # a line wrap, which the model receives as a space
    REQUIRED_BREAK = auto()  # a soft break that is never dropped: the end of a subtitle cue
    UNPARSED = auto()  # its segment stays untranslated, and its `name` is the reason
    BOUNDARY = auto()  # ends a segment, and never reaches the model


@dataclass(eq=False, slots=True)
class Part:
    kind: Kind
    text: str = ""  # literal text, which is escaped on output
    markup: str | Callable[[], str] | None = None  # written instead of `text`; a callable may contain translations
    name: str = ""  # equal for an opening code and its closing code
    is_ordered: bool = False  # its position among the other ordered codes must not change, as for `%s`
    is_number: bool = False  # whether the program replaces this placeholder with a number
    sample: int | None = None  # a number that the model receives instead of this placeholder
    node: Any = None  # the XML node, or the parts that this code contains


def render_parts(parts: Iterable[Part], escape: Callable[[str], str] = str) -> str:
    return "".join(
        escape(part.text) if part.markup is None else part.markup if isinstance(part.markup, str) else part.markup()
        for part in parts
    )


def join_text(parts: Iterable[Part]) -> str:
    """Return the literal text of `parts`, with a space for each code."""
    return "".join(part.text if part.kind is Kind.TEXT else " " for part in parts)


def split_text(
    source: str,
    pattern: re.Pattern[str],
    make_code: Callable[[re.Match[str]], Part],
    make_text: Callable[[str], Part] = lambda text: Part(Kind.TEXT, text),
) -> Iterator[Part]:
    """Yield a code for each match of `pattern` in `source`, and text for the ranges between matches."""
    offset = 0
    for match in pattern.finditer(source):
        if match.start() > offset:
            yield make_text(source[offset : match.start()])
        yield make_code(match)
        offset = match.end()
    if offset < len(source):
        yield make_text(source[offset:])


def get_group_kind(match: re.Match[str]) -> Kind:
    """Return the kind that the matched group is named after."""
    return Kind[str(match.lastgroup)]
