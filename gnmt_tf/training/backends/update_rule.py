"""The update of the weights from gradients that are already summed over replicas, for every backend.

`keras.Optimizer.apply` would sum over replicas again, so only Keras's rule for a single variable is used.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from gnmt_tf.config import TrainingSettings
from gnmt_tf.layers.projection import Tensor

MAX_GRADIENT_NORM = 5.0
ADAM_BETA_2 = 0.98


def compute_update_scales(norm: Tensor, divisor: Tensor, learning_rate: Tensor) -> tuple[Tensor, Tensor]:
    """Return the factor that normalizes and clips the summed gradients, and the learning rate.

    `norm` is the global norm of the gradients after division by `divisor`. If it is not finite, both results are 0.
    """
    gradient_scale = MAX_GRADIENT_NORM / ops.maximum(norm, MAX_GRADIENT_NORM) / divisor
    is_finite = ops.isfinite(norm)
    return ops.where(is_finite, gradient_scale, 0.0), ops.where(is_finite, learning_rate, 0.0)


class UpdateRule:
    """AdamW or plain SGD, selected for each step."""

    def __init__(self, weights: Sequence[keras.Variable], settings: TrainingSettings) -> None:
        self._weight_decay = settings.weight_decay
        self._adam = keras.optimizers.Adam(beta_2=ADAM_BETA_2)
        if settings.optimizer != "sgd":
            self._adam.build(weights)

    @property
    def variables(self) -> list[keras.Variable]:
        return self._adam.variables

    def set_step(self, step: Tensor) -> None:
        self._adam.iterations.assign(step)

    def update_weight(self, weight: Any, gradient: Tensor, learning_rate: Tensor, *, use_sgd: bool) -> None:
        """`weight` is a Keras variable, or one replica's `tf.Variable` of it."""
        if use_sgd:
            weight.assign_sub(gradient * learning_rate)
            return
        if self._weight_decay and len(weight.shape) == 2:
            weight.assign_sub(weight * (self._weight_decay * learning_rate))
        self._adam.update_step(gradient, weight, learning_rate)
