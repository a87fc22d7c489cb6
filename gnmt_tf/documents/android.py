"""Android string resources."""

import re
from typing import Any

from lxml import etree

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import DEFAULT_SYNTAX
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.documents.xml_content import iter_parts, set_content
from gnmt_tf.formats.xml import get_local_name, parse_xml, serialize_xml

_STRINGS_XPATH = "(string | string-array/item | plurals/item)[not(ancestor-or-self::*[@translatable='false'])]"
_TOKEN_PATTERN = re.compile(r'\\u[\da-fA-F]{4}|\\.|"|[ \t\n]+', re.DOTALL)
_ESCAPES = {"\\": "\\\\", "\n": r"\n", "\t": r"\t", "'": r"\'", '"': r"\""}
_ESCAPED_PATTERN = re.compile(r"""[\\'"\0-\x1f\ud800-\udfff\ufffe\uffff]|^[@?]|(?<= ) """)


class _StringParser:
    """Decodes the text nodes of one string as aapt does. Double quotes, which retain white space, can span nodes."""

    def __init__(self) -> None:
        self._is_quoted = False

    def parse_text(self, text: str) -> list[Part]:
        return DEFAULT_SYNTAX.parse(_TOKEN_PATTERN.sub(self._decode_token, text))

    def _decode_token(self, match: re.Match[str]) -> str:
        token = match[0]
        if token == '"':
            self._is_quoted = not self._is_quoted
            return ""
        if token.startswith("\\"):
            return chr(int(token[2:], 16)) if len(token) > 2 else {"n": "\n", "t": "\t"}.get(token[1], token[1])
        return token if self._is_quoted else " "


def translate_text(text: str, job: TranslationJob) -> str:
    root = parse_xml(text, job.name, "resources")
    entries = []
    for element in root.xpath(_STRINGS_XPATH):
        if not (element.text or "").lstrip().startswith(("@", "?")):  # a reference to another resource
            entries.append((element, job.add_passage(_parse_string(element), DEFAULT_SYNTAX.postprocess)))
    job.translate_passages()
    for element, passage in entries:
        if passage.segments and passage.is_translated:
            _write_string(element, passage.get_parts())
    return serialize_xml(root, text)


def _parse_string(element: Any) -> list[Part]:
    if not len(element):  # unquoted white space at both ends is not part of such a string
        return _StringParser().parse_text(re.sub(r"^[ \t\n]+|(?<![\\ \t\n])[ \t\n]+$", "", element.text or ""))
    return list(iter_parts(element, _StringParser().parse_text, _make_code))


def _make_code(element: Any) -> Part | None:
    name = get_local_name(element)
    if name == "g":  # <xliff:g> marks text that must not be translated
        is_ordered = any(part.is_ordered for part in DEFAULT_SYNTAX.parse(element.text or ""))
        return Part(Kind.PLACEHOLDER, node=element, is_ordered=is_ordered)
    return Part(Kind.BOUNDARY, node=element) if name == "br" else None


def _write_string(element: Any, parts: list[Part]) -> None:
    if len(element):
        set_content(element, parts, _escape_text)
        return
    text = re.sub("^ | $", r"\\u0020", _escape_text(render_parts(parts)))
    is_cdata = b"<![CDATA[" in etree.tostring(element, with_tail=False) and "]]>" not in text
    element.text = etree.CDATA(text) if is_cdata else text


def _escape_text(text: str) -> str:
    def escape_character(match: re.Match[str]) -> str:
        return f"\\{match[0]}" if match[0] in "@?" else _ESCAPES.get(match[0], f"\\u{ord(match[0]):04x}")

    return _ESCAPED_PATTERN.sub(escape_character, text)
