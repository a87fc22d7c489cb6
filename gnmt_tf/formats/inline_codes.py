"""The inline codes of TMX and XLIFF. In plain text, placeholders are retained and formatting codes are removed."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gnmt_tf.errors import UserError
from gnmt_tf.formats.xml import get_local_name

OPENING_NAMES = {"bpt", "bx", "sc", "sm"}
CLOSING_NAMES = {"ept", "ex", "ec", "em"}
_PAIRED_CODE_NAMES = OPENING_NAMES | CLOSING_NAMES | {"it"}
_STANDALONE_CODE_NAMES = {"ph", "ut", "x"}
_BREAK_TYPES = {"lb", "pb", "cb", "sb", "xlf:lb", "xlf:pb"}
_FORMATTING_TYPES = {"fmt", "image", "link", "index", "fnote", "enote", "alt", "struct", "font", "bold", "italic"}
_BREAK_PATTERN = re.compile(r"<(?:\w+:)?(?:br|tab)\b|\\(?:n|t|line|tab|par)\b|^\s+$", re.IGNORECASE)
_TAG_PATTERN = re.compile(r"<[/!]?[\w-][^<>]*>|\[/?(?:[biu]|url|color)\b[^\[\]]*\]")  # HTML, XML and BBCode
_RTF_PATTERN = re.compile(r"\s*(?:\{?\\[a-z*]|\}+\s*$)")
_WRAPPED_CODE_PATTERN = re.compile(r'<(?:mq:rxt|mq:ch)\b[^<>]*\bval="([^"]*)"[^<>]*>')  # memoQ's wrapper


def extract_text(path: Path, element: Any, original_data: Mapping[str, str] | None = None) -> str:
    """Return the text of the segment `element`. `original_data` maps XLIFF 2 `dataRef` values to native codes."""
    parts = [element.text or ""]
    for child in element:
        if not isinstance(child.tag, str):
            raise UserError(f"{path}, line {element.sourceline}, has the entity {child.text}. Replace it with text.")
        name = get_local_name(child)
        if name in _PAIRED_CODE_NAMES or name in _STANDALONE_CODE_NAMES:
            parts.append(render_code(child, original_data or {}))
        elif name == "cp":  # a character that XML cannot represent
            parts.append(" ")
        else:
            parts.append(extract_text(path, child, original_data))
        parts.append(child.tail or "")
    return "".join(parts)


def is_break(element: Any) -> bool:
    return bool(_get_code_types(element) & _BREAK_TYPES)


def _get_code_types(element: Any) -> set[str]:
    return {element.get(attribute, "").lower() for attribute in ("type", "ctype", "subType")}


def render_code(element: Any, original_data: Mapping[str, str]) -> str:
    # A <sub> child is a separate text flow, such as an `alt` attribute or a footnote.
    native_code = "".join([element.text or "", *(child.tail or "" for child in element)])
    native_code = native_code or original_data.get(element.get("dataRef"), "")
    for attribute in "equiv-text", "equiv", "disp":
        native_code = native_code or element.get(attribute, "")
    native_code = _WRAPPED_CODE_PATTERN.sub(lambda match: html.unescape(match[1]), native_code)
    if is_break(element) or _BREAK_PATTERN.search(native_code):
        return " "
    if get_local_name(element) in _PAIRED_CODE_NAMES or _get_code_types(element) & _FORMATTING_TYPES:
        return ""
    if not native_code:  # a placeholder with unspecified content; omitting it would leave an incomplete sentence
        return f"{{{element.get('x') or element.get('id') or 0}}}"
    return "" if _RTF_PATTERN.match(native_code) else html.unescape(_TAG_PATTERN.sub("", native_code))
