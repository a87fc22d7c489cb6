"""`text.words` inside a graph: finds the words of spaced text, and marks the rare ones. Tensors are [batch, bytes]."""

import string
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import batch_gather, cast_to_int32, gather_from_table, pack_left, scatter_add_rows, shift_rows
from gnmt_tf.text.special_tokens import SPACE
from gnmt_tf.text.words import BEGIN, LAST, MIDDLE, UNKNOWN

_IS_SINGLE_BYTE_WORD = np.array([chr(byte) in string.punctuation + "\0\n" for byte in range(256)], np.int32)


class MarkedText(NamedTuple):
    text: tf.Tensor
    origins: tf.Tensor  # the index that each byte came from
    starts_word: tf.Tensor


def mark_rare_words(text: tf.Tensor, match_lengths: tf.Tensor, *, is_spelled: bool) -> MarkedText:
    """`match_lengths` is the length of the longest piece at each byte. A rare word is spelled, or else abbreviated."""
    width, is_space = tf.shape(text)[1], cast_to_int32(tf.equal(text, SPACE))
    indices = tf.zeros_like(text) + tf.range(width)
    starts_character = cast_to_int32(tf.not_equal(text // 64, 2))
    wide_mark = cast_to_int32(tf.equal(text * 256 + shift_rows(text, -1), 0xE280))
    narrow_mark = gather_from_table(_IS_SINGLE_BYTE_WORD, text)
    follows_mark = shift_rows(narrow_mark, 1) + shift_rows(wide_mark, 3)
    is_boundary = tf.minimum(is_space + narrow_mark + wide_mark + follows_mark + cast_to_int32(indices < 1), 1)
    starts_word = is_boundary * (1 - shift_rows(is_space, 1))
    word_ids = tf.cumsum(starts_word, axis=1) - 1

    def sum_over_word(values: tf.Tensor) -> tf.Tensor:
        return batch_gather(scatter_add_rows(word_ids, values, width), word_ids)

    is_whole_match = tf.equal(sum_over_word(match_lengths * starts_word), sum_over_word(tf.ones_like(text)))
    is_rare = cast_to_int32(~is_whole_match) * (1 - is_space)
    starts_letter = starts_character * (1 - is_space)
    letter_counts = tf.cumsum(starts_letter, axis=1)
    ranks = letter_counts - sum_over_word((letter_counts - starts_letter) * starts_word)  # within the word, from 1
    is_first, is_last = cast_to_int32(tf.equal(ranks, 1)), cast_to_int32(tf.equal(ranks, sum_over_word(starts_letter)))
    if is_spelled:
        markers = tf.where(is_first > 0, ord(BEGIN), tf.where(is_last > 0, ord(LAST), ord(MIDDLE)))
        keep_mask = tf.ones_like(text)
    else:
        markers = ord(UNKNOWN) * is_first
        keep_mask = tf.maximum(1 - is_rare, tf.maximum(is_first, is_last))

    markers *= starts_letter * is_rare
    has_marker = tf.minimum(markers, 1)
    keep_mask = _interleave_columns(has_marker, keep_mask)
    return MarkedText(
        text=pack_left(_interleave_columns(markers, text), keep_mask),
        origins=pack_left(_interleave_columns(indices, indices), keep_mask),
        starts_word=pack_left(_interleave_columns(starts_word, starts_word * (1 - has_marker)), keep_mask),
    )


def _interleave_columns(even: tf.Tensor, odd: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.stack([even, odd], 2), [tf.shape(even)[0], -1])
