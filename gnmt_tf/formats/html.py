"""HTML, tokenized by the standard library. A token has its offset, so that the source can be reproduced."""

import re
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

from gnmt_tf.formats.templates import EMBEDDED_CODE, EXPRESSION, STATEMENT, mask_matches

_TEMPLATE_PATTERN = re.compile(f"{STATEMENT}|{EXPRESSION}|{EMBEDDED_CODE}")
CHARSET_PATTERN = re.compile(r"""(?i)(<meta\s[^<>]*?charset\s*+=\s*+["']?|<\?xml\s[^<>]*?encoding=["'])([\w.:-]+)""")
_HIDDEN_PATTERN = re.compile(r"(?is)<!--.*?(?:-->|\Z)|<script\b.*?(?:</script|\Z)")
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}


def find_declared_charset(markup: str) -> str | None:
    """A browser also obeys a declaration after the first 1,024 bytes, by parsing the page again."""
    match = CHARSET_PATTERN.search(_HIDDEN_PATTERN.sub("", markup))
    return match[2] if match and not match[2].lower().startswith("utf-16") else None


class Token(NamedTuple):
    type: str  # start, empty, end, text or other
    offset: int
    tag: str
    attributes: dict[str, str]


class Tokenizer(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.masked_markup = mask_matches(markup, _TEMPLATE_PATTERN)  # a template tag may contain `>` or a quote
        self._line_offsets = [0, *accumulate(len(line) + 1 for line in self.masked_markup.split("\n"))]
        self._is_xml = markup.startswith("<?xml") or "//www.w3.org/1999/xhtml" in markup
        self.tokens: list[Token] = []
        self.feed(self.masked_markup)
        if self.rawdata.startswith("<") and not self.cdata_elem:  # `close` would discard an unterminated tag
            self._add_token("other", "", [])
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token("empty" if tag in _VOID_TAGS else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        # In HTML the slash closes no element. After a <script>, that makes the following text code.
        is_open = tag == "script" and not self._is_xml
        self._add_token("start" if is_open else "empty", tag, attrs)
        if is_open:
            self.set_cdata_mode(tag)

    def handle_endtag(self, tag: str) -> None:
        self._add_token("end", tag, [])

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].type != "text":
            self._add_token("text", "", [])

    def handle_comment(self, data: str) -> None:
        self._add_token("other", "", [])

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _add_token(self, token_type: str, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        line_number, column = self.getpos()
        values = {name: (value or "").lower() for name, value in reversed(attributes)}
        self.tokens.append(Token(token_type, self._line_offsets[line_number - 1] + column, tag, values))
