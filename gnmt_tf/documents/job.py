"""Collects the segments of one document, and translates them in batches."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

from rich.progress import Progress

from gnmt_tf.console import console
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.documents.segments import CODE_PATTERN, Postprocessor, RejectedTranslation, Segment, split_segments
from gnmt_tf.errors import UserError
from gnmt_tf.formats.plurals import GENERAL_NUMBER
from gnmt_tf.inference.backends.base import Hypothesis
from gnmt_tf.inference.memory import TranslationMemory
from gnmt_tf.text.pairs import Pair

BATCH_SIZE = 500  # distinct segments between two updates of the progress bar
MIN_PROGRESS_CHARACTERS = 10_000  # a shorter document shows no progress bar

Search = Callable[[Sequence[str]], list[list[Hypothesis]]]


class UntranslatedSegment(NamedTuple):
    source: str
    reason: str


class Passage:
    """A message, an attribute value or a whole page: segments, and the parts between them."""

    def __init__(self, items: list[Segment | Part]) -> None:
        self._items = items
        self.segments = [item for item in items if isinstance(item, Segment)]

    @property
    def is_translated(self) -> bool:
        return all(segment.translation is not None for segment in self.segments)

    def get_parts(self) -> list[Part]:
        """Return the translation. A segment whose translation was rejected keeps its source."""
        groups = (item.translation or item.source if isinstance(item, Segment) else [item] for item in self._items)
        return [part for group in groups for part in group]


@dataclass
class TranslationJob:
    """An adapter calls `add_passage` for all content, then `translate_passages`, and then serializes the document."""

    name: str  # identifies the document in messages
    format: str
    search: Search
    language: str | None  # the target language as a BCP 47 tag, if known
    show_progress: bool
    memories: list[TranslationMemory]  # by precedence
    segments: list[Segment] = field(default_factory=list)
    expanded_length: int = 0  # of the messages with selectors so far

    def add_memory(self, pairs: Iterable[Pair]) -> None:
        """Prefer the document's own finished `pairs`. Call this before adding any content."""
        self.memories.insert(0, TranslationMemory(pairs))

    def add_passage(self, parts: Iterable[Part], postprocess: Postprocessor) -> Passage:
        passage = Passage(list(split_segments(parts, postprocess)))
        self.segments += passage.segments
        return passage

    def add_unparsed(self, source: str, reason: str) -> Passage:
        """Report that `source` stays untranslated."""
        return self.add_passage([Part(Kind.UNPARSED, source, name=reason)], lambda _, parts: parts)

    def look_up(self, text: str, token_pattern: re.Pattern[str], codes: Mapping[str, Part]) -> str | None:
        """Return the memory's translation of `text`, in which tokens represent `codes`. The memory has their markup."""
        if not any(self.memories):
            return None
        tokens_by_markup = defaultdict[str, deque[str]](deque)

        def render_token(match: re.Match[str]) -> str:
            markup = render_parts([codes[match[0]]]) if match[0] in codes else match[0]
            tokens_by_markup[markup].append(match[0])
            return markup

        source = token_pattern.sub(render_token, text)
        target = next(filter(None, (memory.look_up(source) for memory in self.memories)), None)
        if not (target and tokens_by_markup):
            return target
        pattern = re.compile("|".join(map(re.escape, sorted(tokens_by_markup, key=len, reverse=True))))
        if Counter(pattern.findall(target)) != {markup: len(tokens) for markup, tokens in tokens_by_markup.items()}:
            return None
        return pattern.sub(lambda match: tokens_by_markup[match[0]].popleft(), target)

    def translate_passages(self) -> None:
        pending = [segment for segment in self.segments if not (segment.rejection or self._apply_memory(segment))]
        self._translate_segments(pending)
        retried = [segment for segment in pending if segment.rejection and segment.samples]
        for segment in retried:  # the model wrote a sample as a word, for example
            segment.samples, segment.rejection = {}, None
        self._translate_segments(retried)

    def get_untranslated(self) -> list[UntranslatedSegment]:
        return [
            UntranslatedSegment(" ".join(render_parts(segment.source).split()), segment.rejection)
            for segment in self.segments
            if segment.rejection
        ]

    def resolve_language(self, declared_language: str | None) -> str | None:
        """Return the catalogue's target language, or else the model's. Raises `UserError` if they conflict."""
        if not (declared_language and self.language):
            return declared_language or self.language
        declared, expected = (re.split("[-_@.]", tag.lower())[0] for tag in (declared_language, self.language))
        if declared != expected and len(declared) <= 3:  # some catalogues have a name, such as German
            raise UserError(
                f"{self.name} has the target language {declared_language}, but the model's language is "
                f"{self.language}. Pass a --model that translates into {declared_language}, with no other --language."
            )
        return declared_language

    def _apply_memory(self, segment: Segment) -> bool:
        # A memory has only the singular and the general plural.
        if {*segment.samples.values()} <= {GENERAL_NUMBER} and (
            target := self.look_up(segment.text, CODE_PATTERN, segment.codes)
        ):
            with suppress(RejectedTranslation):
                segment.set_translation(target)
        return segment.translation is not None

    def _translate_segments(self, segments: list[Segment]) -> None:
        inputs = sorted({segment.model_input for segment in segments}, key=lambda text: (len(text), text))
        hypotheses: dict[str, Hypothesis] = {}
        character_count = sum(map(len, inputs))
        is_hidden = not (self.show_progress and console.is_terminal and character_count >= MIN_PROGRESS_CHARACTERS)
        with Progress(console=console, transient=True, redirect_stdout=False, disable=is_hidden) as progress:
            task = progress.add_task("Translating", total=character_count)
            for batch in batched(inputs, BATCH_SIZE, strict=False):
                hypotheses |= {text: ranked[0] for text, ranked in zip(batch, self.search(batch), strict=True)}
                progress.update(task, advance=sum(map(len, batch)), refresh=True)
        for segment in segments:
            hypothesis = hypotheses[segment.model_input]
            try:
                if hypothesis.truncated:
                    raise RejectedTranslation("the translation reached the length limit")
                segment.set_model_output(hypothesis.text)
            except RejectedTranslation as error:
                segment.rejection = str(error)
