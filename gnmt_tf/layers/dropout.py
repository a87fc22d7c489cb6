"""Dropout with few random draws. On a CPU, one draw for each element takes 5% of a training step."""

from typing import Any

import keras
from keras import ops

from gnmt_tf.layers.projection import Shape, Tensor

MASK_COUNT = 256
# TensorFlow computes on int32 tensors in host memory, so it would copy them from the GPU. JAX has no int64 by default.
INDEX_DTYPE = "int64" if keras.backend.backend() == "tensorflow" else "int32"


class MaskPoolDropout(keras.layers.Layer):
    """Draws `MASK_COUNT` dropout masks on each call, and applies a randomly selected one at each position."""

    def __init__(self, rate: float, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        if not 0 <= rate < 1:
            raise ValueError(f"`dropout` must be at least 0 and less than 1. Received: dropout={rate!r}")
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.supports_masking = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return inputs
        ones = ops.ones((MASK_COUNT, inputs.shape[-1]), inputs.dtype)
        masks = keras.random.dropout(ones, self.rate, seed=self.seed_generator)
        indices = keras.random.randint(ops.shape(inputs)[:-1], 0, MASK_COUNT, INDEX_DTYPE, self.seed_generator)
        return inputs * ops.take(masks, indices, axis=0)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
