"""Markdown. The output is the source with its text replaced."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

from gnmt_tf.documents.html import HtmlScanner, make_text_code, postprocess_html
from gnmt_tf.documents.inline_html import escape_html, group_codes
from gnmt_tf.documents.job import Passage, TranslationJob
from gnmt_tf.documents.parts import Kind, Part, join_text, render_parts, split_text
from gnmt_tf.documents.segments import RejectedTranslation, reject_added_characters
from gnmt_tf.formats.markdown import ATTRIBUTE_LIST, MDX_CODE, Event, find_front_matter, iter_events, mask_extensions
from gnmt_tf.formats.templates import BRACED_NAME, DELIMITED_NAME, ESCAPED_TAG, EXPRESSION, STATEMENT

_INLINE_NAMES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "Link": "a", "Image": "img"}
_LEAF_KINDS = {
    "Code": Kind.PLACEHOLDER,
    "InlineMath": Kind.PLACEHOLDER,
    "FootnoteReference": Kind.ANCHOR,
}
# Extensions that the parser reports as text: directives, template tags, bare URLs and emoji names.
_TEXT_CODE_PATTERN = re.compile(
    rf"(?P<BOUNDARY>^(?:<<< |--8<--).*|^:::++$|^\([\w-]++\)=$|^\[(?:TOC|!\w++)\]|^\[\[_?TOC_?\]\]|^: "
    rf"|{STATEMENT}|{MDX_CODE}|{ATTRIBUTE_LIST})"
    rf"|(?P<PLACEHOLDER>{EXPRESSION}|{ESCAPED_TAG}|{BRACED_NAME}|{DELIMITED_NAME}"
    r"|\b(?:https?://|www\.)[^\s<]*[^\s<.,;:!?)]|(?<!\w):[a-z][a-z\d_-]*+:(?!\w))"
)
_ATTRIBUTE_LIST_PATTERN = re.compile(f"{ATTRIBUTE_LIST}|".encode())
_FRAGMENT_PATTERN = re.compile(r"""(?:\]\(<?|\]: *+|href=["'])#([\w%.-]++)""")
_ESCAPE_SEQUENCE_PATTERN = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w+;")
_SPECIAL_PATTERN = re.compile(r"[`*_\[\]<>|~$#]|\\(?=[!-/:-@\[-`{-~]|$)|&(?=#?\w+;)")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_BLOCK_MARKER_PATTERN = re.compile(r"^(?:\d+(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|#+(?:\s|$)|[-=]+\s*$|>))")


