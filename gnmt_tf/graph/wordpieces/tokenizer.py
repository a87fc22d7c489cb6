"""Segments bytes into pieces inside a graph."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    batch_gather,
    cast_to_int32,
    gather_from_table,
    pack_left,
    run_loop,
    shift_rows,
    trace_pointer_chain,
)
from gnmt_tf.graph.wordpieces.attached_words import mark_attached_words
from gnmt_tf.graph.wordpieces.rare_words import mark_rare_words
from gnmt_tf.text.trie import ROOT_BASE, build_trie
from gnmt_tf.text.vocabulary import Vocabulary


class TokenizedBatch(NamedTuple):
    ids: tf.Tensor  # [batch, pieces], each row closed by END and padded
    starts: tf.Tensor  # [batch, at least pieces]: where each piece starts in `text`
    text: tf.Tensor  # [batch, bytes]


class GraphTokenizer:
    """Gives the same ids as `Vocabulary.encode`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._trie = build_trie(vocabulary.pieces)
        self._piece_lengths = np.array([len(piece) for piece in vocabulary.pieces], np.int32)

    def __call__(self, text: tf.Tensor) -> TokenizedBatch:
        """`text` is int32 [batch, bytes]: a space before each word, END after the last, then at least one PAD."""
        vocabulary = self._vocabulary
        if vocabulary.has_whole_words:
            match_lengths = gather_from_table(self._piece_lengths, self._match_longest_pieces(text))
            marked_text, origins, starts_word = mark_rare_words(
                text, match_lengths, is_spelled=vocabulary.segmentation == "mixed"
            )
        else:
            marked_text, origins = mark_attached_words(text) if vocabulary.marks_attached_words else (text, None)
        longest_ids = self._match_longest_pieces(marked_text)
        if vocabulary.segmentation == "word":
            ids, starts = pack_left(longest_ids, starts_word), pack_left(origins, starts_word)
        else:
            ids, starts = self._chain_pieces(longest_ids)
            starts = starts if origins is None else batch_gather(origins, starts)
        return TokenizedBatch(ids[:, : tf.reduce_max(tf.reduce_sum(tf.minimum(ids, 1), axis=1))], starts, text)

    def _chain_pieces(self, longest_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the pieces that follow one another from the first byte on, and their starts."""
        width = tf.shape(longest_ids)[1]
        successors = tf.minimum(tf.range(width) + gather_from_table(self._piece_lengths, longest_ids), width - 1)
        starts = trace_pointer_chain(successors)
        return batch_gather(longest_ids, starts), starts

    def _match_longest_pieces(self, text: tf.Tensor) -> tf.Tensor:
        """Return the longest piece that starts at each byte, by walking the trie from all bytes at once."""

        def descend(next_bytes: tf.Tensor, bases: tf.Tensor, nodes: tf.Tensor) -> tuple[tf.Tensor, ...]:
            children = bases + next_bytes
            has_child = tf.equal(gather_from_table(self._trie.labels, children), next_bytes)
            bases = gather_from_table(self._trie.bases, children) * cast_to_int32(has_child)
            return shift_rows(next_bytes, -1), bases, tf.where(has_child, children, nodes)

        zeros = tf.zeros_like(text)
        *_, nodes = run_loop(lambda _, bases, __: tf.reduce_max(bases) > 0, descend, (text, zeros + ROOT_BASE, zeros))
        return gather_from_table(self._trie.piece_ids, nodes)
