"""Keras metrics on a `GNMT`'s logits."""

from typing import Any

import keras
from keras import ops

from gnmt_tf.layers.projection import Tensor, flatten_batch_dims
from gnmt_tf.text.special_tokens import PAD


def broadcast_sample_weight(sample_weight: Tensor, labels: Tensor) -> Tensor:
    """Broadcast sentence weights [batch] or piece weights [batch, length] to the shape of `labels`."""
    weights = ops.cast(sample_weight, "float32")
    if len(weights.shape) > 2:
        raise ValueError(
            f"`sample_weight` must have the shape (batch,) or (batch, length). Received: shape={tuple(weights.shape)}"
        )
    return ops.broadcast_to(ops.expand_dims(weights, 1) if len(weights.shape) == 1 else weights, ops.shape(labels))


@keras.saving.register_keras_serializable(package="gnmt_tf")
class Perplexity(keras.metrics.SparseCategoricalCrossentropy):
    """The exponential of the mean cross-entropy over all target pieces, without padding or label smoothing.

    `GNMT.compile` also accepts it as `metrics=["perplexity"]`. In `weighted_metrics` the mean is weighted by
    `sample_weight`. It compares only models that have the same vocabulary.
    """

    def __init__(self, name: str = "perplexity", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype, from_logits=True)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        weights = ops.cast(ops.not_equal(y_true, PAD), "float32")
        if sample_weight is not None:
            weights *= broadcast_sample_weight(sample_weight, y_true)
        # Keras averages each row first, so every piece becomes a row.
        super().update_state(ops.reshape(y_true, (-1,)), flatten_batch_dims(y_pred), ops.reshape(weights, (-1,)))

    def result(self) -> Tensor:
        return ops.exp(super().result())

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype}
