"""Sentence-level GLEU in TensorFlow operators that XLA can compile."""

import tensorflow as tf

from gnmt_tf.metrics import MAX_NGRAM_ORDER


def compute_sentence_gleu(
    samples: tf.Tensor, lengths: tf.Tensor, reference: tf.Tensor, reference_lengths: tf.Tensor
) -> tf.Tensor:
    """Return the GLEU [b, k], from 0 to 1, of `samples` [b, k, t] with `lengths` [b, k] against `reference` [b, r]."""
    reference, reference_lengths = tf.expand_dims(reference, 1), tf.expand_dims(reference_lengths, 1)
    positions = tf.range(tf.shape(samples)[2])
    in_reference = _match_ngrams(samples, lengths, reference, reference_lengths)
    in_sample = _match_ngrams(samples, lengths, samples, lengths)
    is_earlier = positions < tf.expand_dims(positions, 1)
    # Counts are clipped: the third occurrence of an n-gram is a match only if the reference has it three times.
    is_match = _count_true(in_sample & is_earlier, axis=4) < _count_true(in_reference, axis=4)
    # Dividing by the larger number of n-grams gives the smaller of precision and recall.
    max_lengths = tf.expand_dims(tf.maximum(lengths, reference_lengths), 2)
    ngram_counts = tf.reduce_sum(tf.maximum(max_lengths - tf.range(MAX_NGRAM_ORDER), 0), axis=2)
    return tf.math.divide_no_nan(_count_true(is_match, axis=[0, 3]), tf.cast(ngram_counts, tf.float32))


def _match_ngrams(left: tf.Tensor, left_lengths: tf.Tensor, right: tf.Tensor, right_lengths: tf.Tensor) -> tf.Tensor:
    """Return [n, b, k, i, j]: whether the n-gram at position i of `left` equals that at position j of `right`."""

    def mask_padding(ids: tf.Tensor, lengths: tf.Tensor, padding: int) -> tf.Tensor:
        return tf.where(tf.sequence_mask(lengths, tf.shape(ids)[2]), ids, padding)

    left, right = mask_padding(left, left_lengths, -1), mask_padding(right, right_lengths, -2)  # padding never matches
    equal = [tf.equal(tf.expand_dims(left, 3), tf.expand_dims(right, 2))]
    while len(equal) < MAX_NGRAM_ORDER:
        equal.append(equal[0] & tf.pad(equal[-1][:, :, 1:, 1:], [[0, 0], [0, 0], [0, 1], [0, 1]]))
    return tf.stack(equal)


def _count_true(flags: tf.Tensor, axis: int | list[int]) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.float32), axis)
