"""Android string resources."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.message_syntax import DEFAULT_SYNTAX
from gnmt_tf.documents.messages import Message, select_branches
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.documents.xml_content import Tag, iter_parts, set_content, set_text_after
from gnmt_tf.formats.icu import Branch
from gnmt_tf.formats.xml import get_local_name, parse_xml, serialize_xml

_STRINGS_XPATH = "(string | item[@type='string'] | (string-array | array | plurals)/item)[not(@translatable='false')]"
_TOKEN_PATTERN = re.compile(r'(?s)\\u[\da-fA-F]{4}|\\.|"|[ \t\n]++|[^\\" \t\n]++')
_ESCAPES = {"\\": "\\\\", "\n": r"\n", "\t": r"\t", "'": r"\'", '"': r"\"", "@": r"\@", "?": r"\?"}
_ESCAPED_PATTERN = re.compile(r"""[\\'"\0-\x1f\ud800-\udfff\ufffe\uffff]|[^\S \xa0\u202f]|(?<= ) """)


class _StringParser:
    """Decodes a string as aapt2 does. Quotes and runs of white space continue across <xliff:g>, but not other tags."""

    def __init__(self) -> None:
        self._is_quoted = self._follows_space = False

    def parse(self, element: Any) -> list[Part]:
        element = copy.deepcopy(element)
        if all(get_local_name(child) == "g" for child in element.iterchildren(etree.Element)):
            # Unquoted white space at both ends is not part of a string without styles.
            last_child = element[-1] if len(element) else None
            text = element.text if last_child is None else last_child.tail
            set_text_after(element, last_child, re.sub(r"(?<![\\ \t\n])[ \t\n]++\Z", "", text or ""))
            self._follows_space = True
        parts = []
        for part in iter_parts(element, self._decode_text, self._make_code):
            parts.append(part)
            if isinstance(part.node, Tag):
                self._is_quoted = self._follows_space = False
        return parts

    def _make_code(self, element: Any) -> Part | None:
        name = get_local_name(element)
        if name != "g":  # <xliff:g> marks text that must not be translated
            return Part(Kind.BOUNDARY, "<br/>", node=element) if name == "br" else None
        parts = list(iter_parts(element, self._decode_text, self._make_code))
        set_content(element, list(_escape_parts(parts)))  # the quotes around it are not written again
        codes = DEFAULT_SYNTAX.parse(text := render_parts(parts))
        is_ordered, is_number = any(code.is_ordered for code in codes), any(code.is_number for code in codes)
        return Part(Kind.PLACEHOLDER, text, node=element, is_ordered=is_ordered, is_number=is_number)

    def _decode_text(self, text: str) -> str:
        return _TOKEN_PATTERN.sub(self._decode_token, text)

    def _decode_token(self, match: re.Match[str]) -> str:
        token, follows_space = match[0], self._follows_space
        self._follows_space = token[0] in " \t\n" and not self._is_quoted
        if self._follows_space:
            return "" if follows_space else " "
        if token == '"':
            self._is_quoted = not self._is_quoted
            return ""
        if token.startswith("\\"):
            return chr(int(token[2:], 16)) if len(token) > 2 else {"n": "\n", "t": "\t"}.get(token[1], token[1])
        return token


def translate_text(text: str, job: TranslationJob) -> str:
    root = parse_xml(text, job.name, "resources")
    for element in root.xpath("*[@translatable='false']"):  # lint rejects these in a translation
        _replace_element(element, [])
    branches = {
        item: branch for plurals in root.iterchildren("plurals") for item, branch in _set_quantities(plurals, job)
    }
    messages = {
        element: Message(_StringParser().parse(element), job, branch=branches.get(element), key=_get_key(element))
        for element in root.xpath(_STRINGS_XPATH)
        if not element.xpath("string()").lstrip().startswith(("@", "?"))  # a reference to another resource
    }
    job.translate_passages()
    for element, message in messages.items():
        if message.is_changed:
            is_cdata = not len(element) and b"<![CDATA[" in etree.tostring(element, with_tail=False)
            set_content(element, list(_escape_parts(message.get_parts())))
            if is_cdata and "]]>" not in element.text:
                element.text = etree.CDATA(element.text)
    return serialize_xml(root, text)


def _get_key(element: Any) -> str:
    """Return the name of an item's array, which can have the stored values of a preference."""
    return str(element.xpath("string((parent::string-array | parent::array)/@name)"))


def _set_quantities(plurals: Any, job: TranslationJob) -> Iterator[tuple[Any, Branch]]:
    """Give `plurals` an item for each category of the target language, and yield each item with its branch."""
    items = {item.get("quantity", ""): item for item in plurals.iterchildren("item")}
    branches = select_branches({key: item.xpath("string()") for key, item in items.items()}, job.language)
    new_items = [copy.deepcopy(items[branch.source_key]) for branch in branches]
    for index, item in enumerate(reversed(items.values())):
        _replace_element(item, [] if index else new_items)
    for item, branch in zip(new_items, branches, strict=True):
        item.set("quantity", branch.key)
        yield item, branch


def _replace_element(element: Any, replacements: list[Any]) -> None:
    """Put `replacements` at the position of `element`, each with its indentation."""
    parent, previous = element.getparent(), element.getprevious()
    for replacement in replacements:
        replacement.tail = parent.text if previous is None else previous.tail
        element.addprevious(replacement)
    set_text_after(parent, element.getprevious(), element.tail)
    parent.remove(element)


def _escape_parts(parts: list[Part]) -> Iterator[Part]:
    """Escape the text of `parts`, and each space that aapt2 would trim or merge."""

    def escape_character(match: re.Match[str]) -> str:
        return _ESCAPES.get(match[0], f"\\u{ord(match[0]):04x}")

    visible_parts = [part for part in parts if part.text]
    previous_text = ""
    for part in parts:
        if part.node is None and (text := render_parts([part])):
            edges = ["^ "] * (not previous_text.strip(" ") or previous_text.endswith(" ")) + ["^[@?]"] * (
                not previous_text
            )
            edges += [r" \Z"] * (part is visible_parts[-1])
            yield Part(Kind.TEXT, re.sub("|".join([_ESCAPED_PATTERN.pattern, *edges]), escape_character, text))
        else:
            yield part
        previous_text = part.text or previous_text
