"""HTML. The output is the source with its text replaced."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.parts import Kind, Part, get_group_kind, render_parts, split_text
from gnmt_tf.documents.segments import reject_added_characters
from gnmt_tf.formats.html import CHARSET_PATTERN, Token, Tokenizer

_TEXT_CODE_PATTERN = re.compile(
    r"(?P<BOUNDARY>\{%[^{}]*%\})|(?P<PLACEHOLDER>\{\{[^{}]*\}\})|(?P<SOFT_BREAK>(?<! ) *[\t\n\f\r][ \t\n\f\r]*)"
)
_ATTRIBUTE_PATTERN = re.compile(r"""([^\s/>=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")

_INLINE_TAGS = {"a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i"}
_INLINE_TAGS |= {"ins", "mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"}
_INLINE_CODE_TAGS = {"code", "kbd", "math", "samp", "svg", "tt", "var"}
_CODE_TAGS = _INLINE_CODE_TAGS | {"iframe", "noembed", "noframes", "plaintext", "pre", "script", "style", "textarea"}
_CODE_TAGS |= {"listing", "xmp"}
_INLINE_VOID_TAGS = {"img", "input", "wbr"}
_PARAGRAPH_ENDING_TAGS = {"article", "aside", "blockquote", "div", "dl", "footer", "form", "header", "hr", "main"}
_PARAGRAPH_ENDING_TAGS |= {"nav", "ol", "p", "pre", "section", "table", "ul", "h1", "h2", "h3", "h4", "h5", "h6"}
_IMPLIED_END_TAGS = {  # a start tag, and the open elements that it closes
    **{tag: {"p"} for tag in _PARAGRAPH_ENDING_TAGS},
    **{tag: {"p", "dd", "dt"} for tag in ("dd", "dt")},
    **{tag: {"p", "td", "th"} for tag in ("td", "th")},
    "tr": {"p", "td", "th", "tr"},
    "li": {"p", "li"},
    "option": {"option"},
    "body": {"head"},
}
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label"}
_TEXT_META_NAMES = {"description", "og:title", "og:description", "twitter:title", "twitter:description"}


class _Element(NamedTuple):
    tag: str
    is_translatable: bool


class HtmlScanner:
    """Converts HTML to parts. The open elements persist between calls, because Markdown has HTML in fragments."""

    def __init__(self, job: TranslationJob) -> None:
        self.open_elements = [_Element("", is_translatable=True)]
        self._job = job

    @property
    def is_translatable(self) -> bool:
        return self.open_elements[-1].is_translatable

    def iter_parts(self, markup: str) -> Iterator[Part]:
        tokens = Tokenizer(markup).tokens
        if ignored_prefix := markup[: tokens[0].offset] if tokens else markup:  # such as an unterminated tag
            yield Part(Kind.BOUNDARY, markup=ignored_prefix)
        for token, next_token in pairwise([*tokens, Token("other", len(markup), "", {})]):
            source = markup[token.offset : next_token.offset]
            if token.type == "text" and self.is_translatable:
                yield from _split_text_node(source)
            elif token.type in ("text", "other"):
                yield Part(Kind.ANCHOR if self.is_translatable else Kind.PLACEHOLDER, markup=source)
            else:
                yield self._close_element(token, source) if token.type == "end" else self._open_element(token, source)

    def _open_element(self, token: Token, source: str) -> Part:
        while self.open_elements[-1].tag in _IMPLIED_END_TAGS.get(token.tag, ()):
            self.open_elements.pop()
        was_translatable = self.is_translatable
        mode = "no" if "notranslate" in token.attributes.get("class", "").split() else token.attributes.get("translate")
        is_enabled = mode in ("yes", "") or (was_translatable and mode != "no")
        # A form submits the text of an <option> that has no value.
        is_code = token.tag in _CODE_TAGS or (token.tag == "option" and "value" not in token.attributes)
        if token.type == "start":
            self.open_elements.append(_Element(token.tag, is_enabled and not is_code))
            kind = _get_tag_kind(token.tag, Kind.OPENING, was_translatable, self.is_translatable)
        elif not was_translatable:
            kind = Kind.PLACEHOLDER
        else:
            kind = Kind.ANCHOR if token.tag in _INLINE_VOID_TAGS | _INLINE_TAGS else Kind.BOUNDARY
        part = Part(kind, markup=source, name=token.tag)
        if is_enabled and (names := self._select_attributes(token)):
            pieces = list(self._split_start_tag(source, names))
            part.markup = lambda: render_parts(pieces)
        return part

    def _close_element(self, token: Token, source: str) -> Part:
        was_translatable = self.is_translatable
        for index in reversed(range(len(self.open_elements))):
            if self.open_elements[index].tag == token.tag:
                del self.open_elements[index:]
                break
        kind = _get_tag_kind(token.tag, Kind.CLOSING, self.is_translatable, was_translatable)
        return Part(kind, markup=source, name=token.tag)

    def _select_attributes(self, token: Token) -> set[str]:
        attributes, names = token.attributes, set(_TEXT_ATTRIBUTES)
        if token.tag == "meta" and attributes.get("name", attributes.get("property")) in _TEXT_META_NAMES:
            names.add("content")
        elif token.tag == "input" and attributes.get("type") in ("button", "submit") and "name" not in attributes:
            names.add("value")
        elif token.tag == "html" and self._job.language:
            names |= {"lang", "xml:lang"}
        return names & attributes.keys()

    def _split_start_tag(self, source: str, names: set[str]) -> Iterator[Part]:
        def make_attribute(match: re.Match[str]) -> Part:
            if match[1].lower() not in names or not match[2] or not match.start():
                return Part(Kind.BOUNDARY, match[0])
            if match[1].lower().endswith("lang"):
                return Part(Kind.BOUNDARY, f'{match[1]}="{self._job.language}"')
            value = match[2][1:-1] if match[2][0] in "\"'" else match[2]
            quote = "'" if match[2][0] == "'" else '"'
            passage = self._job.add_passage(_split_text_node(value), postprocess_html)

            def render_attribute() -> str:
                # An unescaped | would end the cell of a Markdown table.
                text = render_parts(passage.get_parts(), lambda text: escape_html(text).replace("|", "&#124;"))
                return f"{match[1]}={quote}{text.replace(quote, html.escape(quote))}{quote}"

            return Part(Kind.BOUNDARY, markup=render_attribute if passage.segments else match[0])

        return split_text(source, _ATTRIBUTE_PATTERN, make_attribute)


def translate_text(text: str, job: TranslationJob) -> str:
    passage = job.add_passage(merge_placeholders(HtmlScanner(job).iter_parts(text)), postprocess_html)
    job.translate_passages()
    parts = passage.get_parts()
    declarations = [part for part in parts if isinstance(part.markup, str) and CHARSET_PATTERN.match(part.markup)]
    for part in declarations:
        part.markup = CHARSET_PATTERN.sub(_declare_utf8, str(part.markup))
    output = render_parts(parts, escape_html)
    # An ASCII page that declares no charset must remain ASCII, because browsers do not default to UTF-8.
    return output.encode("ascii", "xmlcharrefreplace").decode() if text.isascii() and not declarations else output


def escape_html(text: str) -> str:
    return html.escape(text, quote=False).replace("\xa0", "&#160;")


postprocess_html = partial(reject_added_characters, characters="{}")  # template engines interpret these


def merge_placeholders(parts: Iterable[Part]) -> Iterator[Part]:
    """Merge adjacent placeholders, so that an untranslatable element is one code."""
    pending: list[Part] = []
    for part in [*parts, Part(Kind.BOUNDARY)]:
        if part.kind is Kind.PLACEHOLDER:
            pending.append(part)
            continue
        if pending:
            yield Part(Kind.PLACEHOLDER, markup=partial(render_parts, pending, escape_html))
            pending = []
        yield part


def _get_tag_kind(tag: str, inline_kind: Kind, is_outside_translatable: bool, is_inside_translatable: bool) -> Kind:
    is_inline = tag in _INLINE_TAGS or tag in _INLINE_CODE_TAGS
    if not is_inside_translatable and (is_inline or not is_outside_translatable):
        return Kind.PLACEHOLDER
    return inline_kind if is_inline and is_outside_translatable else Kind.BOUNDARY


def _split_text_node(source: str) -> Iterator[Part]:
    return split_text(
        source,
        _TEXT_CODE_PATTERN,
        lambda match: Part(get_group_kind(match), markup=match[0]),
        lambda text: Part(Kind.TEXT, html.unescape(text), text),
    )


def _declare_utf8(match: re.Match[str]) -> str:
    return match[0] if match[2].lower() == "utf-8" else f"{match[1]}utf-8"
