"""The syntax that occurs inside the messages of any catalogue: placeholders, tags, ICU selectors and line layout."""

import re
from collections.abc import Iterator

from gnmt_tf.documents.parts import Kind, Part, get_group_kind, join_text, render_parts, split_text
from gnmt_tf.documents.segments import RejectedTranslation, reject_added_characters

MIN_WRAPPED_LINE_LENGTH = 40  # a newline after a shorter line is layout, and not a line wrap
_LIST_INDENTATIONS = 1, 2, 3  # lines that share one of these are separate items; paragraphs have none, or more
PRINTF_DIRECTIVE = (
    r"%(?:\d+\$|\([^()\n]*\)|<(?=[a-z]\b))?[-+#0',]*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
    r"(?:<PRI\w+>|(?:hh?|ll?|[Ljzt]|I64|I)(?=[diouxXeEfFgGaAcsn])[a-zA-Z]|[a-zA-Z@])"
)
_ICU_SELECTOR = r"\s*=?[\w-]+\s*\{"
_ICU_SYNTAX = (
    rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?{_ICU_SELECTOR}"
    rf"|\}}{_ICU_SELECTOR}|\}}\s*\}}"
)
_PLACEHOLDERS = [
    PRINTF_DIRECTIVE,
    r"\d*%%|%L?\d+",  # a literal percent sign; Qt
    r"\{\{\{?[^{}]*\}?\}\}|[$%#]?\{[^{}\n]*(?:\{[^{}\n]*\}[^{}\n]*)?\}",
    r"\$t\([^()]*\)|\$\w+\$?|@(?:\.\w+)?:[\w.]*\w",  # i18next; shell and WebExtensions; Vue I18n
    r"(?<![\w&])#(?!\w)",  # the number in an ICU plural
    r"&(?:[a-zA-Z]\w*|#\d+|#x[\da-fA-F]+);",
]
_TAG_ATTRIBUTES = r"(?:\s[^<>]*=[^<>]*)?\s*"
_BLOCK_TAG = r"</?(?i:br|hr|p|div|li|[uo]l|h[1-6]|t[dhr]|table)\b[^<>]*>"
# An unnumbered printf directive, which can be inside another code, or an unnumbered `str.format` field.
_ORDERED_PATTERN = re.compile(r"(?<!%)%(?!L?\d+$|\d+\$|[(%{]|m$)|^\{(?:[:!][^{}]*)?\}")
_TAG_NAME_PATTERN = re.compile(r"[\w:.-]+")
_RESERVED_CHARACTERS = "<>{}%$&\\|@#"


class MessageSyntax:
    """Args:
    extra_placeholder: A regular expression for more placeholders, with a lower priority than the others.
    is_reorderable: Whether the caller can write unnumbered placeholders in another order.
    """

    def __init__(self, extra_placeholder: str | None = None, *, is_reorderable: bool = False) -> None:
        placeholders = "|".join([*_PLACEHOLDERS, *filter(None, [extra_placeholder])])
        codes = (
            rf"(?P<BOUNDARY>{_ICU_SYNTAX}|{_BLOCK_TAG}| \| )|(?P<PLACEHOLDER>{placeholders})"
            rf"|(?P<ANCHOR><\w[^<>]*/>)|(?P<OPENING><[\w:.-]+{_TAG_ATTRIBUTES}>)|(?P<CLOSING></[\w:.-]+\s*>)"
        )
        self._code_pattern = re.compile(rf"(?=[\d{{}}<%$#@& ])(?:{codes})")
        self._is_reorderable = is_reorderable

    def parse(self, message: str) -> list[Part]:
        parts = list(_split_layout(message, split_text(message, self._code_pattern, self._make_code)))
        closed_names = {part.name for part in parts if part.kind is Kind.CLOSING}
        for part in parts:
            if part.kind is Kind.OPENING and part.name not in closed_names:  # a metavariable, such as <file>
                part.kind = Kind.PLACEHOLDER
        return parts

    def postprocess(self, source: list[Part], translation: list[Part]) -> list[Part]:
        """Reject a `translation` in which the program that formats the message would find other placeholders."""
        reject_added_characters(source, translation, _RESERVED_CHARACTERS)
        if self._find_codes(source) != self._find_codes(translation):
            raise RejectedTranslation("a placeholder was added or changed")
        has_braces = any(part.text.startswith("{") for part in source if part.kind is Kind.PLACEHOLDER)
        if has_braces and join_text(source).count("'") != join_text(translation).count("'"):
            # In ICU's and Java's MessageFormat, an ASCII apostrophe quotes the placeholder after it.
            return [
                Part(Kind.TEXT, re.sub("'+", "’", part.text)) if part.kind is Kind.TEXT else part
                for part in translation
            ]
        return translation

    def _make_code(self, match: re.Match[str]) -> Part:
        kind = get_group_kind(match)
        name = _TAG_NAME_PATTERN.findall(match[0])[0] if kind in (Kind.OPENING, Kind.CLOSING) else ""
        is_reorderable = self._is_reorderable and match[0].startswith("%")
        is_ordered = not is_reorderable and bool(_ORDERED_PATTERN.search(match[0]))
        return Part(kind, match[0], name=name, is_ordered=is_ordered)

    def _find_codes(self, parts: list[Part]) -> list[str]:
        text = render_parts(part if part.node is None else Part(Kind.TEXT, "\0") for part in parts)
        return sorted(match[0].lstrip("0123456789") for match in self._code_pattern.finditer(text))


DEFAULT_SYNTAX = MessageSyntax()
_LAYOUT_PATTERN = re.compile(r" *\n *|(?<! ) {2,}")


def _split_layout(message: str, parts: Iterator[Part]) -> Iterator[Part]:
    """Convert line wraps to soft breaks, and other newlines and column gaps to boundaries."""
    offset = 0

    def make_code(match: re.Match[str]) -> Part:
        is_wrap = "\n" in match[0] and _is_line_wrap(message, offset + match.start(), offset + match.end())
        return Part(Kind.SOFT_BREAK if is_wrap else Kind.BOUNDARY, match[0])

    for part in parts:
        yield from split_text(part.text, _LAYOUT_PATTERN, make_code) if part.kind is Kind.TEXT else [part]
        offset += len(part.text)


def _is_line_wrap(message: str, start: int, end: int) -> bool:
    previous_line, next_line = message[:start].rpartition("\n")[2], message[end:].partition("\n")[0]
    previous_indentation = len(previous_line) - len(previous_line.lstrip(" "))
    indentation = end - message.index("\n", start) - 1
    is_list_item = indentation == previous_indentation and indentation in _LIST_INDENTATIONS
    return (
        len(previous_line) >= MIN_WRAPPED_LINE_LENGTH
        and indentation >= previous_indentation
        and not is_list_item
        and not previous_line.endswith((".", ":", "!", "?"))
        and bool(re.match(r"[(\"'%{]?[^\W\d]", next_line))
        and not re.search(r"[^.!?\s](?:  |\t)|^\S+:", next_line)  # a table row or a labelled line
    )
