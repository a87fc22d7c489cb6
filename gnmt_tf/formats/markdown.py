"""Markdown, parsed by pulldown-cmark, and the extensions of site generators that it does not know."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from gnmt_tf.formats.templates import EXPRESSION, STATEMENT, mask_matches

_PARSER = pyromark.Markdown(
    options=Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
    | Options.ENABLE_WIKILINKS
)
# The parser's own option would also accept a block between two rules in the middle of a document.
_FRONT_MATTER_PATTERN = re.compile(
    r"""(?ms)\s*+(?:---(?:ya?ml|json|toml)? *\n(?:(?! *\n)|(?=(?:\s|#[^\n]*+)*+[\w"'-]++:\s)).*?^(?:---|\.\.\.)"""
    r"""|(?P<fence>\+\+\+|;;;) *\n.*?^(?P=fence)|\{\s++".*?^\}) *$|"""
)
_JAVASCRIPT = r"\{(?:[^{}`]++|\{(?:[^{}`]++|\{(?:[^{}`]++|\{[^{}`]*+\})*+\})*+\})*+\}"
MDX_CODE = (
    r"""(?<![^\n])(?<![^\n]\n)(?:import (?:[{*"']|\w++(?:,| from ))|export (?:const|let|default|function|class|\{))"""
    r"(?:.|\n(?!\n|```|~~~))*+"
    rf"|<[A-Z][\w.]*+\s(?:[^<>{{}}`]*+{_JAVASCRIPT})++[^<>{{}}`]*+>"
)
ATTRIBUTE_LIST = r"\{(?::| *+(?:[.#][a-zA-Z]|[\w-]++=))[^{}\n]*+\}"
_CODE_PATTERN = re.compile(rf"{STATEMENT}|{EXPRESSION}|{MDX_CODE}|(?<=[)\]]){ATTRIBUTE_LIST}")
# MkDocs' admonitions and tabs: a marker and a type, and a quoted title.
_ADMONITION_PATTERN = re.compile(
    r"""(?m)^( *+)((?:(?:!!!|\?\?\?\+?) ++[\w-]++|===[!+]*+(?= ++"))[a-z\d _-]*+)(?:"(.*)")? *+$"""
)
# A line with a marker and an optional title: a container, a block of PyMdown, a callout, or an abbreviation.
_TITLED_LINE_PATTERN = re.compile(
    r"(?m)^([ >]*+)(:::++(?! *+\{\w) *+[\w.#-]*+|///++ *+[\w-]*+(?: *+\|)?|\[!\w++\][+-]?(?= ++\S)|\*\[[^\[\]\n]++\]:)"
    r"(?:\[(.*)\](?=\{| *+$)|(?![^\s{]))"
)


class Event(NamedTuple):
    type: str
    name: str  # of the element that it starts or ends
    data: Any
    start: int  # a byte offset
    end: int


def find_front_matter(text: str) -> str:
    return next(_FRONT_MATTER_PATTERN.finditer(text))[0]  # possibly empty


def mask_extensions(text: str) -> str:
    """Return CommonMark with the byte offsets of `text`. A title becomes a heading, in a list item for MkDocs."""

    def mask_admonition(match: re.Match[str]) -> str:
        title = "" if match[3] is None else f" {match[3]} "
        return f"{match[1]}{'- #'.ljust(len(match[2].encode()))}{title}".ljust(len(match[0]))

    def mask_marker(match: re.Match[str]) -> str:
        return match[1] + "###".ljust(len(match[2].encode())) + ("" if match[3] is None else f" {match[3]} ")

    masked_text = mask_matches(_TITLED_LINE_PATTERN.sub(mask_marker, text), _CODE_PATTERN, counts_bytes=True)
    return _ADMONITION_PATTERN.sub(mask_admonition, masked_text)


def iter_events(text: str) -> Iterator[Event]:
    for event, span in _PARSER.events_with_range(text):
        event_type, data = _unpack_variant(event)
        name, data = _unpack_variant(data) if event_type in ("Start", "End") else ("", data)
        yield Event(event_type, name, data, span["start"], span["end"])


def _unpack_variant(value: Any) -> tuple[str, Any]:
    return (value, None) if isinstance(value, str) else next(iter(value.items()))
