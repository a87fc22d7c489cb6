"""Joins pieces into one stream of bytes inside a graph."""

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import batch_gather, cast_to_int32, expand_ranges, gather_from_table, get_previous, interleave
from gnmt_tf.graph.wordpieces.tokenizer import TokenizedBatch
from gnmt_tf.text.special_tokens import SPACE
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.text.words import UNKNOWN


class GraphDetokenizer:
    """Each piece is a range in one buffer: the vocabulary's spellings, and for the copy model also the source."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        spellings = [*vocabulary.spellings, b"\0"]
        self._separator_id = len(vocabulary)
        self._starts = np.cumsum([0, *map(len, spellings)])
        self._buffer = np.frombuffer(b"".join(spellings), np.uint8)
        self._ends_with_marker = np.array([*vocabulary.ends_with_marker, False], np.int32)
        self._starts_with_space = np.array([spelling.startswith(b" ") for spelling in spellings], np.int32)
        self._copies_words = vocabulary.segmentation == "word"
        self._is_unknown = np.array([UNKNOWN.encode() in piece for piece in [*vocabulary.pieces, b""]], np.int32)

    def __call__(
        self, ids: tf.Tensor, attended: tf.Tensor, source: TokenizedBatch, origins: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the bytes of all hypotheses, each after a NUL and then one more NUL, and each byte's origin.

        `ids` and the source pieces that they `attended` to are [batch, n, pieces].
        `origins` has the shape of `source.text`.
        """
        paddings = [[0, 0], [0, 0], [1, 0]]
        ids, attended = tf.pad(ids, paddings, constant_values=self._separator_id), tf.pad(attended, paddings)
        origins = tf.reshape(batch_gather(origins, batch_gather(source.starts, attended)), [-1])
        flat_ids, buffer = tf.reshape(ids, [-1]), self._buffer
        starts = gather_from_table(self._starts, flat_ids)
        if self._ends_with_marker.any():
            is_attached = gather_from_table(self._ends_with_marker, get_previous(flat_ids))
            starts += is_attached * gather_from_table(self._starts_with_space, flat_ids)
        lengths = gather_from_table(self._starts, flat_ids + 1) - starts
        if self._copies_words:
            word_starts, word_lengths = (
                tf.reshape(part, [-1]) for part in self._find_copied_words(ids, attended, source)
            )
            buffer = tf.concat([buffer, tf.cast(tf.reshape(source.text, [-1]), tf.uint8)], 0)
            starts, lengths = interleave(starts, word_starts), interleave(lengths, word_lengths)
            origins = interleave(origins, origins)
        indices, piece_indices = expand_ranges(starts, lengths)
        data, origins = tf.cast(tf.gather(buffer, indices), tf.int32), tf.gather(origins, piece_indices)
        return tf.pad(data, [[0, 1]]), tf.pad(origins, [[0, 1]])

    def _find_copied_words(self, ids: tf.Tensor, attended: tf.Tensor, source: TokenizedBatch) -> tuple[tf.Tensor, ...]:
        """Return the start and length of the source word that replaces each unknown word."""
        word_counts = tf.reduce_sum(tf.minimum(source.ids, 1), axis=1) - 1  # END is not a word
        word_indices = tf.minimum(attended, tf.reshape(word_counts - 1, [-1, 1, 1]))
        starts, ends = batch_gather(source.starts, word_indices), batch_gather(source.starts, word_indices + 1)
        starts += cast_to_int32(tf.equal(batch_gather(source.text, starts), SPACE))
        row_count, width = tf.unstack(tf.shape(source.text))
        row_starts = tf.reshape(tf.range(row_count) * width + len(self._buffer), [-1, 1, 1])
        return row_starts + starts, (ends - starts) * gather_from_table(self._is_unknown, ids)
