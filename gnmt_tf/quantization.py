"""The row-wise quantization grid, shared by exports and by quantization-aware training."""

from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

Precision = Literal["int8", "int4", "int16x8", "float32"]
WEIGHT_BITS: dict[Precision, int] = {"int8": 8, "int4": 4, "int16x8": 8, "float32": 32}


class QuantizedMatrix(NamedTuple):
    values: np.ndarray  # [outputs, inputs]
    scales: np.ndarray | None  # [outputs], or None if the values are float


def get_max_level(precision: Precision) -> int:
    """Return the largest integer on the grid, which is symmetric about 0."""
    return 2 ** (WEIGHT_BITS[precision] - 1) - 1


def compute_row_scales(kernel: Any, precision: Precision, ops: ModuleType = np) -> Any:
    """[12]: return the grid spacing of each row, which maps its largest magnitude to the largest level.

    `ops` is `numpy` if `kernel` is an array, and `keras.ops` if it is a tensor.
    """
    return ops.maximum(ops.max(ops.abs(kernel), axis=1), 1e-12) / get_max_level(precision)


def quantize_matrix(kernel: np.ndarray, precision: Precision) -> QuantizedMatrix:
    """Round each row of `kernel` to its grid. The values have dtype int8 even if `precision` is "int4"."""
    if precision == "float32":
        return QuantizedMatrix(kernel, None)
    scales = compute_row_scales(kernel, precision)
    return QuantizedMatrix(np.rint(kernel / scales[:, np.newaxis]).astype(np.int8), scales)


def pack_nibbles(values: np.ndarray) -> np.ndarray:
    """Pack two 4-bit values into each byte, low nibble first. `values` must have an even number of columns."""
    return (values[:, 0::2] & 0xF) | (values[:, 1::2] << 4)


def unpack_nibbles(packed: np.ndarray) -> np.ndarray:
    """Invert `pack_nibbles`. `packed` has dtype int8, so the right shifts extend the sign."""
    return np.stack([packed << 4 >> 4, packed >> 4], axis=2).reshape(len(packed), -1)
