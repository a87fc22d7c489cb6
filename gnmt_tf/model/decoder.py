"""The decoder. The bottom layer's output is the attention query, and the other layers receive the context vector."""

from typing import Any

import keras
from keras import ops

from gnmt_tf.layers.attention import AdditiveAttention, AttentionMemory
from gnmt_tf.layers.dropout import MaskPoolDropout
from gnmt_tf.layers.lstm import ClippedLSTM, LSTMState
from gnmt_tf.layers.projection import Projection, Shape, Tensor
from gnmt_tf.layers.recurrence import shift_time_axis
from gnmt_tf.model.layer_options import LayerOptions

# From this width on, reading the context kernels at every step costs more than summing projected attention values.
PROJECT_ONCE_WIDTH = 512


class Decoder(keras.layers.Layer):
    """The attribute names of the sublayers are stored weight paths, and their order is the checkpoint's."""

    def __init__(self, options: LayerOptions) -> None:
        super().__init__(name="decoder", dtype="float32")
        self.options = options
        settings = options.settings

        def create_lstm(layer_class: type[ClippedLSTM], depth: int) -> Any:
            with options.use_device(depth - 1):
                return layer_class(settings.width, name=f"layer_{depth}", **options.get_lstm_arguments(depth))

        self.dropout = MaskPoolDropout(settings.dropout, dtype="float32", name="dropout")
        self.attention = AdditiveAttention(
            settings.attention_width, name="attention", **options.get_projection_arguments()
        )
        self.bottom = create_lstm(ClippedLSTM, 1)
        self.stack = [create_lstm(ContextLSTM, depth) for depth in range(2, settings.decoder_layers + 1)]
        self.shortcut = None
        if settings.context_to_softmax:
            self.shortcut = Projection(settings.width, name="shortcut", **options.get_projection_arguments())

    def build(self, input_shape: Shape) -> None:
        self.dropout.build(input_shape)
        self.attention.build(input_shape, input_shape)
        for index, layer in enumerate([self.bottom, *self.stack]):
            with self.options.use_device(index):
                layer.build(input_shape)
        if self.shortcut is not None:
            self.shortcut.build(input_shape)

    def call(self, inputs: Tensor, memory: AttentionMemory, delta: Tensor = None, training: bool = False) -> Tensor:
        """Map the previous pieces' embeddings to the output projection's inputs. Both are [time, batch, width]."""
        with self.options.use_device(0):
            outputs = self.bottom.run_sequence(inputs, None, delta, training)
            queries = shift_time_axis(outputs) if self.options.settings.query_previous_step else outputs
            context, _ = self.attention.attend(ops.transpose(queries, (1, 0, 2)), memory, training)
        context = self.dropout(ops.transpose(context, (1, 0, 2)), training=training)
        projected_contexts = self._project_context(context, training)
        for index, layer in enumerate(self.stack):
            with self.options.use_device(index + 1):
                outputs = layer.run_sequence(outputs, projected_contexts[index], delta, training)
        return self.dropout(self._add_shortcut(outputs, projected_contexts), training=training)

    def project_memory(self, memory: AttentionMemory) -> AttentionMemory:
        """Prepare `memory` for many calls of `step`. The context is linear in the values, so project those once."""
        if self.options.settings.width < PROJECT_ONCE_WIDTH:
            return memory
        return memory._replace(values=self._project_context(memory.values, training=False))

    def step(
        self, inputs: Tensor, memory: AttentionMemory, state: list[LSTMState]
    ) -> tuple[Tensor, Tensor, list[LSTMState]]:
        """Run one step on `inputs` [batch, hypotheses, width]. Return the output, attention weights and next state."""
        with self.options.use_device(0):
            outputs, bottom_state = self.bottom.step(inputs, state[0])
            query = state[0].m if self.options.settings.query_previous_step else outputs
            context, weights = self.attention.attend(query, memory)
        projected_contexts = context if isinstance(context, list) else self._project_context(context, training=False)
        next_state = [bottom_state]
        for index, layer in enumerate(self.stack):
            with self.options.use_device(index + 1):
                outputs, layer_state = layer.step(outputs, state[index + 1], projected_contexts[index])
            next_state.append(layer_state)
        return self._add_shortcut(outputs, projected_contexts), weights, next_state

    def get_projections(self) -> list[Projection]:
        layers = self.attention, self.bottom, *self.stack
        projections = [projection for layer in layers for projection in layer.get_projections()]
        return projections if self.shortcut is None else [*projections, self.shortcut]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def _project_context(self, context: Tensor, training: bool) -> list[Tensor]:
        """Return the context's term in the gates of each layer of `stack`, followed by its term in the output."""
        projected_contexts = []
        for index, layer in enumerate(self.stack):
            with self.options.use_device(index + 1):
                projected_contexts.append(layer.context_gates(context, training=training))
        if self.shortcut is not None:
            projected_contexts.append(self.shortcut(context, training=training))
        return projected_contexts

    def _add_shortcut(self, outputs: Tensor, projected_contexts: list[Tensor]) -> Tensor:
        return outputs if self.shortcut is None else outputs + projected_contexts[-1]


class ContextLSTM(ClippedLSTM):
    """A decoder layer above the bottom one. It also owns the projection from the context to its gates."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.context_gates = self._create_projection(4 * units, "context_gates")

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.context_gates.build(input_shape)

    def get_projections(self) -> list[Projection]:
        return [*super().get_projections(), self.context_gates]
