"""The output vocabulary of a search: every piece, or a shortlist for each sentence that is built inside the graph."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import gather_from_table
from gnmt_tf.graph.search.top_k import GROUP_SIZE
from gnmt_tf.layers.attention import MASK_LOGIT
from gnmt_tf.layers.cell import clip
from gnmt_tf.model.losses import LOGIT_BOUND
from gnmt_tf.quantization import get_max_level
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.special_tokens import END, PAD

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT

MIN_INPUT_SCALE = 1e-12

# The result of `gather_weights`, and the decoder output [b, k, width] -> probabilities [b, k, v]
Softmax = Callable[[Any, tf.Tensor], tf.Tensor]


class FullVocabulary:
    """Each candidate is the piece of the same id. Padding fills the last group."""

    end_id = END

    def __init__(self, size: int) -> None:
        self._size, self._padding = size, -size % GROUP_SIZE

    def select_pieces(self, source: tf.Tensor) -> tf.Tensor:
        """Return the piece that each candidate stands for, [b, v] and padded with PAD."""
        # The size looks dynamic, or an export would store the whole range.
        ids = tf.pad(tf.range(tf.minimum(tf.shape(source)[0], 1) * self._size), [[0, self._padding]])
        return tf.tile(tf.expand_dims(ids, 0), [tf.shape(source)[0], 1])

    def gather_weights(self, model: GNMT, piece_ids: tf.Tensor) -> tuple[()]:
        return ()

    def create_softmax(self, model: GNMT) -> Softmax:
        def compute_probabilities(weights: object, decoder_output: tf.Tensor) -> tf.Tensor:
            probabilities = tf.nn.softmax(model.compute_logits(decoder_output))
            return tf.pad(probabilities, [[0, 0], [0, 0], [0, self._padding]]) if self._padding else probabilities

        return compute_probabilities


class _SentenceWeights(NamedTuple):
    kernel: tf.Tensor  # [b, pieces, width]
    scales: list[tf.Tensor]  # one of [b, 1, pieces] if `kernel` is int8, and none otherwise
    bias: tf.Tensor  # [b, 1, pieces]


class Shortlist:
    """The pieces that are common to all sentences, then each sentence's own pieces and their likely translations.

    A common piece is 4 to 20 times cheaper than another, since its weights are packed for the matmul, once.
    """

    end_id = 1  # a lexicon's common pieces start with PAD and END

    def __init__(self, lexicon: Lexicon) -> None:
        self._common_ids, self._candidate_ids = lexicon.common_ids, lexicon.candidate_ids

    def select_pieces(self, source: tf.Tensor) -> tf.Tensor:
        """Return the piece that each candidate stands for, [b, v] and padded with PAD."""
        sentence_count, common_count = tf.shape(source)[0], len(self._common_ids)
        ids = tf.reshape(gather_from_table(self._candidate_ids, source), [sentence_count, -1])
        ids = tf.pad(ids, [[0, 0], [0, GROUP_SIZE + 1]])
        ids = tf.math.top_k(ids, tf.shape(ids)[1]).values  # sorted, so that duplicates are adjacent and PAD is last
        is_unique = tf.minimum(ids[:, :-1] - ids[:, 1:], 1)
        unique_count = tf.reduce_max(tf.reduce_sum(is_unique, axis=1))
        padded_count = (unique_count + (common_count + GROUP_SIZE)) // GROUP_SIZE * GROUP_SIZE - common_count
        unique_ids = tf.math.top_k(ids[:, :-1] * is_unique, padded_count).values
        return tf.concat([tf.tile(self._common_ids[np.newaxis], [sentence_count, 1]), unique_ids], 1)

    def gather_weights(self, model: GNMT, piece_ids: tf.Tensor) -> _SentenceWeights:
        ids = piece_ids[:, len(self._common_ids) :]
        bias = tf.where(tf.equal(ids, PAD), MASK_LOGIT, tf.gather(model.output_projection.bias, ids))
        kernel, *scales = model.output_projection.gather_stored_rows(ids)
        return _SentenceWeights(kernel, [tf.transpose(part, [0, 2, 1]) for part in scales], tf.expand_dims(bias, 1))

    def create_softmax(self, model: GNMT) -> Softmax:
        """Call this outside the search's loop, so that TensorFlow gathers the common pieces' weights only once."""
        compute_common_logits = model.output_projection.restrict_outputs(self._common_ids)

        def compute_probabilities(weights: _SentenceWeights, decoder_output: tf.Tensor) -> tf.Tensor:
            logits = [compute_common_logits(decoder_output), _multiply_rows(decoder_output, weights) + weights.bias]
            return tf.nn.softmax(clip(tf.concat(logits, 2), LOGIT_BOUND))

        return compute_probabilities


def _multiply_rows(inputs: tf.Tensor, weights: _SentenceWeights) -> tf.Tensor:
    """[b, k, width] -> [b, k, pieces]. TFLite packs a float operand again at each step, and reads int8 in place."""
    if not weights.scales:
        return tf.matmul(inputs, weights.kernel, transpose_b=True)
    input_scales = tf.reduce_max(tf.abs(inputs), axis=2, keepdims=True) / get_max_level("int8") + MIN_INPUT_SCALE
    quantized = tf.cast(tf.round(inputs / input_scales), tf.int8)
    sums = tf.raw_ops.BatchMatMulV3(x=quantized, y=weights.kernel, Tout=tf.int32, adj_y=True)
    return tf.cast(sums, tf.float32) * input_scales * weights.scales[0]
