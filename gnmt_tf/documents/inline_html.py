"""Merges the parts of inline HTML that must stay together, and separates those that are not one sentence."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from gnmt_tf.documents.parts import Kind, Part, join_text, render_parts

_SCRIPT_TAGS = "sub", "sup"
_MAX_SCRIPT_PARTS = 12
_MAX_BASE_LENGTH = 40
_VARIABLE_KINDS = [Kind.OPENING, Kind.TEXT, Kind.CLOSING]  # as in <i>x</i>
_KIND_SYMBOLS = {Kind.TEXT: "t", Kind.OPENING: "<", Kind.CLOSING: ">"}
_WORD_PATTERN = re.compile(r"[^\W\d_][^\W\dA-Z_]{2,}")


def escape_html(text: str) -> str:
    return html.escape(text, quote=False).replace("\xa0", "&#160;")


def group_codes(parts: Iterable[Part]) -> Iterator[Part]:
    """Make one code of an untranslatable element, a formula such as `CO<sub>2</sub>`, or a footnote mark."""
    grouped = _separate_elements(_merge_scripts(parts))
    for is_placeholder, group in groupby(grouped, lambda part: part.kind is Kind.PLACEHOLDER):
        run = list(group)
        yield from [_merge_parts(Kind.PLACEHOLDER, run)] if is_placeholder else run


def _merge_parts(kind: Kind, parts: list[Part], name: str = "") -> Part:
    return Part(kind, markup=partial(render_parts, parts, escape_html), name=name)


def _merge_scripts(parts: Iterable[Part]) -> list[Part]:
    merged: list[Part] = []
    for part in parts:
        follows_formula = merged and merged[-1].kind is Kind.PLACEHOLDER and merged[-1].name in _SCRIPT_TAGS
        if follows_formula and part.kind is Kind.TEXT and (match := re.match(r"\w+", part.text)):
            suffix, part = _split_part(part, match.end())  # the O of H<sub>2</sub>O
            merged.append(_merge_parts(Kind.PLACEHOLDER, [suffix]))
        merged.append(part)
        if part.kind is Kind.CLOSING and part.name in _SCRIPT_TAGS:
            _merge_last_script(merged)
    return [part for part in merged if part.text or part.kind is not Kind.TEXT]


def _merge_last_script(parts: list[Part]) -> None:
    """Replace the <sub> or <sup> at the end of `parts`, and its base if it is in a formula, with one code."""
    indices = reversed(range(max(len(parts) - _MAX_SCRIPT_PARTS, 0), len(parts) - 1))
    start = next((index for index in indices if parts[index].name in _SCRIPT_TAGS), -1)
    script, name = parts[start:], parts[-1].name
    text = "".join(part.text for part in script).strip()
    is_detached = start <= 0 or parts[start - 1].kind is Kind.BOUNDARY or parts[start - 1].text[-1:].isspace()
    if script[0].kind is not Kind.OPENING or ((" " in text or is_detached) and _WORD_PATTERN.search(text)):
        return  # small print, or a phrase such as "citation needed"
    del parts[start:]
    previous_text = join_text(parts[-1:])[-_MAX_BASE_LENGTH:]
    base = re.findall(r"(?:\w|\(\w+\))*\Z", previous_text)[0]
    kind = Kind.PLACEHOLDER
    if base and (name == "sub" or not _WORD_PATTERN.fullmatch(base)):
        parts[-1], base_part = _split_part(parts[-1], len(parts[-1].text) - len(base))
        script.insert(0, base_part)
    elif [part.kind for part in parts[-3:]] == _VARIABLE_KINDS and len(parts[-2].text) == 1:
        script[:0], parts[-3:] = parts[-3:], []
    elif not parts or parts[-1].kind is not Kind.PLACEHOLDER:  # a footnote mark
        kind = Kind.BOUNDARY if previous_text.rstrip('"”’)').endswith((".", "!", "?")) else Kind.ANCHOR
    parts.append(_merge_parts(kind, script, name))


def _split_part(part: Part, index: int) -> tuple[Part, Part]:
    """Split a text part. Each half keeps its source markup if the other half has no escapes."""
    left, right = Part(Kind.TEXT, part.text[:index]), Part(Kind.TEXT, part.text[index:])
    markup = str(part.markup)
    if part.markup is not None and (markup.startswith(left.text) or markup.endswith(right.text)):
        offset = index if markup.startswith(left.text) else len(markup) - len(right.text)
        left.markup, right.markup = markup[:offset], markup[offset:]
    return left, right


def _separate_elements(parts: list[Part]) -> Iterator[Part]:
    """End a segment between words that only a style sheet separates."""
    kinds = "".join(
        "_" if part.kind is Kind.SOFT_BREAK or part.text.isspace() else _KIND_SYMBOLS.get(part.kind, " ")
        for part in parts
    )
    boundaries = set()
    for match in re.finditer(r"t(>*+)(_*+)(<*+)(?=t)", kinds):
        closings, gap, openings = match.groups()
        edge = parts[match.start()].text[-2:] + parts[match.end()].text[:1]
        if gap:  # <span>Price</span> <span>Size</span>
            is_separate = closings and parts[match.start(3)].name == "span" and edge[-1].isupper()
        else:  # <b>Price</b><b>size</b> or Inbox<b>New</b>, but not the initial of <b>W</b><b>ord</b>
            has_case_change = (closings or openings) and edge[-2].islower() and edge[-1].isupper()
            is_separate = ((closings and openings) or has_case_change) and re.fullmatch(r"\S\S\w", edge)
        if is_separate:
            boundaries.add(match.end(1))
    for index, part in enumerate(parts):
        yield from [Part(Kind.BOUNDARY), part] if index in boundaries else [part]