class _DocumentScanner:
    """Converts parser events to passages. The source between two events' ranges is markup."""

    def __init__(self, text: str, job: TranslationJob) -> None:
        self._source = text.encode()  # the ranges are byte offsets
        self._masked_source = (masked_text := mask_extensions(text)).encode()
        self._offset = 0
        self._job = job
        self._html_scanner = HtmlScanner(job)
        self._html_depth = len(self._html_scanner.open_elements)
        self._parts: list[Part] = []
        self._pending_texts: list[str] = []
        self._open_inlines: list[tuple[int, Any]] = []  # the index of the opening part, and the data of a link
        self._fragments = defaultdict[str, set[str]](set)  # of the links within the document, by `_get_slug_key`
        for fragment in map(unquote, _FRAGMENT_PATTERN.findall(text)):
            self._fragments[_get_slug_key(fragment)].add(fragment)
        self._heading_counts: Counter[str] = Counter()
        self._heading: Event | None = None
        self.passages: list[tuple[Passage, Callable[[str], str]]] = []  # each with its escape function
        self._events = iter_events(masked_text)
        for event in self._events:
            self._add_event(event)
        self._add_gap(len(self._source))
        self._end_block()

    def _add_event(self, event: Event) -> None:
        event_type, name, data, start, end = event
        if event_type == "Text":
            is_escaped = start > self._offset and self._source[start - 1 : start] == b"\\"
            self._add_gap(start - is_escaped)
            self._pending_texts.append(self._consume(end))
        elif event_type == "InlineHtml" and data.encode() == self._masked_source[start:end]:
            self._add_gap(start)
            self._flush_text()
            self._parts += self._html_scanner.iter_parts(self._consume(end))
        elif event_type == "SoftBreak":
            self._add_code(Kind.SOFT_BREAK, self._consume(end))
        elif event_type not in ("Start", "End"):
            self._add_gap(start)
            self._add_code(_LEAF_KINDS.get(event_type, Kind.BOUNDARY), self._consume(end))
        elif name in _INLINE_NAMES and event_type == "End":
            self._close_inline(name, end)
        elif name in _INLINE_NAMES:
            self._open_inline(name, data, start, end)
        else:
            passage = self._end_block()
            if name == "HtmlBlock":
                self._add_html_block(start, end, "".join(line.data for line in _skip_element(self._events)))
            elif name == "CodeBlock":
                _skip_element(self._events)
            elif name == "Heading" and event_type == "Start":
                self._heading = event
            elif name == "Heading" and passage and self._heading and not self._heading.data["id"]:
                self._add_anchors(passage)

    def _add_anchors(self, heading: Passage) -> None:
        """Retain the generated anchor of a `heading` that the document links to, if the translation changes it."""
        key = _get_heading_key(heading)
        fragments = self._fragments.get(f"{key}{self._heading_counts[key] or ''}", ())
        self._heading_counts[key] += 1
        anchors = "".join(f'<a id="{html.escape(fragment)}"></a>' for fragment in sorted(fragments))
        if anchors:
            part = Part(Kind.BOUNDARY, markup=lambda: anchors * (_get_heading_key(heading) != key))
            self.passages.append((Passage([part]), str))

    def _open_inline(self, name: str, data: Any, start: int, end: int) -> None:
        self._add_gap(start)
        link_type = data["link_type"] if data else "Inline"
        if link_type not in ("Inline", "Reference", "Shortcut", "Collapsed"):  # its text is its target
            _skip_element(self._events)
            self._add_code(Kind.PLACEHOLDER, self._consume(end))
            return
        self._add_code(Kind.OPENING, "", name)
        self._open_inlines.append((len(self._parts) - 1, data))

    def _close_inline(self, name: str, end: int) -> None:
        self._flush_text()
        index, data = self._open_inlines.pop()
        link_type = data and data["link_type"]
        markup = self._consume(end)
        suffix = self._consume(end + len("[]")) if link_type == "Collapsed" else ""  # it is outside the event's range
        is_code_only = len(self._parts) == index + 2 and self._parts[-1].kind is Kind.PLACEHOLDER
        if link_type == "Shortcut" or (link_type == "Collapsed" and not is_code_only):
            suffix = f"[{data['id']}]"  # the text of `[label]` is also its reference, and can change
        attributes = self._consume(next(_ATTRIBUTE_LIST_PATTERN.finditer(self._source, self._offset)).end())
        self._add_code(Kind.CLOSING, markup + suffix + attributes, name)

    def _add_html_block(self, start: int, end: int, content: str) -> None:
        self._add_gap(start)
        self._end_block()
        if self._masked_source[start:end].decode().split() == content.split():
            parts = group_codes(self._html_scanner.iter_parts(self._consume(end)))
            # Some renderers parse Markdown inside HTML.
            postprocess = partial(reject_added_characters, characters="{}*_[`$")
            self.passages.append((self._job.add_passage(parts, postprocess), escape_html))
        elif not content.lstrip().startswith("<!--"):
            self._job.add_unparsed(content, "block quote markers interrupt its HTML")
        self._html_depth = len(self._html_scanner.open_elements)

    def _add_gap(self, end: int) -> None:
        if not (markup := self._consume(end)):
            return
        previous = self._parts[-1] if self._parts and not self._pending_texts else None
        if previous and (previous.kind is Kind.SOFT_BREAK or previous.markup == ""):
            previous.markup = f"{previous.markup}{markup}"  # a line's indentation, or an opening delimiter
        else:
            self._add_code(Kind.BOUNDARY, markup)

    def _add_code(self, kind: Kind, markup: str, name: str = "") -> None:
        self._flush_text()
        kind = kind if self._html_scanner.is_translatable else Kind.PLACEHOLDER
        self._parts.append(Part(kind, markup=markup, name=_INLINE_NAMES.get(name, "")))

    def _flush_text(self) -> None:
        source, self._pending_texts = "".join(self._pending_texts), []
        if self._html_scanner.is_translatable:
            self._parts += split_text(
                source,
                _TEXT_CODE_PATTERN,
                make_text_code,
                lambda text: Part(Kind.TEXT, _unescape_text(text), text),
            )
        elif source:
            self._parts.append(Part(Kind.PLACEHOLDER, markup=source))

    def _end_block(self) -> Passage | None:
        self._flush_text()
        del self._html_scanner.open_elements[self._html_depth :]  # inline HTML does not outlast its block
        if not self._parts:
            return None
        passage = self._job.add_passage(group_codes(self._parts), _postprocess_markdown)
        self.passages.append((passage, _escape_text))
        self._parts = []
        return passage

    def _consume(self, end: int) -> str:
        start, self._offset = self._offset, max(end, self._offset)
        return self._source[start:end].decode()


