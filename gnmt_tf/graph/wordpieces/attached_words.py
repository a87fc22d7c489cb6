"""`text.attached_words` inside a graph. Tensors are [batch, bytes]."""

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import RangeMap, cast_to_int32, gather_from_table, scatter_add_rows, shift_rows
from gnmt_tf.text.attached_words import APOSTROPHES, LETTER_RANGES, OPENING_MARKS
from gnmt_tf.text.special_tokens import SPACE
from gnmt_tf.text.words import BEGIN

_OTHER, _APOSTROPHE, _SPACE, _OPENING_MARK = range(4)
# By the character's UTF-8 bytes, as one integer.
_get_kinds = RangeMap.from_items(
    {
        int.from_bytes(character.encode()): kind
        for characters, kind in [(APOSTROPHES, _APOSTROPHE), (" ", _SPACE), (OPENING_MARKS, _OPENING_MARK)]
        for character in characters
    }
)
_STARTS_LETTER = np.array(
    [any(first.encode()[0] <= byte <= last.encode()[0] for first, last in LETTER_RANGES) for byte in range(256)], int
)


def mark_attached_words(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the text with BEGIN and a space before each attached word, and the index that each byte came from."""
    is_continuation = cast_to_int32(tf.equal(text // 64, 2))
    two_bytes = text + 2**8 * is_continuation * shift_rows(text, 1)
    kinds = _get_kinds(text + 2**8 * is_continuation * shift_rows(two_bytes, 1))  # at a character's last byte
    previous_kinds = tf.where(is_continuation > 0, shift_rows(kinds, 3), shift_rows(kinds, 1))  # ’ has three bytes
    is_opening = tf.equal(kinds, _OPENING_MARK) | (tf.equal(kinds, _APOSTROPHE) & (previous_kinds >= _SPACE))
    has_marker = cast_to_int32(is_opening) * gather_from_table(_STARTS_LETTER, shift_rows(text, -1))

    indices = tf.zeros_like(text) + tf.range(tf.shape(text)[1])
    marked_indices = indices + 2 * tf.cumsum(has_marker, axis=1, exclusive=True)
    destinations = tf.concat([marked_indices + offset * has_marker for offset in range(3)], 1)
    width = tf.reduce_max(marked_indices) + 1
    marked_text = scatter_add_rows(
        destinations, tf.concat([text, ord(BEGIN) * has_marker, SPACE * has_marker], 1), width
    )
    word_indices = (indices + 1) * has_marker
    return marked_text, scatter_add_rows(destinations, tf.concat([indices, word_indices, word_indices], 1), width)
