"""The encoder: one bidirectional layer under a residual stack."""

import keras
from keras import ops

from gnmt_tf.layers.attention import MASK_LOGIT
from gnmt_tf.layers.lstm import ClippedLSTM
from gnmt_tf.layers.projection import Projection, Shape, Tensor
from gnmt_tf.model.layer_options import LayerOptions


class Encoder(keras.layers.Layer):
    """The attribute names `rightward` (forward in time), `leftward` (backward) and `stack` are stored weight paths."""

    def __init__(self, options: LayerOptions) -> None:
        super().__init__(name="encoder", dtype="float32")
        self.options = options
        settings = options.settings

        def create_lstm(index: int, units: int, name: str) -> ClippedLSTM:
            with options.use_device(index):
                return ClippedLSTM(units, name=name, **options.get_lstm_arguments(depth=max(index, 1)))

        bidirectional_units = settings.width if settings.wide_bidirectional else settings.width // 2
        self.rightward = create_lstm(0, bidirectional_units, "forward")
        self.leftward = create_lstm(1, bidirectional_units, "backward")
        self.stack = [
            create_lstm(depth, settings.width, f"layer_{depth}") for depth in range(2, settings.encoder_layers + 1)
        ]

    def build(self, input_shape: Shape) -> None:
        for index, layer in enumerate([self.rightward, self.leftward, *self.stack]):
            with self.options.use_device(index):
                layer.build((*input_shape[:-1], 2 * self.rightward.units) if index == 2 else input_shape)

    def call(self, inputs: Tensor, padding_mask: Tensor, delta: Tensor = None, training: bool = False) -> Tensor:
        """Encode `inputs` [time, batch, width]. `padding_mask` [time, batch] is 0.0 on padding, and 1.0 elsewhere."""
        # Reversal moves the padding to the front. Adding MASK_LOGIT to the gates keeps the state at 0 on those steps.
        gate_mask = ops.expand_dims((1 - ops.flip(padding_mask, 0)) * MASK_LOGIT, 2)
        with self.options.use_device(1):
            backward = self.leftward.run_sequence(ops.flip(inputs, 0), gate_mask, delta, training)
        with self.options.use_device(0):
            forward = self.rightward.run_sequence(inputs, None, delta, training)
        outputs = ops.concatenate([forward, ops.flip(backward, 0)], axis=-1)
        for index, layer in enumerate(self.stack, 2):
            with self.options.use_device(index):
                outputs = layer.run_sequence(outputs, None, delta, training)
        return outputs

    def get_projections(self) -> list[Projection]:
        layers = self.rightward, self.leftward, *self.stack
        return [projection for layer in layers for projection in layer.get_projections()]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
