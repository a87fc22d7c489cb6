"""Runs an ensemble along a given translation, instead of searching for one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from gnmt_tf.text.special_tokens import PAD

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT


class ForcedGraph:
    def __init__(self, models: Sequence[GNMT]) -> None:
        self._models = models

    def compute_log_probabilities(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """ids [b, s] and [b, t] -> [b, t]: the log probability of each target piece, given those before it."""
        pieces = tf.transpose(target)
        probabilities = [
            tf.gather(
                tf.nn.softmax(model.compute_logits(model.decode_sequence(model.encode(source), target))),
                pieces,
                batch_dims=2,
            )
            for model in self._models
        ]
        return tf.transpose(tf.math.log(tf.reduce_mean(probabilities, axis=0)))

    def get_function(self) -> Any:
        signature = [tf.TensorSpec([None, None], tf.int32, name) for name in ("source", "target")]
        return tf.function(self.compute_log_probabilities, input_signature=signature, autograph=False)

    def compute_attention(self, source: Sequence[int], target: Sequence[int]) -> tf.Tensor:
        """Return the attention weights of one pair: [t, s]."""
        weights = []
        for model in self._models:
            memory, state = model.encode(tf.constant([source])), model.get_initial_state(1, 1)
            for previous in PAD, *target[:-1]:
                _, attention, state = model.step(tf.constant([[previous]]), memory, state)
                weights.append(attention)
        return tf.reduce_mean(tf.reshape(weights, [len(self._models), len(target), len(source)]), axis=0)
