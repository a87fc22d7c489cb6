"""UTF-8 inside a graph. Bytes and code points are int32 vectors."""

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import RangeMap, expand_ranges, find_indices, gather_from_table, get_length

OMITTED = -1  # a code point that takes no bytes
REPLACEMENT_CHARACTER = 0xFFFD
_get_byte_count = RangeMap({0: 1, 0x80: 2, 0x800: 3, 0xD800: 0, 0xE000: 3, 0x10000: 4, 0x110000: 0})
_BYTE_COUNT_BY_LEAD = np.searchsorted([0, 0xC0, 0xE0, 0xF0], np.arange(256), side="right")
# Row n describes a sequence of n bytes: each byte is `prefix + code // weight % modulus`.
_WEIGHTS = np.array(
    [[64 ** (count - 1 - index) * (index < count) for index in range(4)] for count in range(5)], np.int32
)
_PREFIXES = np.array([[lead, 0x80, 0x80, 0x80] for lead in (0, 0, 0xC0, 0xE0, 0xF0)], np.int32)
_MODULI = np.array([[128, 64, 64, 64]] * 5, np.int32)


def decode_utf8(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the code points of `data`, and the index of each one's first byte. An invalid sequence becomes U+FFFD."""
    starts = find_indices(tf.not_equal(data // 64, 2))
    byte_counts = gather_from_table(_BYTE_COUNT_BY_LEAD, tf.gather(data, starts))
    windows = tf.gather(tf.pad(data, [[0, 3]]), tf.expand_dims(starts, 1) + np.arange(4, dtype=np.int32))
    codes = tf.reduce_sum((windows - tf.gather(_PREFIXES, byte_counts)) * tf.gather(_WEIGHTS, byte_counts), axis=1)
    is_complete = starts + byte_counts <= tf.concat([starts[1:], [get_length(data)]], 0)
    is_valid = is_complete & tf.equal(_get_byte_count(codes), byte_counts)
    return tf.where(is_valid, codes, REPLACEMENT_CHARACTER), starts


def encode_utf8(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the bytes of `codes`, and the index of each one's code point."""
    byte_counts = _get_byte_count(codes)
    table_indices, code_indices = expand_ranges(4 * byte_counts, byte_counts)
    prefixes, weights, moduli = (tf.gather(table.ravel(), table_indices) for table in (_PREFIXES, _WEIGHTS, _MODULI))
    return prefixes + tf.gather(codes, code_indices) // weights % moduli, code_indices
