"""Forced decoding: the probability that a model assigns to given translations."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gnmt_tf.dependencies import check_tensorflow_process
from gnmt_tf.errors import UserError
from gnmt_tf.inference.ensemble import Ensemble, Paths
from gnmt_tf.text.special_tokens import PAD

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT
    from gnmt_tf.text.vocabulary import Vocabulary

BATCH_PIECES = 1024
MAX_PIECES = 4096


class PairScore(NamedTuple):
    log_probability: float  # natural logarithm, over the whole vocabulary, without length or coverage penalty
    pieces: int  # the target's piece count, including END


class AttentionMap(NamedTuple):
    source: list[str]  # piece names, including END
    target: list[str]
    weights: np.ndarray  # [target, source]


class Scorer:
    """Scores sentence pairs with one model, or with the mean probability of an ensemble."""

    def __init__(self, models: Sequence[GNMT], vocabulary: Vocabulary) -> None:
        from gnmt_tf.graph.search.forced_decoding import ForcedGraph

        self.vocabulary = vocabulary
        self._graph = ForcedGraph(models)
        self._compute_log_probabilities = self._graph.get_function()

    @classmethod
    def load(cls, runs: Paths, *, vocabulary: Vocabulary | str | Path | None = None) -> Self:
        """Open a run directory, a `.keras` file or a `GNMT`; or a list of those as an ensemble.

        `vocabulary` is for a `.keras` file or a `GNMT` that has none.
        """
        ensemble = Ensemble(runs, vocabulary)
        return cls(ensemble.load_models(), ensemble.vocabulary)

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[PairScore]:
        """Return the score of each `(source, target)` in `pairs`."""
        ids = self._segment_lines([line for pair in pairs for line in pair])
        return self.score_pieces(ids[0::2], ids[1::2])

    def score_pieces(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[PairScore]:
        """As `score`, from rows of ids that each end with END."""
        check_tensorflow_process()
        totals = np.zeros(len(sources))
        pair_lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
        pending = np.argsort(pair_lengths, kind="stable")[::-1]
        while len(pending):
            batch, pending = np.split(pending, [max(BATCH_PIECES // pair_lengths[pending[0]], 1)])
            source, target = (_pad_rows([side[index] for index in batch]) for side in (sources, targets))
            target_lengths = np.array([len(targets[index]) for index in batch])
            padding_mask = np.arange(target.shape[1]) < target_lengths[:, np.newaxis]
            totals[batch] = (self._compute_log_probabilities(source, target).numpy() * padding_mask).sum(axis=1)
        return list(map(PairScore, totals.tolist(), map(len, targets), strict=True))

    def attention(self, source: str, translation: str) -> AttentionMap:
        """Return the attention weights of `translation` over `source`."""
        sides = self._segment_lines([source, translation])
        source_names, target_names = ([self.vocabulary.name(piece) for piece in side] for side in sides)
        return AttentionMap(source_names, target_names, self._graph.compute_attention(*sides).numpy())

    def _segment_lines(self, lines: list[str]) -> list[list[int]]:
        check_tensorflow_process()
        ids = self.vocabulary.segment(lines).to_list()
        for line, pieces in zip(lines, ids, strict=True):
            if len(pieces) > MAX_PIECES:
                raise UserError(
                    f"The line that starts {line[:40]!r} has {len(pieces):,} pieces, and at most {MAX_PIECES:,} can be "
                    "scored. Put one sentence on a line."
                )
        return ids


def _pad_rows(rows: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array(list(zip_longest(*rows, fillvalue=PAD)), np.int32).T
