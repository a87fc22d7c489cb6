"""The syntax that occurs inside the messages of any catalogue: placeholders, tags and line layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from gnmt_tf.documents.parts import Kind, Part, get_group_kind, render_parts, split_text
from gnmt_tf.documents.segments import RejectedTranslation, reject_added_characters
from gnmt_tf.formats.templates import DELIMITED_NAME

MIN_WRAPPED_LINE_LENGTH = 40  # a newline after a shorter line is layout, and not a line wrap
_LIST_INDENTATIONS = 1, 2, 3  # lines that share one of these are separate items; paragraphs have none, or more
_WIDTH = r"(?:\d++|(?:\[\d+\])?\*(?:\d+\$)?)?"
PRINTF_DIRECTIVE = (
    rf"%(?:\d++\$|\([^()\n]*+\)|<(?=[a-zT]))?[-+#0',]*+{_WIDTH}(?:\.{_WIDTH})?(?:\[\d+\])?"
    r"(?:<PRI\w+>|(?:hh?|ll?|[Ljztq]|I64|I)(?=[diouxXeEfFgGaAcsn])[a-zA-Z]|[a-zA-Z@])"
)
LITERAL_PERCENT = r"(?<!\d)\d++%%|%%"
# Where the kind of format string is unknown, the letters after a directive may belong to it: `%name%`, `%1$tA`, `%arg`.
ANY_PERCENT = (
    rf"%(?:\d++\$)?#@\w++@|%\w++%(?![\w%])|%%\w++%%|%<\w++>[a-z]?|{PRINTF_DIRECTIVE}\w*+|{LITERAL_PERCENT}|%L?\d++"
)
_BRACES = r"\{\{\{?[^{}]*+\}?\}\}|[$%#]?\{[^{}\n]*+(?:\{[^{}\n]*+\}[^{}\n]*+)?\}"
_PLACEHOLDERS = [
    rf"(?<!')(?P<quotes>'{{1,2}})(?:{_BRACES})(?P=quotes)|{_BRACES}",  # apostrophes may or may not quote the braces
    r"\$t\([^()]*+\)|\$++\w++(?:[.,]\d++)*+\$?|\$\$++",  # i18next; shell and WebExtensions
    rf"{DELIMITED_NAME}|@(?:\.\w++)?:(?:[\w.]*\w|\([\w.-]++\))",  # Vue's linked message
    r"\[\[[^\[\]]*+\]\]|(?<!\w)__[^\W_]\w*__(?!\w)|(?<![\w:]):[a-zA-Z]\w++|(?<![\w)])\^\d",
    r"(?<![\w&])#(?!\w)",  # the number in an ICU plural
    r"&(?:[a-zA-Z]\w*+|#\d++|#x[\da-fA-F]++);",
]
_INTERVAL = r"(?:\{[\d, ]++\}|[\[\]] *+(?:-?\d++|-Inf|\*) *+, *+(?:-?\d++|\+?Inf|\*) *+[\[\]])"  # Laravel and Symfony
_BOUNDARIES = [
    r"</?(?i:br|hr|p|div|li|[uo]l|h[1-6]|t[dhr]|table)\b[^<>]*+>|~[%&]",  # a block tag; Lisp's newline
    rf"(?:(?<! ) ++)?\|(?:{_INTERVAL}| *+(?=[\[\]]){_INTERVAL})? *+|^{_INTERVAL} *+(?=[^|]*+\| *+[{{\[\]])",
]
_OPENING = r"<[\w:.-]++(?:\s[^<>=]*+=[^<>]*+)?\s*+>|\^?\[(?=[^\[\]]*+\]\([^()]*+\))"  # a tag, or a Markdown link
_CLOSING = r"</[\w:.-]++\s*+>|\]\([^()]*+\)"
# An unnumbered directive, which can be inside another code, or an unnumbered `str.format` field.
_ORDERED_PATTERN = re.compile(
    r"^(?!%\w+%$).*?(?<!%)%(?!L?\d+$|\d+\$|[(%{\[]|<(?!PRI)\w+>|m$)|^~|^'*\{(?:[:!][^{}]*)?\}"
)
_NUMBER_PATTERN = re.compile(r"(?i)^#$|^%[^a-z]*+[hlzq]*[diuf]$|^%arg$|count|number|total|[{(]n(?:um)?[})]")
_RESERVED_CHARACTERS = "<>{}%$&\\|@#"
_LAYOUT_PATTERN = re.compile(r"(?:(?<! ) ++)?\n *+| {2,}+")


@dataclass(frozen=True)
class MessageSyntax:
    directives: str = ANY_PERCENT  # a regular expression for the placeholders that depend on the kind of format string
    special_characters: str = "{}"  # a segment that has one of these outside a code cannot be parsed
    is_numberable: bool = False  # whether `%s` can become `%2$s`
    is_message_format: bool = False  # whether an apostrophe can quote what follows it, also in a message with no braces

    @cached_property
    def _code_pattern(self) -> re.Pattern[str]:
        return re.compile(
            rf"(?=[\W\d_])(?:(?P<BOUNDARY>{'|'.join(_BOUNDARIES)})|(?P<PLACEHOLDER>{self.directives}|"
            rf"{'|'.join(_PLACEHOLDERS)})|(?P<ANCHOR><\w[^<>]*/>)|(?P<OPENING>{_OPENING})|(?P<CLOSING>{_CLOSING})"
            rf"|(?P<UNPARSED>{'|'.join(map(re.escape, self.special_characters)) or '(?!)'}))"
        )

    def parse(self, message: str) -> list[Part]:
        parts = list(_split_layout(message, split_text(message, self._code_pattern, _make_code)))
        closed_names = {part.name for part in parts if part.kind is Kind.CLOSING}
        has_braces = self._has_braces(parts)
        for part in parts:
            if part.kind is Kind.OPENING and part.name not in closed_names:  # a metavariable, such as <file>
                part.kind = Kind.PLACEHOLDER
            elif part.kind is Kind.TEXT and has_braces and "''" in part.text:
                part.markup, part.text = part.text, part.text.replace("''", "'")
        return parts

    def find_arguments(self, message: str) -> set[str]:
        """Return the placeholders of `message`. Unnumbered directives are numbered, so that their order counts."""
        numbers = count(1)
        matches = self._code_pattern.finditer(message)
        codes = (match[0].strip("'") for match in matches if match["PLACEHOLDER"] and not match[0].endswith("%%"))
        return {f"%{next(numbers)}${code[1:]}" if _ORDERED_PATTERN.search(code) else code for code in codes}

    def postprocess(self, source: list[Part], translation: list[Part]) -> list[Part]:
        """Reject a `translation` in which the program that formats the message would find other placeholders."""
        reject_added_characters(source, translation, _RESERVED_CHARACTERS + self.special_characters)
        if self._has_braces(source) and (
            self.is_message_format or _find_apostrophes(source) != _find_apostrophes(translation)
        ):
            # In MessageFormat an ASCII apostrophe quotes what follows it. Elsewhere a doubled one would be printed.
            translation = [
                Part(Kind.TEXT, re.sub("'+", "’", part.text)) if part.kind is Kind.TEXT else part
                for part in translation
            ]
        if self._find_codes(source) != self._find_codes(translation):
            raise RejectedTranslation("a placeholder was added or changed")
        return translation

    def _has_braces(self, parts: list[Part]) -> bool:
        placeholders = (part.text for part in parts if part.kind is Kind.PLACEHOLDER and part.node is None)
        return self.is_message_format or any(re.match(r"'*\{(?!\{)", text) for text in placeholders)

    def _find_codes(self, parts: list[Part]) -> list[str]:
        text = render_parts(part if part.node is None else Part(Kind.TEXT, "\0") for part in parts)
        return sorted(match[0].lstrip("0123456789") for match in self._code_pattern.finditer(text))


DEFAULT_SYNTAX = MessageSyntax()


def _find_apostrophes(parts: list[Part]) -> list[str]:
    """Return the runs of apostrophes in the text of `parts`, each with a mark for a code that follows it."""
    return re.findall(
        "'++\0?", render_parts(part if part.kind is Kind.TEXT else Part(Kind.TEXT, "\0") for part in parts)
    )


def _make_code(match: re.Match[str]) -> Part:
    kind, text = get_group_kind(match), match[0]
    if kind is Kind.UNPARSED:
        return Part(kind, text, name=f"its {text} is not part of a known placeholder")
    if kind in (Kind.OPENING, Kind.CLOSING):
        name = tag[1] if (tag := re.match(r"</?([\w:.-]+)", text)) else "link"
        return Part(kind, text, name=name, is_ordered=bool(_ORDERED_PATTERN.search(text)))
    is_number = kind is Kind.PLACEHOLDER and bool(_NUMBER_PATTERN.search(text))
    return Part(kind, text, is_ordered=bool(_ORDERED_PATTERN.search(text)), is_number=is_number)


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
    previous_line = message[message.rfind("\n", 0, start) + 1 : start]
    next_line = message[end : line_end if (line_end := message.find("\n", end)) >= 0 else None]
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
