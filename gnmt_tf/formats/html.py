"""HTML, tokenized by the standard library. A token has its offset, so that the source can be reproduced."""

import re
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

_EMBEDDED_CODE_PATTERN = re.compile(r"(?s)<([?%])(?:(?!<\1).)*?\1>")  # PHP, ERB and JSP
CHARSET_PATTERN = re.compile(r"""(?i)(<meta\s[^<>]*?charset\s*=\s*["']?|<\?xml\s[^<>]*?encoding=["'])([\w.:-]+)""")
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}


class Token(NamedTuple):
    type: str  # start, empty, end, text or other
    offset: int
    tag: str
    attributes: dict[str, str]


class Tokenizer(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self._line_offsets = [0, *accumulate(len(line) + 1 for line in markup.split("\n"))]
        self.tokens: list[Token] = []
        # Mask embedded code, which may contain `>`, as a processing instruction of the same length and line count.
        self.feed(_EMBEDDED_CODE_PATTERN.sub(lambda match: f"<?{re.sub('.', ' ', match[0][2:-1])}>", markup))
        if self.rawdata.startswith("<") and not self.cdata_elem:  # `close` would discard an unterminated tag
            self._add_token("other", "", [])
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token("empty" if tag in _VOID_TAGS else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token("empty", tag, attrs)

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
