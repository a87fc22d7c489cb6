"""The one interface to every kind of model."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gnmt_tf.errors import UserError
from gnmt_tf.inference.backends.base import Backend, BackendHypothesis, Hypothesis
from gnmt_tf.inference.glossary import Glossary, Term, find_missing_terms
from gnmt_tf.inference.line_assembly import AlignedHypothesis, PreprocessedLine
from gnmt_tf.inference.loading import open_backend
from gnmt_tf.inference.memory import MemorySource, TranslationMemory
from gnmt_tf.limits import INPUT_BYTES, MAX_BEAM_SIZE, MAX_LINE_CHARACTERS
from gnmt_tf.text.normalization import normalize, replace_no_break_spaces

if TYPE_CHECKING:
    from gnmt_tf.inference.ensemble import Paths
    from gnmt_tf.text.vocabulary import Vocabulary

BUNDLED_MODEL = Path(__file__).parent.parent / "pretrained" / "en-de.tflite"
BUNDLED_MODEL_LANGUAGE = "de"
N_BEST_FACTORS = 1, 2, 4  # successive multiples of `n_best` to search with
_MIN_SCORE = -1e8  # a row that holds no hypothesis scores below this
GlossarySource = Glossary | Mapping[str, str] | str | Path | None


class Translator:
    """Translates lines of raw text. One instance can be shared among threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        profile = backend.description.get("familiarity", {})
        # An export without the text rules takes one normalized sentence at a time.
        self._has_text_rules = bool(profile.get("text_rules"))
        self._max_chunk_bytes = INPUT_BYTES - 1 if self._has_text_rules else profile.get("part_bytes", INPUT_BYTES - 1)

    @classmethod
    def load(
        cls,
        model: Paths | None = None,
        *,
        threads: int | None = None,
        vocabulary: Vocabulary | str | Path | None = None,
    ) -> Self:
        """Open a run directory, an export, a `.keras` file or a `GNMT`; by default the bundled English→German model.

        A list of run directories, `.keras` files or `GNMT`s is an ensemble. A `GNMT` is not copied, so translations use
        its current weights. `vocabulary`, a `Vocabulary` or its file, is for a `.keras` file or `GNMT` that has none.
        `threads` is the number of cores for a `.tflite` file; by default, all. TensorFlow keeps its own setting.
        """
        if threads is not None and threads < 1:
            raise UserError(f"threads must be at least 1, not {threads}.")
        return cls(open_backend(BUNDLED_MODEL if model is None else model, threads, vocabulary))

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam_size: int | None = None,
        glossary: GlossarySource = None,
        memory: MemorySource | None = None,
    ) -> list[str]:
        """Return the best translation of each line. Warns if any met the length limit; `search` says which.

        `glossary` forces the translation of terms. It is a mapping, or the path of a table with two columns.
        `memory` has existing translations, whose exact matches win over the model. See `TranslationMemory.load`.
        """
        best = [ranked[0] for ranked in self._search_lines(lines, beam_size, 1, glossary, memory, align=False)]
        if truncated_count := sum(hypothesis.truncated for hypothesis in best):
            warnings.warn(f"{truncated_count} of {len(best)} translations met the length limit.", stacklevel=2)
        return [hypothesis.text for hypothesis in best]

    def search(
        self,
        lines: Iterable[str],
        *,
        beam_size: int | None = None,
        n_best: int = 1,
        glossary: GlossarySource = None,
        memory: MemorySource | None = None,
    ) -> list[list[Hypothesis]]:
        """Return up to `n_best` distinct hypotheses for each line, the best first. A score sums over sentences."""
        results = self._search_lines(lines, beam_size, n_best, glossary, memory, align=False)
        return [[Hypothesis(*aligned[:3]) for aligned in ranked] for ranked in results]

    def align(
        self,
        lines: Iterable[str],
        *,
        beam_size: int | None = None,
        n_best: int = 1,
        glossary: GlossarySource = None,
        memory: MemorySource | None = None,
    ) -> list[list[AlignedHypothesis]]:
        """As `search`, and with each hypothesis, which source word each of its words attended to most."""
        return self._search_lines(lines, beam_size, n_best, glossary, memory, align=True)

    def _search_lines(
        self,
        texts: Iterable[str],
        beam_size: int | None,
        n_best: int,
        glossary: GlossarySource,
        memory: MemorySource | None,
        *,
        align: bool,
    ) -> list[list[AlignedHypothesis]]:
        if isinstance(texts, str):
            raise TypeError("`lines` must be an iterable of strings, but it is a str. Pass [line] for a single line.")
        beam_size = self._backend.beam_size if beam_size is None else beam_size
        for name, value in ("beam_size", beam_size), ("n_best", n_best):
            if not 1 <= value <= MAX_BEAM_SIZE:
                raise UserError(f"{name} is {value}. It must be from 1 to {MAX_BEAM_SIZE}.")
        glossary, lines = self._load_glossary(glossary), list[str]()
        translations, matches = TranslationMemory.load(memory or {}), []
        for line_number, text in enumerate(texts, 1):
            if len(text) > MAX_LINE_CHARACTERS:
                raise UserError(f"Line {line_number} has more than {MAX_LINE_CHARACTERS:,} characters. Split it.")
            matches.append(match := translations.look_up(text, is_single_line=True))
            lines.append("" if match else text if self._has_text_rules else replace_no_break_spaces(normalize(text)))
        results = zip(matches, self._search_with_glossary(lines, beam_size, n_best, glossary, align=align), strict=True)
        return [[AlignedHypothesis(match, 0.0, False, None)] if match else ranked for match, ranked in results]

    def _search_with_glossary(
        self, lines: list[str], beam_size: int, n_best: int, glossary: Glossary | None, *, align: bool
    ) -> list[list[AlignedHypothesis]]:
        """Translate a line again, with more terms forced, until each of its hypotheses has all terms."""
        terms = [list(glossary.find_terms(line)) if glossary else [] for line in lines]
        results: dict[int, list[AlignedHypothesis]] = {}
        forced_terms: dict[int, set[Term]] = {index: set() for index in range(len(lines))}
        while forced_terms:
            pending = [
                PreprocessedLine(lines[index], self._max_chunk_bytes, forced, splits_sentences=not self._has_text_rules)
                for index, forced in forced_terms.items()
            ]
            hypotheses = self._search_chunks({chunk for line in pending for chunk in line.chunks}, beam_size, n_best)
            for (index, forced), line in zip(list(forced_terms.items()), pending, strict=True):
                results[index], forced_count = line.assemble(hypotheses, n_best, align=align), len(forced)
                if terms[index]:
                    forced.update(*(find_missing_terms(terms[index], result.text) for result in results[index]))
                if len(forced) == forced_count:
                    del forced_terms[index]
        return list(results.values())

    def _search_chunks(self, chunks: Iterable[str], beam_size: int, n_best: int) -> dict[str, list[BackendHypothesis]]:
        """Different pieces can spell one text. A chunk with too few distinct texts is retried with a larger beam."""
        hypotheses: dict[str, list[BackendHypothesis]] = {}
        pending = sorted(chunks, key=lambda chunk: (len(chunk), chunk))
        for size in sorted({min(n_best * factor, MAX_BEAM_SIZE) for factor in N_BEST_FACTORS}):
            results = self._backend.search(pending, max(beam_size, size), size) if pending else []
            for chunk, ranked in zip(pending, batched(results, size, strict=True), strict=True):
                distinct = {row.text: row for row in reversed(ranked) if row.score > _MIN_SCORE}
                hypotheses[chunk] = sorted(distinct.values(), key=lambda row: -row.score)[:n_best] or list(ranked[:1])
            # A score of 0 means that the chunk has nothing to translate.
            pending = [chunk for chunk in pending if len(hypotheses[chunk]) < n_best and hypotheses[chunk][0].score]
        return hypotheses

    def _load_glossary(self, glossary: GlossarySource) -> Glossary | None:
        if glossary is None:
            return None
        if not self._has_text_rules:
            raise UserError("glossary requires an export of gnmt 0.4.0 or later. Export the model's run again.")
        if isinstance(glossary, Glossary):
            return glossary
        return Glossary(glossary) if isinstance(glossary, Mapping) else Glossary.load(glossary)
