"""A message of any catalogue. It is taken from the memory, or copied, or translated as whole sentences."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from gnmt_tf.documents.accelerators import Accelerator, AcceleratorSyntax
from gnmt_tf.documents.job import Passage, TranslationJob
from gnmt_tf.documents.message_syntax import DEFAULT_SYNTAX, LITERAL_PERCENT, PRINTF_DIRECTIVE, MessageSyntax
from gnmt_tf.documents.parts import Kind, Part, render_parts, split_text
from gnmt_tf.documents.segments import pair_codes
from gnmt_tf.documents.settings import is_possible_setting, is_setting
from gnmt_tf.errors import UserError
from gnmt_tf.formats import icu
from gnmt_tf.formats.plurals import GENERAL_NUMBER, get_plural_numbers, select_plural_branches
from gnmt_tf.limits import MAX_EXPANDED_CHARACTERS, MAX_TOTAL_EXPANDED_CHARACTERS

# MessageFormat 2, the selectors of MediaWiki and SmartFormat, a link of reStructuredText, and POD's styles.
_UNSUPPORTED_PATTERN = re.compile(
    r"^\s*+\.(?:input|local|match)\b|\{\{(?i:plural|gender):|\{\w*+:(?:plural|choose)\b"
    r"|>`_|:[a-z]{3,9}:`(?=[^`<]++(?<= )<)|\b[BI]<"
)
# While a message is parsed as text, a character of the private use plane 16 represents each of its XML nodes.
_FIRST_MARKER, _MARKER_PATTERN = 0x100000, re.compile("[\U00100000-\U0010fffd]")
_MAX_MARKER_COUNT = 0xFFFE
_CONTROL_PATTERN = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")
_NUMBERABLE_PATTERN = re.compile(rf"{LITERAL_PERCENT}|(?!.*[*$(\[]|%<[a-z]|%n){PRINTF_DIRECTIVE}")
_EXACT_VALUES = {"plural": {"one": 1}, "selectordinal": {"one": 1, "two": 2, "few": 3}}  # in English


class _Sentence(NamedTuple):
    passage: Passage
    accelerator: Accelerator | None
    arguments: list[Part]  # directives that need numbers if their order changes

    def get_parts(self) -> list[Part]:
        parts = self.passage.get_parts()
        numbers = {part: number for number, part in enumerate(self.arguments, 1)}
        if [part for part in parts if part in numbers] != self.arguments:
            parts = [
                Part(part.kind, f"%{numbers[part]}${part.text[1:]}") if part in numbers else part for part in parts
            ]
        return self.accelerator.insert_into(parts) if self.accelerator else parts


class Message:
    """Args:
    content: The message's text, or its unparsed text parts and its XML nodes.
    branch: The plural branch that the message is, if any.
    key: The message's name, if the format can have a setting at its position.
    """

    def __init__(
        self,
        content: str | Iterable[Part],
        job: TranslationJob,
        syntax: MessageSyntax = DEFAULT_SYNTAX,
        accelerators: AcceleratorSyntax | None = None,
        branch: icu.Branch | None = None,
        key: str = "",
    ) -> None:
        self._job, self._accelerators = job, accelerators
        source = [Part(Kind.TEXT, content)] if isinstance(content, str) else list(content)
        self._items: list[Part | _Sentence] = []
        self._source_text, sample = render_parts(source), branch.sample if branch else None
        try:
            text, self._codes = _encode_nodes(source)
            if target := self._look_up(text, syntax, sample):
                self._items += self._decode_nodes(target)
            elif is_setting(text):
                self._items += source
            elif is_possible_setting(text, key):
                raise icu.MessageSyntaxError("it is one identifier, which may be a setting")
            elif match := _UNSUPPORTED_PATTERN.search(text):
                raise icu.MessageSyntaxError(f"the syntax {match[0].strip()} is not supported")
            elif not icu.SELECTOR_PATTERN.search(text):
                self._add_sentence(text, syntax, sample, is_plural=bool(branch))
            else:
                self._add_branches(text, _get_icu_syntax(syntax))
        except icu.MessageSyntaxError as error:
            self._items = [_Sentence(job.add_unparsed(self._source_text, str(error)), None, [])]

    @property
    def is_changed(self) -> bool:
        return self.is_translated and self.render() != self._source_text

    @property
    def is_translated(self) -> bool:
        return all(item.passage.is_translated for item in self._items if isinstance(item, _Sentence))

    def get_parts(self) -> list[Part]:
        return [part for item in self._items for part in ([item] if isinstance(item, Part) else item.get_parts())]

    def render(self) -> str:
        return render_parts(self.get_parts())

    def _look_up(self, text: str, syntax: MessageSyntax, sample: int | None) -> str | None:
        """Return the memory's translation of `text`, if the program can format it with the same arguments."""
        target = self._job.look_up(text, _MARKER_PATTERN, self._codes)
        if not target or sample not in (None, GENERAL_NUMBER):  # a memory has only the singular and the general plural
            return None
        if len(pair_codes(self._decode_nodes(text))) != len(pair_codes(self._decode_nodes(target))):
            return None
        if not set(_CONTROL_PATTERN.findall(target)) <= set(text):
            return None
        if not icu.SELECTOR_PATTERN.search(text + target):
            return target if syntax.find_arguments(text) == syntax.find_arguments(target) else None
        try:
            names, target_names = ({*icu.iter_argument_names(icu.parse_message(message))} for message in (text, target))
        except icu.MessageSyntaxError:
            return None
        return target if names == target_names else None

    def _add_branches(self, text: str, syntax: MessageSyntax) -> None:
        items, max_length = [], self._job.expanded_length + MAX_EXPANDED_CHARACTERS
        for item in icu.expand_message(text, self._select_branches):
            items.append(item)
            self._job.expanded_length += len(item if isinstance(item, str) else item.text)
            if self._job.expanded_length > MAX_TOTAL_EXPANDED_CHARACTERS:
                raise UserError(
                    f"The selectors of {self._job.name} expand to more than {MAX_TOTAL_EXPANDED_CHARACTERS:,} "
                    "characters. Split the file."
                )
            if self._job.expanded_length > max_length:
                raise icu.MessageSyntaxError(f"its expanded branches exceed {MAX_EXPANDED_CHARACTERS:,} characters")
        for item in items:
            if isinstance(item, str):
                self._items.append(Part(Kind.TEXT, item))
            else:
                self._add_sentence(item.text, syntax, item.sample, is_plural=item.is_plural)

    def _select_branches(self, selector: icu.Selector) -> list[icu.Branch]:
        _, selector_type, offset = selector.argument
        texts = selector.texts
        if not selector.argument.is_plural:
            return [icu.Branch(key, key) for key in texts]
        is_ordinal = selector_type == "selectordinal"
        numbers = get_plural_numbers(self._job.language, is_ordinal=is_ordinal)
        categories = {key: text for key, text in texts.items() if not key.startswith("=")}
        find_arguments = _get_icu_syntax(DEFAULT_SYNTAX).find_arguments
        branches = select_plural_branches(categories, numbers, find_arguments)
        exact_keys = {key: key for key in texts if key not in categories}
        for category, value in _EXACT_VALUES[selector_type].items():  # retains a wording such as "One file"
            is_unused = category in texts and all(branch.source_key != category for branch in branches)
            if is_unused and not find_arguments(texts[category]) >= find_arguments(texts["other"]):
                exact_keys.setdefault(f"={value + offset}", category)
        branches = [branch._replace(sample=None) for branch in branches] if is_ordinal else branches
        return [*(icu.Branch(*keys) for keys in exact_keys.items()), *branches]

    def _add_sentence(self, text: str, syntax: MessageSyntax, sample: int | None, *, is_plural: bool) -> None:
        parts = [
            part
            for unparsed in self._decode_nodes(text)
            for part in (syntax.parse(unparsed.text) if unparsed.kind is Kind.TEXT else [unparsed])
        ]
        parts, accelerator = self._accelerators.extract(parts) if self._accelerators else (parts, None)
        placeholders = [part for part in parts if part.kind is Kind.PLACEHOLDER]
        if is_plural and placeholders:
            count = max(placeholders, key=lambda part: (part.text == "#", part.is_number))
            count.is_number, count.sample = True, sample
        arguments = []
        directives = [part for part in parts if part.kind is not Kind.TEXT and re.search("%(?!m$)", part.text)]
        # A directive can be numbered if it consumes one argument, and is not inside a tag or another placeholder.
        if syntax.is_numberable and all(_NUMBERABLE_PATTERN.fullmatch(part.text) for part in directives):
            arguments = [part for part in directives if part.is_ordered]
        for part in arguments:
            part.is_ordered = False
        self._items.append(_Sentence(self._job.add_passage(parts, syntax.postprocess), accelerator, arguments))

    def _decode_nodes(self, text: str) -> list[Part]:
        def make_code(match: re.Match[str]) -> Part:
            return replace(self._codes.get(match[0]) or Part(Kind.PLACEHOLDER, match[0]))

        return list(split_text(text, _MARKER_PATTERN, make_code))


def select_branches(texts: Mapping[str, str], language: str | None) -> list[icu.Branch]:
    """Return the branches that `language` needs, given the source's `texts` by plural category."""
    return select_plural_branches(texts, get_plural_numbers(language), DEFAULT_SYNTAX.find_arguments)


def _encode_nodes(parts: list[Part]) -> tuple[str, dict[str, Part]]:
    """Return `parts` as text, and the code that each marker in it represents."""
    codes = [part for part in parts if part.kind is not Kind.TEXT]
    if len(codes) > _MAX_MARKER_COUNT or (codes and _MARKER_PATTERN.search(render_parts(parts))):
        raise icu.MessageSyntaxError("its inline codes cannot be represented")
    markers = {part: chr(_FIRST_MARKER + index) for index, part in enumerate(codes)}
    return "".join(markers.get(part, part.text) for part in parts), {marker: part for part, marker in markers.items()}


@cache
def _get_icu_syntax(syntax: MessageSyntax) -> MessageSyntax:
    return replace(syntax, directives=f"{icu.QUOTED_LITERAL}|#|{syntax.directives}", is_message_format=True)
