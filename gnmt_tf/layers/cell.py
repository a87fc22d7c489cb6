"""The arithmetic of the clipped LSTM cell and its derivative, as pure functions."""

from typing import NamedTuple

from keras import ops

from gnmt_tf.layers.projection import Tensor


class Activations(NamedTuple):
    """The values of one step, with the names of equation [11]. Each is [..., units]."""

    m: Tensor  # output
    c: Tensor  # cell state
    i: Tensor  # input gate
    f: Tensor  # forget gate
    o: Tensor  # output gate
    g: Tensor  # candidate state


def clip(values: Tensor, bound: Tensor) -> Tensor:
    return ops.clip(values, -bound, bound)


def apply_lstm_cell(gates: Tensor, previous_c: Tensor, delta: Tensor) -> Activations:
    """[10, 11]. `gates` [..., 4 * units] holds the pre-activations of i, f, o and g. There is no tanh on c."""
    i, f, o, g = ops.split(gates, 4, axis=-1)
    i, f, o, g = ops.sigmoid(i), ops.sigmoid(f), ops.sigmoid(o), ops.tanh(g)
    c = clip(previous_c * f + i * g, delta)
    return Activations(c * o, c, i, f, o, g)


def compute_lstm_cell_gradient(
    cell: Activations, previous_c: Tensor, delta: Tensor, d_m: Tensor, d_c: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `gates` and `previous_c`, from the gradients `d_m` and `d_c` of the outputs.

    `cell.m` is not read, so the caller need not keep it.
    """
    d_c_from_m = d_m * cell.o
    d_c = (d_c + d_c_from_m) * ops.cast(ops.abs(cell.c) < delta, d_c.dtype)
    d_previous_c = d_c * cell.f
    d_g = d_c * cell.i
    d_log_i = d_g * cell.g
    d_gates = [
        d_log_i * (1 - cell.i),
        d_previous_c * previous_c * (1 - cell.f),
        d_c_from_m * cell.c * (1 - cell.o),
        d_g - d_log_i * cell.g,
    ]
    return ops.concatenate(d_gates, axis=-1), d_previous_c
