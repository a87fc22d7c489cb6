"""The clipped LSTM, as a cell for `keras.layers.RNN` and as a whole-sequence layer."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from gnmt_tf.layers.cell import apply_lstm_cell, clip
from gnmt_tf.layers.dropout import MaskPoolDropout
from gnmt_tf.layers.projection import Projection, ProjectionOwner, Shape, Tensor, flatten_batch_dims, get_state_dtype
from gnmt_tf.layers.recurrence import scan_lstm
from gnmt_tf.layers.time_loop import Tensors, scan_into_queue

INFERENCE_DELTA = 1.0


class LSTMState(NamedTuple):
    m: Tensor  # output
    c: Tensor  # cell state


class _BaseLSTM(ProjectionOwner):
    """The arguments, weights and state update that the cell and the sequence layer have in common."""

    def __init__(
        self, units: int, delta: float, kernel_initializer: Any, product_dtype: str | None, **kwargs: Any
    ) -> None:
        super().__init__(units, kernel_initializer, product_dtype, **kwargs)
        if not delta > 0:
            raise ValueError(f"`delta` must be positive. Received: delta={delta!r}")
        self.delta = float(delta)

    def _create_projections(self) -> None:
        self.input_gates = self._create_projection(4 * self.units, "input_gates", _initialize_gate_bias)
        self.recurrent_gates = self._create_projection(4 * self.units, "recurrent_gates")

    def build(self, input_shape: Shape) -> None:
        self.input_gates.build(input_shape)
        self.recurrent_gates.build((*input_shape[:-1], self.units))

    def get_projections(self) -> list[Projection]:
        return [self.input_gates, self.recurrent_gates]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"delta": self.delta}

    def _update_state(self, gates: Tensor, state: LSTMState, delta: Tensor, training: bool = False) -> LSTMState:
        cell = apply_lstm_cell(gates + self.recurrent_gates(state.m, training=training), state.c, delta)
        return LSTMState(cell.m, cell.c)


@keras.saving.register_keras_serializable(package="gnmt_tf")
class ClippedLSTMCell(_BaseLSTM):
    """One step of GNMT's LSTM [10, 11], for `keras.layers.RNN`.

    The cell state is clipped to ±`delta` and has no tanh, so that it can be stored as a fixed-point integer:

        c = clip(c_previous · f + i · g, -delta, delta)
        m = c · o

    The forget gate's bias starts at 1. `ClippedLSTM` has the same weights and trains faster. Use the cell for what
    `keras.layers.RNN` adds: `Bidirectional`, `initial_state`, `return_state` and `stateful`. That layer applies a mask,
    but propagates it to the next layer only if you set its `supports_masking` to True.

    Args:
        units: The size of the output and of the cell state.
        delta: The bound on the cell state.
        kernel_initializer: The initializer of the input and recurrent kernels. None is LeCun uniform.
        product_dtype: The dtype of the matmuls in training. None is the dtype policy's compute dtype.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: `(batch, features)`.
        states: The previous `[m, c]`, each `(batch, units)`.
        training: Whether to use `product_dtype`.

    Returns:
        The output `m`, `(batch, units)`, and the next states `[m, c]`.

    Example:

    >>> rnn = keras.layers.RNN(ClippedLSTMCell(4), return_sequences=True)
    >>> tuple(keras.layers.Bidirectional(rnn)(keras.ops.ones((2, 5, 3))).shape)
    (2, 5, 8)
    """

    def __init__(
        self,
        units: int,
        *,
        delta: float = INFERENCE_DELTA,
        kernel_initializer: Any = None,
        product_dtype: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, delta, kernel_initializer, product_dtype, **kwargs)
        self._create_projections()
        self.state_size = [units, units]
        self.output_size = units

    def call(self, inputs: Tensor, states: list[Tensor], training: bool = False) -> tuple[Tensor, list[Tensor]]:
        state = LSTMState(*(ops.cast(part, get_state_dtype(self.compute_dtype)) for part in states))
        state = self._update_state(self.input_gates(inputs, training=training), state, self.delta, training)
        m, c = (ops.cast(part, self.compute_dtype) for part in state)
        return m, [m, c]

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, list[Shape]]:
        shape = (*input_shape[:-1], self.units)
        return shape, [shape, shape]


@keras.saving.register_keras_serializable(package="gnmt_tf")
class ClippedLSTM(_BaseLSTM):
    """GNMT's LSTM over whole sequences, with an optional residual connection [6, 10, 11].

    It computes what `keras.layers.RNN(ClippedLSTMCell(units), return_sequences=True)` does, with the same weights.
    The input projection and both kernel gradients are each one matmul over all steps, instead of one for each step.

    Args:
        units: The size of the output and of the cell state.
        delta: The bound on the cell state and on the residual sum.
        residual: Whether to return `clip(inputs + m, -delta, delta)` instead of `m`. Requires `features == units`.
        dropout: The fraction of the inputs that training drops. The residual connection bypasses it.
        time_major: Whether the first two axes of `inputs`, `mask` and the output are `(time, batch)`.
        kernel_initializer: The initializer of the input and recurrent kernels. None is LeCun uniform.
        product_dtype: The dtype of the matmuls in training. None is the dtype policy's compute dtype. The state is
            at least float32 under every policy.
        seed: The random seed for `dropout`.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: `(batch, time, features)`.
        mask: Boolean, `(batch, time)`. A step that is False leaves the state unchanged, and its output is 0.
        training: Whether to apply `dropout` and use `product_dtype`.

    Returns:
        The output of every step, `(batch, time, units)`.

    Example:

    >>> embedding = keras.layers.Embedding(100, 8, mask_zero=True)
    >>> model = keras.Sequential([embedding, ClippedLSTM(8), ClippedLSTM(8, residual=True, dropout=0.2)])
    >>> tuple(model(keras.ops.array([[5, 7, 0]])).shape)
    (1, 3, 8)
    """

    def __init__(
        self,
        units: int,
        *,
        delta: float = INFERENCE_DELTA,
        residual: bool = False,
        dropout: float = 0.0,
        time_major: bool = False,
        kernel_initializer: Any = None,
        product_dtype: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, delta, kernel_initializer, product_dtype, **kwargs)
        self.residual = residual
        self.time_major = time_major
        self.seed = seed
        self.dropout = MaskPoolDropout(dropout, seed=seed, dtype=self.dtype_policy, name="dropout")
        self._create_projections()
        self.input_spec = keras.InputSpec(ndim=3)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if self.residual and input_shape[-1] != self.units:
            raise ValueError(
                f"residual=True requires the input's last axis to equal units={self.units}. "
                f"Received: input_shape={input_shape}"
            )
        self.dropout.build(input_shape)
        super().build(input_shape)

    def call(self, inputs: Tensor, mask: Tensor = None, training: bool = False) -> Tensor:
        inputs = self._swap_batch_and_time(ops.cast(inputs, get_state_dtype(self.compute_dtype)))
        if mask is None:
            outputs = self.run_sequence(inputs, training=training)
        else:
            outputs = self._run_masked_sequence(inputs, self._swap_batch_and_time(ops.cast(mask, "bool")), training)
        return ops.cast(self._swap_batch_and_time(outputs), self.compute_dtype)

    def run_sequence(
        self, inputs: Tensor, extra_gates: Tensor = None, delta: Tensor = None, training: bool = False
    ) -> Tensor:
        """Map `inputs` [time, batch, features] to [time, batch, units]. The layer must be built.

        `extra_gates` is added to the gates' pre-activations [time, batch, 4 * units]. `delta` overrides `self.delta`,
        and may be a tensor.
        """
        delta = self.delta if delta is None else delta
        gates = self._project_inputs(self.dropout(inputs, training=training), extra_gates, training)
        if training or keras.backend.backend() != "tensorflow":
            dtype = self.recurrent_gates.product_dtype if training else self.compute_dtype
            m = scan_lstm(gates, self.recurrent_gates.kernel, delta, dtype)
        else:
            m = self._run_exportable_loop(gates, delta)
        return self._add_residual(inputs, m, delta)

    def step(self, inputs: Tensor, state: LSTMState, extra_gates: Tensor = None) -> tuple[Tensor, LSTMState]:
        """Run one inference step on `inputs` [..., features]. Return the output [..., units] and the next state."""
        state = self._update_state(self._project_inputs(inputs, extra_gates, training=False), state, self.delta)
        return self._add_residual(inputs, state.m, self.delta), state

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "residual": self.residual,
            "dropout": self.dropout.rate,
            "time_major": self.time_major,
            "seed": self.seed,
        }

    def _swap_batch_and_time(self, sequence: Tensor) -> Tensor:
        return sequence if self.time_major else ops.transpose(sequence, (1, 0, 2)[: len(sequence.shape)])

    def _project_inputs(self, inputs: Tensor, extra_gates: Tensor, training: bool) -> Tensor:
        gates = self.input_gates(inputs, training=training)
        return gates if extra_gates is None else gates + extra_gates

    def _add_residual(self, inputs: Tensor, m: Tensor, delta: Tensor) -> Tensor:
        return clip(inputs + m, delta) if self.residual else m  # [6, 10], or else [5]

    def _run_masked_sequence(self, inputs: Tensor, mask: Tensor, training: bool) -> Tensor:
        """Move each sequence's masked steps to its end, where they affect no other step, so the loop needs no mask."""
        is_valid = ops.cast(mask, "int32")
        positions = ops.where(
            mask, ops.cumsum(is_valid, axis=0), ops.sum(is_valid, axis=0) + ops.cumsum(1 - is_valid, axis=0)
        )
        outputs = self.run_sequence(_gather_steps(inputs, ops.argsort(positions, axis=0)), training=training)
        return ops.where(ops.expand_dims(mask, 2), _gather_steps(outputs, positions - 1), 0)

    def _run_exportable_loop(self, gates: Tensor, delta: Tensor) -> Tensor:
        def run_step(state: Tensors, step_gates: Tensor) -> Tensors:
            return tuple(self._update_state(step_gates, LSTMState(*state), delta))

        # Unlike `zeros`, `zeros_like` has a shape that TFLite knows in advance, so it plans all layers' memory at once.
        outputs = ops.zeros_like(gates[:, :, : self.units])
        return scan_into_queue(run_step, (outputs[0], outputs[0]), gates, outputs)


def _gather_steps(sequence: Tensor, times: Tensor) -> Tensor:
    """Return `sequence[times[t, b], b]` for `sequence` [time, batch, width] and `times` [time, batch]."""
    batch_size = ops.shape(sequence)[1]
    return ops.take(flatten_batch_dims(sequence), times * batch_size + ops.arange(batch_size, dtype="int32"), axis=0)


def _initialize_gate_bias(shape: tuple[int], dtype: str | None = None) -> Tensor:
    """Return 1 for the forget gate and 0 for the others, in the gate order i, f, o, g."""
    return ops.convert_to_tensor(np.repeat([0.0, 1.0, 0.0, 0.0], shape[0] // 4), dtype)
