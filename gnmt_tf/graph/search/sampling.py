"""Samples translations from a step function, in operators that XLA compiles. Shapes are as in `beam_search.py`."""

from typing import Any, NamedTuple

import tensorflow as tf

from gnmt_tf.graph.search.beam_search import StepFunction

BLOCK_SIZE = 64


class Samples(NamedTuple):
    ids: tf.Tensor  # [b, k, t]: with the end, unless the maximum length came first, and padded with zeros
    lengths: tf.Tensor  # [b, k]: counting the end. Id 0 can be sampled too, so only these identify the padding.


def sample_sequences(
    step: StepFunction,
    state: Any,
    context: Any,
    *,
    sample_count: int,
    max_lengths: tf.Tensor,
    step_count: tf.Tensor,
    end_id: int,
    seed: tf.Tensor,
) -> Samples:
    """Draw `sample_count` independent hypotheses for each sentence, starting from id 0. `seed` [2] determines them.

    `max_lengths` is [b], and none exceeds `step_count`, which is t.
    """
    shape = [tf.shape(max_lengths)[0], sample_count]
    max_lengths = tf.expand_dims(max_lengths, 1)
    uniform = tf.random.stateless_uniform([step_count, 2, *shape], seed)

    def sample_step(time: tf.Tensor, is_active: tf.Tensor, previous: tf.Tensor, state: Any, samples: Samples) -> Any:
        probabilities, _, state = step(previous, state, context)
        active_mask = tf.cast(is_active, tf.int32)
        ids = _sample_in_two_stages(probabilities, tf.gather(uniform, time)) * active_mask
        update = tf.expand_dims(ids, 2) * tf.one_hot(time, step_count, dtype=tf.int32)
        samples = Samples(samples.ids + update, samples.lengths + active_mask)
        return time + 1, is_active & tf.not_equal(ids, end_id) & (samples.lengths < max_lengths), ids, state, samples

    zeros = tf.zeros(shape, tf.int32)
    initial = (
        tf.constant(0),
        zeros < max_lengths,
        zeros,
        state,
        Samples(tf.zeros([*shape, step_count], tf.int32), zeros),
    )
    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None, *part.shape[1:]][: part.shape.rank]), initial)
    return tf.while_loop(lambda _, is_active, *__: tf.reduce_any(is_active), sample_step, initial, shapes)[-1]


def _sample_in_two_stages(probabilities: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """[b, k, v] and [2, b, k] -> [b, k]. Sample a block, then an id in it.

    A cumulative sum over all ids would take twice as long as the model's step.
    """
    sentence_count, sample_count, id_count = tf.unstack(tf.shape(probabilities))
    padded = tf.pad(probabilities, [[0, 0], [0, 0], [0, -id_count % BLOCK_SIZE]])
    blocks = tf.reshape(padded, [sentence_count, sample_count, -1, BLOCK_SIZE])
    block_ids = _sample_categorical(tf.reduce_sum(blocks, axis=3), uniform[0])
    return block_ids * BLOCK_SIZE + _sample_categorical(tf.gather(blocks, block_ids, batch_dims=2), uniform[1])


def _sample_categorical(weights: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Sample indices [b, k] from `weights` [b, k, classes] by the inverse CDF of `uniform` [b, k]."""
    sums = tf.cumsum(weights, axis=2)
    return tf.math.count_nonzero(sums <= tf.expand_dims(uniform, 2) * sums[:, :, -1:], axis=2, dtype=tf.int32)
