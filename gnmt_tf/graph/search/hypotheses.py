"""The histories of hypotheses, and the best finished ones. Shapes are named as in `beam_search.py`.

A history is a queue of fixed size, as TFLite's loops require. Each step appends the candidate that it started from, and
the source position that it attended to most.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from gnmt_tf.graph.ops import batch_gather

EMPTY_SCORE = -1e9  # of a row of the beam or of the results that holds no hypothesis
_UNUSED = -1


class BeamSearchResult(NamedTuple):
    """The best hypothesis first."""

    ids: tf.Tensor  # [b, n, t]: without the end, and padded with zeros in front
    attended: tf.Tensor  # [b, n, t]: the source position that each step attended to most
    scores: tf.Tensor  # [b, n]: EMPTY_SCORE where the search finished fewer than n hypotheses
    truncated: tf.Tensor  # [b, n]: whether the maximum length ended it


class FinishedHypotheses(NamedTuple):
    scores: tf.Tensor  # [b, n], the best first
    history: tf.Tensor  # [b, n, 2t + 1]

    def merge(self, others: Self) -> Self:
        """Keep the best n of both. On a tie the earlier one stays, so an empty row keeps its empty history."""
        scores, indices = tf.math.top_k(tf.concat([self.scores, others.scores], 1), tf.shape(self.scores)[1])
        return type(self)(scores, batch_gather(tf.concat([self.history, others.history], 1), indices))

    def to_result(self, max_lengths: tf.Tensor) -> BeamSearchResult:
        ids, attended = self.history[:, :, 1::2], self.history[:, :, :-1:2]
        lengths = tf.reduce_sum(tf.minimum(ids, 0) - _UNUSED, axis=2)
        truncated = lengths >= tf.expand_dims(max_lengths, 1)
        return BeamSearchResult(tf.maximum(ids, 0), tf.maximum(attended, 0), self.scores, truncated)


def create_history(sentence_count: tf.Tensor, hypothesis_count: tf.Tensor, step_count: tf.Tensor) -> tf.Tensor:
    return tf.fill([sentence_count, hypothesis_count, 2 * step_count + 1], _UNUSED)


def append_to_history(history: tf.Tensor, previous_ids: tf.Tensor, attended: tf.Tensor) -> tf.Tensor:
    return tf.concat([history[:, :, 2:], tf.stack([previous_ids, attended], 2)], 2)
