"""Selects the best few of many candidates, without a top-k over all of them, which would take a sixth of a search."""

from typing import NamedTuple

import tensorflow as tf

from gnmt_tf.graph.ops import batch_gather

GROUP_SIZE = 32


class TopKCandidates(NamedTuple):
    """Each is [b, k]."""

    values: tf.Tensor
    parents: tf.Tensor
    ids: tf.Tensor
    row_maxima: tf.Tensor  # of the probabilities


def select_top_k(probabilities: tf.Tensor, weights: tf.Tensor) -> TopKCandidates:
    """Select the k largest of `probabilities` [b, k, v] times their row's weight [b, k]. GROUP_SIZE divides v.

    They lie in the k groups with the largest maxima, and a maximum is found with vector instructions.
    """
    sentence_count, beam_size, candidate_count = (tf.shape(probabilities)[axis] for axis in range(3))
    groups = tf.reshape(probabilities, [-1, GROUP_SIZE])
    maxima = tf.reshape(tf.reduce_max(groups, axis=1), [sentence_count, beam_size, -1])
    groups_per_row = tf.shape(maxima)[2]
    weighted_maxima = tf.reshape(maxima * tf.expand_dims(weights, 2), [sentence_count, -1])
    best_groups = tf.math.top_k(weighted_maxima, beam_size).indices
    first_groups = tf.expand_dims(tf.range(sentence_count) * (beam_size * groups_per_row), 1)
    members = tf.gather(groups, best_groups + first_groups)
    members *= tf.expand_dims(batch_gather(weights, best_groups // groups_per_row), 2)
    values, best = tf.math.top_k(tf.reshape(members, [sentence_count, -1]), beam_size)
    indices = batch_gather(best_groups, best // GROUP_SIZE) * GROUP_SIZE + best % GROUP_SIZE
    return TopKCandidates(values, indices // candidate_count, indices % candidate_count, tf.reduce_max(maxima, axis=2))
