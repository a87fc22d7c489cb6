"""The arguments and the device of each layer, derived from the model's settings."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import keras

from gnmt_tf.config import ModelSettings
from gnmt_tf.layers.lstm import INFERENCE_DELTA


@dataclass(frozen=True)
class LayerOptions:
    settings: ModelSettings
    product_dtype: str  # `settings.product_dtype`, with "auto" resolved
    devices: Sequence[str] = ()  # for model parallelism

    def get_projection_arguments(self) -> dict[str, Any]:
        """Return the arguments of every layer with a kernel. Mixed precision affects only `product_dtype`."""
        limit = self.settings.init_range
        return {
            "kernel_initializer": keras.initializers.RandomUniform(-limit, limit) if limit else None,
            "product_dtype": self.product_dtype,
            "dtype": "float32",
        }

    def get_lstm_arguments(self, depth: int) -> dict[str, Any]:
        """Return the arguments of the LSTM at `depth`, which is 1 at the bottom of a stack."""
        residuals_from = self.settings.residuals_from
        return self.get_projection_arguments() | {
            "delta": INFERENCE_DELTA,
            "residual": residuals_from is not None and depth >= residuals_from,
            "dropout": self.settings.dropout,
            "time_major": True,
        }

    def use_device(self, layer_index: int) -> AbstractContextManager[Any]:
        """Return the device scope of a stack's layer. The layers are assigned to `devices` round-robin."""
        return keras.device(self.devices[layer_index % len(self.devices)]) if self.devices else nullcontext()
