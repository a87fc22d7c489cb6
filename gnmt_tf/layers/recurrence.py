"""The LSTM's loop over time, with a custom gradient.

Automatic differentiation computes one small kernel gradient at every step and sums them. Here the backward loop only
propagates the gradients of the gates, and one large matmul over all steps gives the kernel's gradient.
"""

from collections.abc import Callable

from keras import ops

from gnmt_tf.layers.cell import Activations, apply_lstm_cell, compute_lstm_cell_gradient
from gnmt_tf.layers.projection import Tensor, flatten_batch_dims, matmul_in_dtype, read_variable
from gnmt_tf.layers.time_loop import Tensors, scan_time_axis


def scan_lstm(gates: Tensor, kernel: Tensor, delta: Tensor, dtype: str) -> Tensor:
    """Run the cell from a zero state, and return its outputs [time, batch, units].

    `gates` [time, batch, 4 * units] is the projected input, `kernel` [4 * units, units] the recurrent kernel, and
    `dtype` the matmul dtype. `delta` gets no gradient.
    """

    @ops.custom_gradient
    def run_loop(gates: Tensor, kernel: Tensor, delta: Tensor) -> tuple[Tensor, Callable[..., Tensors]]:
        weights = ops.cast(kernel, dtype)
        transposed_weights = ops.transpose(weights)
        zeros = ops.zeros_like(gates[0, :, : kernel.shape[1]])

        def step_forward(carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (m, c), (step_gates,) = carry, inputs
            cell = apply_lstm_cell(step_gates + matmul_in_dtype(m, transposed_weights, dtype), c, delta)
            return (cell.m, cell.c), tuple(cell)

        cells = Activations(*scan_time_axis(step_forward, (zeros, zeros), (gates,), output_like=(zeros,) * 6))

        def step_backward(carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (d_gates, d_c), (d_output, previous_c, *activations) = carry, inputs
            d_m = d_output + matmul_in_dtype(d_gates, weights, dtype)
            d_gates, d_c = compute_lstm_cell_gradient(Activations(None, *activations), previous_c, delta, d_m, d_c)
            d_gates = ops.cast(d_gates, dtype)
            return (d_gates, d_c), (d_gates,)

        def compute_gradient(d_outputs: Tensor) -> Tensors:
            zero_gates = ops.cast(ops.zeros_like(gates[0]), dtype)
            inputs = d_outputs, shift_time_axis(cells.c), *cells[1:]
            (d_gates,) = scan_time_axis(step_backward, (zero_gates, zeros), inputs, (zero_gates,), reverse=True)
            previous_m = flatten_batch_dims(shift_time_axis(cells.m))
            d_kernel = matmul_in_dtype(ops.transpose(flatten_batch_dims(d_gates)), previous_m, dtype)
            return ops.cast(d_gates, gates.dtype), ops.cast(d_kernel, kernel.dtype), ops.zeros_like(delta)

        return cells.m, compute_gradient

    return run_loop(gates, read_variable(kernel), ops.convert_to_tensor(delta, gates.dtype))


def shift_time_axis(sequence: Tensor) -> Tensor:
    """Shift `sequence` [time, ...] one step later in time, with zeros at step 0."""
    return ops.concatenate([ops.zeros_like(sequence[:1]), sequence[:-1]], axis=0)
