"""Splits parts into segments, encodes their codes for the model, and validates the model's output."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from gnmt_tf.documents.parts import Kind, Part, get_group_kind, join_text, render_parts, split_text
from gnmt_tf.documents.wrapping import BREAK_PATTERN, restore_breaks
from gnmt_tf.errors import UserError
from gnmt_tf.formats.templates import UNKNOWN_SYNTAX_PATTERN
from gnmt_tf.limits import MAX_MARKUP_NESTING

# Receives the parts of a source and of its translation. Returns the parts to write, or raises `RejectedTranslation`.
Postprocessor = Callable[[list[Part], list[Part]], list[Part]]

_TEMPLATES = {
    Kind.PLACEHOLDER: "{{{}}}",
    Kind.ANCHOR: "<x{}/>",
    Kind.OPENING: "<g{}>",
    Kind.CLOSING: "</g{}>",
    Kind.SOFT_BREAK: "<s{}/>",
    Kind.REQUIRED_BREAK: "<r{}/>",
}
CODE_PATTERN = re.compile(r"\{\d+\}|</?g\d+>|<[xsr]\d+/>")
# Literal text that would be confused with a code, or that the model's output may not contain.
_LITERAL_PATTERN = re.compile(
    r"(?P<BOUNDARY>[\t-\r\x85\u2028\u2029]+)"
    r"|(?P<ANCHOR>\x1b\[[0-9;]*[A-Za-z])"  # a terminal's colour code
    r"|(?P<PLACEHOLDER>\{\d+\}|</?\w[^<>\n]*>|[\0-\x08\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]+)"
)
_CONTROL_PATTERN = re.compile(r"[\0-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_PREFIX_PATTERN = re.compile(r"(?:\s|<[xsr]\d+/>)*")
_SUFFIX_PATTERN = re.compile(r"(?<!\s)(?<!\d/>)(?:\s|<[xsr]\d+/>)++\Z")
_ENCLOSED_PATTERN = re.compile(r"(<(g\d+)>)(.*)(</\2>)")
_ORDINAL_PATTERN = re.compile(r"(\{\d+\})(st|nd|rd|th)\b")
_ORDINAL_SAMPLES = {"st": 1, "nd": 2, "rd": 3, "th": 25}
_LETTER_PATTERN = re.compile(r"[^\W\d_]")


class RejectedTranslation(Exception):
    """The model's output cannot be written. The message is the reason."""


class Segment:
    """The unit of translation: one or more sentences, whose opening and closing codes are paired."""

    def __init__(self, parts: list[Part], partners: dict[Part, Part], postprocess: Postprocessor) -> None:
        self.source = parts
        self.translation: list[Part] | None = None
        self.rejection = next((part.name for part in parts if part.kind is Kind.UNPARSED), None)  # the reason
        self._postprocess = postprocess
        tokens: dict[Part, str] = {}
        for part in [] if self.rejection else parts:
            if part.kind is Kind.CLOSING:
                tokens[part] = tokens[partners[part]].replace("<", "</")
            elif part.kind is not Kind.TEXT:
                tokens[part] = _TEMPLATES[part.kind].format(len(tokens) + 1)
        self.codes = {token: part for part, token in tokens.items()}
        self._prefix, self._body, self._suffix = _strip_edges("".join(tokens.get(part, part.text) for part in parts))
        self.text = BREAK_PATTERN.sub(" ", self._body)
        # The numbers that the model receives instead of codes. It can translate "25th", but not "{1}th".
        self.samples = {token: part.sample for token, part in self.codes.items() if part.sample is not None}
        self._ordinals = {
            token: suffix for token, suffix in _ORDINAL_PATTERN.findall(self.text) if self._is_number(token)
        }
        self.samples |= {token: _ORDINAL_SAMPLES[suffix] for token, suffix in self._ordinals.items()}

    @property
    def model_input(self) -> str:
        return CODE_PATTERN.sub(lambda match: str(self.samples.get(match[0], match[0])), self.text)

    def set_model_output(self, output: str) -> None:
        """Restore the codes of the numbers in the model's `output`, and set it as the translation."""
        tokens = {str(sample): token for token, sample in self.samples.items()}
        output = re.sub(rf"{CODE_PATTERN.pattern}|\d+", lambda match: tokens.get(match[0], match[0]), output)
        if self._ordinals.items() & set(_ORDINAL_PATTERN.findall(output)):
            raise RejectedTranslation("the suffix of an ordinal number was not translated")
        # The model reads a placeholder as a noun, which German joins to the next noun with a hyphen.
        separate_numbers = set(filter(self._is_number, re.findall(r"(\{\d+\}) ", self.text)))
        self.set_translation(
            re.sub(
                r"(\{\d+\})-(?=\w)", lambda match: f"{match[1]} " if match[1] in separate_numbers else match[0], output
            )
        )

    def set_translation(self, output: str) -> None:
        """Decode `output` into `translation`, or raise `RejectedTranslation`."""
        output = _CONTROL_PATTERN.sub(" ", output).strip()
        self._validate_codes(CODE_PATTERN.findall(output))
        if not re.search(r"\w", CODE_PATTERN.sub("", output)) and not self._ordinals:
            raise RejectedTranslation("the translation has no words")
        encoded = self._prefix + restore_breaks(self._body, output) + self._suffix
        parts = list(split_text(encoded, CODE_PATTERN, lambda match: self.codes[match[0]]))
        self.translation = self._postprocess(self.source, parts)

    def _is_number(self, token: str) -> bool:
        return token in self.codes and self.codes[token].is_number

    def _validate_codes(self, actual: list[str]) -> None:
        expected = CODE_PATTERN.findall(self.text)
        if actual == expected:
            return
        if sorted(actual) != sorted(expected):
            raise RejectedTranslation("a placeholder or a tag was lost or duplicated")
        if _find_parents(actual) != _find_parents(expected):
            raise RejectedTranslation("the nesting of tags changed")
        actual, expected = ([code for code in codes if self.codes[code].is_ordered] for codes in (actual, expected))
        if actual != expected:
            raise RejectedTranslation("placeholders that depend on their order were reordered")


