"""What Keras's losses and metrics need besides the logits: the decoder output, and the padding mask."""

import threading
import weakref
from typing import Any

import keras
from keras import ops

from gnmt_tf.layers.projection import Tensor
from gnmt_tf.model.metrics import broadcast_sample_weight
from gnmt_tf.text.special_tokens import PAD


class LastCall(threading.local):
    """Passes the decoder output from `call` to `compute_loss`, to which Keras passes only the logits."""

    _entry: tuple[weakref.ref[Tensor], Tensor, bool] | None = None

    def record(self, logits: Tensor, decoder_output: Tensor, training: bool) -> None:
        self._entry = weakref.ref(logits), decoder_output, training

    def pop_call(self, logits: Tensor) -> tuple[Tensor, bool] | None:
        """Return the decoder output and the `training` of the last call, or None if it did not return `logits`."""
        entry, self._entry = self._entry, None
        return entry[1:] if entry and logits is not None and entry[0]() is logits else None


class _AttachMask(keras.layers.Layer):
    """Attaches `mask` to `logits` as their Keras mask, which Keras's losses and metrics apply."""

    def __init__(self) -> None:
        super().__init__(dtype="float32", name="padding_mask")
        self.supports_masking = True

    def call(self, logits: Tensor, mask: Tensor = None) -> Tensor:
        return ops.reshape(logits, ops.shape(logits))  # a new tensor, so that the caller's keeps no mask


def mask_padding(inputs: Any, labels: Tensor, logits: Tensor, sample_weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `logits` masked where `labels` are PAD, and `sample_weight` in the mask's shape, as Keras requires.

    If `labels` are distributions, the mask comes from the target ids in `inputs`.
    """
    ids = labels if labels is not None and len(labels.shape) == 2 else inputs[1]
    weights = None if sample_weight is None else broadcast_sample_weight(sample_weight, ids)
    return _AttachMask()(logits, mask=ops.not_equal(ids, PAD)), weights
