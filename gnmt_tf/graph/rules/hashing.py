"""Hashes of character sequences inside a graph. No intermediate value exceeds int32 for up to 1,024 characters."""

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import sum_segments

HASH_LIMIT = 2_097_143  # the largest prime below 2**21
_VALUE_MODULI = np.array([2039, 2029], np.int32)
_MULTIPLIERS = np.random.default_rng(0).integers(2**16, 2**20, (61, 2)).astype(np.int32)


def hash_sequences(values: tf.Tensor, positions: tf.Tensor, ids: tf.Tensor, sequence_count: tf.Tensor) -> tf.Tensor:
    """Return two hashes [sequence_count, 2] of the `values` that share an id. A value of 0 contributes nothing."""
    multipliers = tf.gather(_MULTIPLIERS, positions % len(_MULTIPLIERS))
    terms = tf.expand_dims(values, 1) % _VALUE_MODULI * multipliers % HASH_LIMIT
    return sum_segments(terms, ids, sequence_count) % HASH_LIMIT
