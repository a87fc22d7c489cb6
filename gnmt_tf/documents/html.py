"""HTML. The output is the source with its text replaced."""

import html
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from gnmt_tf.documents.inline_html import escape_html, group_codes
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.parts import Kind, Part, get_group_kind, render_parts, split_text
from gnmt_tf.documents.segments import check_nesting, reject_added_characters
from gnmt_tf.formats.html import CHARSET_PATTERN, Token, Tokenizer
from gnmt_tf.formats.templates import BRACED_NAME, DELIMITED_NAME, EMBEDDED_CODE, ESCAPED_TAG, EXPRESSION, STATEMENT

_TEXT_CODE_PATTERN = re.compile(
    rf"(?=[\s{{<$&%@#*\\])(?:(?P<BOUNDARY>{STATEMENT}|(?!<[?%]=|<\?php echo){EMBEDDED_CODE})"
    rf"|(?P<PLACEHOLDER>{EXPRESSION}|{ESCAPED_TAG}|{EMBEDDED_CODE.replace('mark', 'echo_mark')}"
    rf"|{BRACED_NAME}|{DELIMITED_NAME})|(?P<SOFT_BREAK>(?:(?<! ) ++)?[\t\n\f\r][ \t\n\f\r]*+))"
)
_LANGUAGE_PATTERN = re.compile(r"([a-z]{2,3})(?:[-_].*)?")
_UNTRANSLATABLE_CLASS_PATTERN = re.compile(r"(?<!\S)(?:notranslate|material-(?:icons|symbols)\S*)(?!\S)")
_DEFAULT_SOURCE_LANGUAGE = "en"
_ATTRIBUTE_PATTERN = re.compile(r"""([^\s/>=]+)(?:\s*+=\s*+("[^"]*"|'[^']*'|[^\s>]*))?""")

_INLINE_TAGS = {"a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i"}
_INLINE_TAGS |= {"ins", "mark", "nobr", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"}
_INLINE_CODE_TAGS = {"code", "kbd", "mat-icon", "math", "samp", "svg", "tt", "var"}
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
    "a": {"a"},
    "option": {"option"},
    "body": {"head"},
}
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"}
_TEXT_ATTRIBUTES |= {"aria-roledescription", "aria-valuetext"}
_TEXT_ATTRIBUTE_BY_TAG = {"optgroup": "label", "option": "label", "track": "label", "th": "abbr"}
_TEXT_META_NAMES = {"description", "og:title", "og:description", "twitter:title", "twitter:description"}
_TEXT_META_NAMES |= {"og:image:alt", "twitter:image:alt"}


class _Element(NamedTuple):
    tag: str
    is_enabled: bool  # by `translate`, and by not being code
    is_source_language: bool


