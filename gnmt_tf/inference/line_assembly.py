"""Splitting a line into the chunks that a backend translates, and joining their hypotheses."""

import heapq
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from gnmt_tf.inference.alignment import align_words, find_character_origins
from gnmt_tf.inference.backends.base import BackendHypothesis
from gnmt_tf.inference.glossary import Term, force_terms
from gnmt_tf.inference.input_splitting import split_input

_UNENCODABLE = re.compile("[\0\ud800-\udfff]")  # NUL pads a model's input


class AlignedHypothesis(NamedTuple):
    """A hypothesis with its word alignment."""

    text: str
    score: float
    truncated: bool
    alignment: list[tuple[int, int]] | None  # (source word, target word), from 0; None if the model gives none


class PreprocessedLine:
    def __init__(self, line: str, max_bytes: int, terms: Collection[Term], *, splits_sentences: bool) -> None:
        self._line = _UNENCODABLE.sub(lambda match: " " if match[0] == "\0" else "\ufffd", line)
        self._origins: Sequence[int]
        self._text, self._origins = force_terms(self._line, terms) if terms else (self._line, range(len(line)))
        self._ranges = list(split_input(self._text, max_bytes, at_every_sentence=splits_sentences))
        self.chunks = [self._text[start:end] for start, end in self._ranges]

    def assemble(
        self, hypotheses: Mapping[str, Sequence[BackendHypothesis]], n_best: int, *, align: bool
    ) -> list[AlignedHypothesis]:
        """Return the best translations of the line, from the ranked `hypotheses` of each chunk."""
        ranked = [hypotheses[chunk] for chunk in self.chunks]
        if self.chunks == [self._text] and not align:
            return [AlignedHypothesis(*hypothesis[:3], None) for hypothesis in ranked[0]]
        return [self._join(combination, align) for combination in _find_best_combinations(ranked, n_best)]

    def _join(self, combination: Sequence[BackendHypothesis], align: bool) -> AlignedHypothesis:
        align = align and all(hypothesis.attended is not None for hypothesis in combination)
        parts, origins, position = list[str](), list[int](), 0
        for (start, end), chunk, hypothesis in zip(self._ranges, self.chunks, combination, strict=True):
            # A source without spaces gives no gap, although its translation may require a space.
            needs_space = position == start > 0 and re.fullmatch(r"[.!?,;:]\w", parts[-1][-1:] + hypothesis.text[:1])
            gap = " " if needs_space else self._text[position:start]
            parts += [gap, hypothesis.text]
            if align and hypothesis.attended is not None:
                indices = [0] * len(gap) + find_character_origins(chunk, hypothesis.text, hypothesis.attended)
                origins += [self._origins[start + index] for index in indices]
            position = end
        text = "".join([*parts, self._text[position:]])
        return AlignedHypothesis(
            text=text,
            score=sum((hypothesis.score for hypothesis in combination), 0.0),
            truncated=any(hypothesis.truncated for hypothesis in combination),
            alignment=align_words(self._line, text, origins) if align else None,
        )


def _find_best_combinations(
    ranked: Sequence[Sequence[BackendHypothesis]], n_best: int
) -> Iterator[list[BackendHypothesis]]:
    """Yield the `n_best` combinations of a hypothesis from each chunk, by descending sum of scores."""
    # Only the n_best - 1 chunks with the smallest gap between their two best scores can vary.
    candidates = (index for index, chunk in enumerate(ranked) if len(chunk) > 1)
    varied = heapq.nsmallest(n_best - 1, candidates, key=lambda index: ranked[index][0].score - ranked[index][1].score)
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for index in varied:
        extended = (
            (cost - hypothesis.score, (*ranks, rank))
            for cost, ranks in best
            for rank, hypothesis in enumerate(ranked[index])
        )
        best = heapq.nsmallest(n_best, extended)
    for _, ranks in best:
        rank_by_chunk = dict(zip(varied, ranks, strict=True))
        yield [chunk[rank_by_chunk.get(index, 0)] for index, chunk in enumerate(ranked)]