def translate_text(text: str, job: TranslationJob) -> str:
    front_matter = find_front_matter(text)
    passages = _DocumentScanner(text.removeprefix(front_matter), job).passages
    job.translate_passages()
    return front_matter + "".join(render_parts(passage.get_parts(), escape) for passage, escape in passages)


def _skip_element(events: Iterator[Event]) -> list[Event]:
    """Consume `events` through the end of the open element, and return those of its content."""
    depth, content = 1, []
    while depth := depth + {"Start": 1, "End": -1}.get((event := next(events)).type, 0):
        content.append(event)
    return content


def _get_slug_key(text: str) -> str:
    """Return what the anchors of all renderers have in common: the letters and the digits."""
    return re.sub(r"[\W_]+", "", text.lower())


def _get_heading_key(heading: Passage) -> str:
    parts = (part for part in heading.get_parts() if part.kind in (Kind.TEXT, Kind.PLACEHOLDER))
    return _get_slug_key("".join(part.text or render_parts([part]) for part in parts))


def _escape_text(text: str) -> str:
    return _BLOCK_MARKER_PATTERN.sub(r"\g<0>\\", _SPECIAL_PATTERN.sub(lambda match: _escape_character(match[0]), text))


def _escape_character(character: str) -> str:
    return _ENTITIES.get(character, f"\\{character}")


def _unescape_text(source: str) -> str:
    return _ESCAPE_SEQUENCE_PATTERN.sub(lambda match: match[1] or html.unescape(match[0]), source)


def _postprocess_markdown(source: list[Part], translation: list[Part]) -> list[Part]:
    """Escape `translation`, and verify that it parses to the same inline elements as `source`."""
    postprocess_html(source, translation)
    if any(match["PLACEHOLDER"] for match in _TEXT_CODE_PATTERN.finditer(join_text(translation))):
        raise RejectedTranslation("the model added a URL, a placeholder or an emoji name")
    parts = list(_escape_parts(source, translation))
    expected = _count_elements(source, " ")
    if _count_elements(parts, "\n") != expected:  # unlike `*`, `_` is not a delimiter inside a word
        parts = [
            replace(part, markup=str(part.markup).replace("_", "*"))
            if part.markup in ("_", "__") and part.name
            else part
            for part in parts
        ]
        if _count_elements(parts, "\n") != expected:
            raise RejectedTranslation("the Markdown delimiters are invalid at their new positions")
    return parts


def _escape_parts(source: list[Part], translation: list[Part]) -> Iterator[Part]:
    """A special character stays unescaped only if `source` never escapes it, and has it at least as often."""
    source_markup = render_parts((part for part in source if part.text), _escape_text)
    source_counts, counts = Counter(source_markup), Counter("".join(part.text for part in translation))
    escaped_characters = set(re.findall(r"\\(?=(.))", source_markup))

    def escape_if_unsafe(match: re.Match[str]) -> str:
        character = match[0]
        is_safe = character not in escaped_characters and counts[character] <= source_counts[character]
        return character if is_safe and character not in "\\&" else _escape_character(character)

    is_line_start = not _BLOCK_MARKER_PATTERN.match(render_parts(source[:1]))  # as in the heading `# 1. Scope`
    for part, next_part in zip(translation, [*translation[1:], None], strict=True):
        if part.markup is None:
            markup = _SPECIAL_PATTERN.sub(escape_if_unsafe, part.text)
            if is_line_start:
                markup = _BLOCK_MARKER_PATTERN.sub(r"\g<0>\\", markup)
            if markup.endswith("!") and next_part and next_part.markup == "[":  # would convert a link to an image
                markup = markup[:-1] + r"\!"
            part = replace(part, markup=re.sub(r"^\xa0|\xa0$", "&nbsp;", markup))
        is_line_start = part.kind is Kind.SOFT_BREAK
        yield part


def _count_elements(parts: list[Part], line_break: str) -> Counter[tuple[str, str]]:
    text = render_parts(
        (Part(Kind.TEXT, line_break) if part.kind is Kind.SOFT_BREAK else part for part in parts), _escape_text
    )
    return Counter(event[:2] for event in iter_events(f"text {text}") if event.type not in ("Text", "SoftBreak"))