class HtmlScanner:
    """Converts HTML to parts. The open elements persist between calls, because Markdown has HTML in fragments."""

    def __init__(self, job: TranslationJob) -> None:
        self.open_elements = [_Element("", is_enabled=True, is_source_language=True)]
        self._job = job
        self._source_language = _DEFAULT_SOURCE_LANGUAGE

    @property
    def is_translatable(self) -> bool:
        return self.open_elements[-1].is_enabled and self.open_elements[-1].is_source_language

    def iter_parts(self, markup: str) -> Iterator[Part]:
        tokenizer = Tokenizer(markup)
        tokens = tokenizer.tokens
        if ignored_prefix := markup[: tokens[0].offset] if tokens else markup:  # such as an unterminated tag
            yield Part(Kind.BOUNDARY, markup=ignored_prefix)
        for token, next_token in pairwise([*tokens, Token("other", len(markup), "", {})]):
            source = markup[token.offset : next_token.offset]
            if token.type == "text" and self.is_translatable:
                yield from _split_text_node(source)
            elif token.type in ("text", "other"):
                yield Part(Kind.ANCHOR if self.is_translatable else Kind.PLACEHOLDER, markup=source)
            elif token.type == "end":
                yield self._close_element(token, source)
            else:
                yield self._open_element(token, source, tokenizer.masked_markup[token.offset : next_token.offset])

    def _open_element(self, token: Token, source: str, masked_source: str) -> Part:
        self._close_implied_elements(token.tag)
        parent, was_translatable = self.open_elements[-1], self.is_translatable
        is_excluded = _UNTRANSLATABLE_CLASS_PATTERN.search(token.attributes.get("class", ""))  # or an icon's name
        mode = "no" if is_excluded else token.attributes.get("translate")
        is_enabled = mode in ("yes", "") or (parent.is_enabled and mode != "no")
        language = self._resolve_language(token, source)
        is_source_language = language == self._source_language if language else parent.is_source_language
        # A form submits the text of an <option> that has no value.
        is_code = token.tag in _CODE_TAGS or (token.tag == "option" and "value" not in token.attributes)
        if token.type == "start":
            check_nesting(len(self.open_elements))
            self.open_elements.append(_Element(token.tag, is_enabled and not is_code, is_source_language))
            kind = _get_tag_kind(token.tag, Kind.OPENING, was_translatable, self.is_translatable)
        elif not was_translatable:
            kind = Kind.PLACEHOLDER
        else:
            kind = Kind.ANCHOR if token.tag in _INLINE_VOID_TAGS or _is_inline(token.tag) else Kind.BOUNDARY
        part = Part(kind, markup=source, name=token.tag)
        if (
            is_enabled
            and is_source_language
            and (names := self._select_attributes(token, bool(language) and not is_code))
        ):
            part.markup = partial(render_parts, list(self._split_start_tag(source, masked_source, names)))
        return part

    def _resolve_language(self, token: Token, source: str) -> str | None:
        """Return the primary language that `token` declares. That of <html> is the source language."""
        match = _LANGUAGE_PATTERN.fullmatch(token.attributes.get("lang", token.attributes.get("xml:lang", "")))
        if match and token.tag == "html":
            if match[1] != (self._job.language or "").partition("-")[0].lower():
                self._source_language = match[1]
            elif match[1] != self._source_language:
                self._job.add_unparsed(source, "the page declares that it is in the target language")
        return match and match[1]

    def _close_implied_elements(self, tag: str) -> None:
        if closed_tags := _IMPLIED_END_TAGS.get(tag):
            for index, element in reversed(list(enumerate(self.open_elements))):
                if element.tag in closed_tags:
                    del self.open_elements[index:]
                elif element.tag not in _INLINE_TAGS:
                    break

    def _close_element(self, token: Token, source: str) -> Part:
        was_translatable = self.is_translatable
        for index in reversed(range(len(self.open_elements))):
            if self.open_elements[index].tag == token.tag:
                del self.open_elements[index:]
                break
        kind = _get_tag_kind(token.tag, Kind.CLOSING, self.is_translatable, was_translatable)
        return Part(kind, markup=source, name=token.tag)

    def _select_attributes(self, token: Token, has_language: bool) -> set[str]:
        attributes, names = token.attributes, {*_TEXT_ATTRIBUTES, _TEXT_ATTRIBUTE_BY_TAG.get(token.tag, "")}
        input_type = attributes.get("type") if token.tag == "input" else None
        if token.tag == "meta" and attributes.get("name", attributes.get("property")) in _TEXT_META_NAMES:
            names.add("content")
        elif input_type in ("button", "reset") or (input_type == "submit" and "name" not in attributes):
            names.add("value")  # a form submits that of a named submit button
        if has_language and self._job.language:
            names |= {"lang", "xml:lang"}
        return names & attributes.keys()

    def _split_start_tag(self, source: str, masked_source: str, names: set[str]) -> Iterator[Part]:
        def make_attribute(match: re.Match[str]) -> Part:
            unchanged = Part(Kind.BOUNDARY, source[match.start() : match.end()])
            if match[1].lower() not in names or not match[2] or not match.start():
                return unchanged
            if match[1].lower().endswith("lang"):
                return Part(Kind.BOUNDARY, f'{match[1]}="{self._job.language}"')
            is_quoted, quote = match[2][0] in "\"'", "'" if match[2][0] == "'" else '"'
            value = source[match.start(2) + is_quoted : match.end(2) - is_quoted]
            passage = self._job.add_passage(_split_text_node(value), postprocess_html)

            def escape_value(text: str) -> str:  # an unescaped | would end the cell of a Markdown table
                return escape_html(text).replace("|", "&#124;").replace(quote, html.escape(quote))

            def render_attribute() -> str:
                if not any(segment.translation for segment in passage.segments):
                    return unchanged.text
                return f"{match[1]}={quote}{render_parts(passage.get_parts(), escape_value)}{quote}"

            return Part(Kind.BOUNDARY, markup=render_attribute)

        return split_text(masked_source, _ATTRIBUTE_PATTERN, make_attribute)


def translate_text(text: str, job: TranslationJob) -> str:
    passage = job.add_passage(group_codes(HtmlScanner(job).iter_parts(text)), postprocess_html)
    job.translate_passages()
    parts = passage.get_parts()
    declarations = [part for part in parts if isinstance(part.markup, str) and CHARSET_PATTERN.match(part.markup)]
    for part in declarations:
        part.markup = CHARSET_PATTERN.sub(_declare_utf8, str(part.markup))
    output = render_parts(parts, escape_html)
    # An ASCII page that declares no charset must remain ASCII, because browsers do not default to UTF-8.
    return output.encode("ascii", "xmlcharrefreplace").decode() if text.isascii() and not declarations else output


postprocess_html = partial(reject_added_characters, characters="{}")  # template engines interpret these


def make_text_code(match: re.Match[str]) -> Part:
    return Part(get_group_kind(match), markup=match[0])


def _is_inline(tag: str) -> bool:
    return tag in _INLINE_TAGS or "-" in tag  # a custom element is inline by default


def _get_tag_kind(tag: str, inline_kind: Kind, is_outside_translatable: bool, is_inside_translatable: bool) -> Kind:
    is_inline = _is_inline(tag) or tag in _INLINE_CODE_TAGS
    if not is_inside_translatable and (is_inline or not is_outside_translatable):
        return Kind.PLACEHOLDER
    return inline_kind if is_inline and is_outside_translatable else Kind.BOUNDARY


def _split_text_node(source: str) -> Iterator[Part]:
    return split_text(source, _TEXT_CODE_PATTERN, make_text_code, lambda raw: Part(Kind.TEXT, html.unescape(raw), raw))


def _declare_utf8(match: re.Match[str]) -> str:
    return match[0] if match[2].lower() == "utf-8" else f"{match[1]}utf-8"
