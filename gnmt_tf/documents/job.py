"""Collects the segments of one document, and translates them in batches."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

from rich.progress import Progress

from gnmt_tf.console import console
from gnmt_tf.documents.parts import Part, render_parts
from gnmt_tf.documents.segments import Postprocessor, RejectedTranslation, Segment, split_segments
from gnmt_tf.errors import UserError
from gnmt_tf.inference.backends.base import Hypothesis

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
    segments: list[Segment] = field(default_factory=list)
    untranslated: list[UntranslatedSegment] = field(default_factory=list)

    def add_passage(self, parts: Iterable[Part], postprocess: Postprocessor) -> Passage:
        passage = Passage(list(split_segments(parts, postprocess)))
        self.segments += passage.segments
        return passage

    def translate_passages(self) -> None:
        inputs = sorted({segment.model_input for segment in self.segments}, key=lambda text: (len(text), text))
        hypotheses: dict[str, Hypothesis] = {}
        character_count = sum(map(len, inputs))
        is_hidden = not (self.show_progress and console.is_terminal and character_count >= MIN_PROGRESS_CHARACTERS)
        with Progress(console=console, transient=True, redirect_stdout=False, disable=is_hidden) as progress:
            task = progress.add_task("Translating", total=character_count)
            for batch in batched(inputs, BATCH_SIZE, strict=False):
                hypotheses |= {text: ranked[0] for text, ranked in zip(batch, self.search(batch), strict=True)}
                progress.update(task, advance=sum(map(len, batch)), refresh=True)
        for segment in self.segments:
            hypothesis = hypotheses[segment.model_input]
            try:
                if hypothesis.truncated:
                    raise RejectedTranslation("the translation reached the length limit")
                segment.set_translation(hypothesis.text)
            except RejectedTranslation as error:
                source = " ".join(render_parts(segment.source).split())
                self.untranslated.append(UntranslatedSegment(source, str(error)))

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