def split_segments(parts: Iterable[Part], postprocess: Postprocessor) -> Iterator[Segment | Part]:
    """Yield the segments of `parts`, and the parts between them, which are not translated."""
    for is_boundary, group in groupby(_protect_literals(parts), lambda part: part.kind is Kind.BOUNDARY):
        run = list(group)
        if is_boundary or not has_letters(run):
            yield from run
            continue
        if any(part.kind is Kind.UNPARSED for part in run):
            yield Segment(run, {}, postprocess)
            continue
        partners = pair_codes(run)
        separators = {part for part in run if part.kind in (Kind.OPENING, Kind.CLOSING) and part not in partners}
        separators = separators or _find_link_list(run, partners)
        for is_separator, segment_group in groupby(run, separators.__contains__):
            segment_parts = list(segment_group)
            if is_separator or not has_letters(segment_parts):
                yield from segment_parts
            else:
                yield Segment(segment_parts, partners, postprocess)


def check_nesting(depth: int) -> None:
    if depth > MAX_MARKUP_NESTING:
        raise UserError(
            f"The document has tags nested more than {MAX_MARKUP_NESTING} levels deep. Close or remove them."
        )


def has_letters(parts: Iterable[Part]) -> bool:
    return any(part.kind in (Kind.TEXT, Kind.UNPARSED) and _LETTER_PATTERN.search(part.text) for part in parts)


def reject_added_characters(source: list[Part], translation: list[Part], characters: str) -> list[Part]:
    """Return `translation`, unless it has more of one of `characters` than `source`: syntax that has no escape."""
    source_text, text = join_text(source), join_text(translation)
    for character in characters:
        if character in text and text.count(character) > source_text.count(character):
            raise RejectedTranslation(f"the model added the character {character}")
    return translation


def _protect_literals(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        if part.kind is Kind.TEXT and (match := UNKNOWN_SYNTAX_PATTERN.search(render_parts([part]))):
            yield Part(Kind.UNPARSED, part.text, part.markup, f"the syntax {match[0].strip()[:20]} is not understood")
        elif part.kind is Kind.TEXT and _LITERAL_PATTERN.search(part.text):
            yield from split_text(part.text, _LITERAL_PATTERN, lambda match: Part(get_group_kind(match), match[0]))
        else:
            yield part


def pair_codes(parts: list[Part]) -> dict[Part, Part]:
    """Map each code of a pair to the other. A pair that encloses an unpaired code is omitted."""
    partners: dict[Part, Part] = {}
    stack: list[Part] = []
    for part in parts:
        if part.kind is Kind.OPENING:
            stack.append(part)
            check_nesting(len(stack))
        elif part.kind is Kind.CLOSING:
            if stack and stack[-1].name == part.name:
                opening = stack.pop()
                partners |= {opening: part, part: opening}
            else:
                stack.clear()
    return partners


def _find_link_list(parts: list[Part], partners: dict[Part, Part]) -> set[Part]:
    """Return the links' codes if all letters are inside links. Such a list, as in a menu, is not a sentence."""
    links: set[Part] = set()
    closing = None
    for part in parts:
        if closing:
            closing = None if part is closing else closing
        elif part.kind is Kind.OPENING and part.name == "a":
            closing = partners[part]
            links |= {part, closing}
        elif part.kind in (Kind.OPENING, Kind.CLOSING) or has_letters([part]):
            return set()
    return links


def _strip_edges(body: str) -> tuple[str, str, str]:
    """Split off the white space and the codes at both ends of `body` that no translation needs to move."""
    prefix = suffix = ""
    while True:
        start = match.end() if (match := _PREFIX_PATTERN.match(body)) else 0
        end = match.start() if (match := _SUFFIX_PATTERN.search(body, start)) else len(body)
        prefix, body, suffix = prefix + body[:start], body[start:end], body[end:] + suffix
        if not (match := _ENCLOSED_PATTERN.fullmatch(body)):
            return prefix, body, suffix
        prefix, body, suffix = prefix + match[1], match[3], match[4] + suffix


def _find_parents(codes: list[str]) -> dict[str, str]:
    """Map each opening and closing code to the innermost opening code before it that is not closed yet."""
    parents, stack = {}, [""]
    for code in codes:
        if code.startswith("</"):
            parents[code] = stack.pop() if len(stack) > 1 else ""
        elif code.startswith("<g"):
            parents[code] = stack[-1]
            stack.append(code)
    return parents
