"""The network. Numbers in brackets are equations of Wu et al. 2016."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import ops

from gnmt_tf.config import Settings
from gnmt_tf.errors import UserError
from gnmt_tf.layers.attention import AttentionMemory
from gnmt_tf.layers.cell import clip
from gnmt_tf.layers.lstm import LSTMState
from gnmt_tf.layers.projection import Projection, Shape, Tensor, read_variable
from gnmt_tf.layers.recurrence import shift_time_axis
from gnmt_tf.model.decoder import Decoder
from gnmt_tf.model.encoder import Encoder
from gnmt_tf.model.layer_options import LayerOptions
from gnmt_tf.model.losses import LOGIT_BOUND
from gnmt_tf.model.precision import select_matmul_dtype
from gnmt_tf.model.text_interface import TextInterface
from gnmt_tf.model.training_interface import TrainingInterface
from gnmt_tf.text.special_tokens import PAD
from gnmt_tf.text.vocabulary import Vocabulary


@keras.saving.register_keras_serializable(package="gnmt_tf")
class GNMT(TrainingInterface, TextInterface):
    """Google's neural machine translation model (Wu et al. 2016).

    Compiled without a loss, it uses its own label-smoothed cross-entropy, which is faster than a loss on the logits.
    Losses and metrics ignore padding. The weights are created by the constructor.

    Args:
        vocabulary_size: The number of piece ids. The default is `len(vocabulary)`.
        vocabulary: The `Vocabulary`, which `generate` and `export` require. It is saved with the model.
        devices: Device names for model parallelism. The layers of each stack are assigned to them round-robin, and the
            built-in loss is sharded over them by vocabulary. They are not saved with the model.
        name: The model's name.
        trainable: Whether training updates the weights.
        dtype: The dtype policy. "mixed_bfloat16" and "mixed_float16" set the dtype of the matmuls in training, if
            `product_dtype` is "auto". Weights, states, logits and inference stay float32.
        **settings: The `model` settings by name, such as `width` and `encoder_layers`.

    Call arguments:
        inputs: `(source, target)`, integer ids of shape `(batch, length)`. Each row ends with END and is padded with 0.
        training: Whether to apply dropout and the current `delta`.

    Returns:
        The logits of each target piece given the preceding ones, `(batch, target length, vocabulary_size)`.

    Example:

    ```python
    model = GNMT(vocabulary=vocabulary, width=192)
    model.compile(optimizer="adam", metrics=["accuracy", "perplexity"])
    model.fit(make_batches(pairs, vocabulary), epochs=10, shuffle=False)
    model.generate(["The house is small."])
    ```
    """

    def __init__(
        self,
        vocabulary_size: int | None = None,
        *,
        vocabulary: Vocabulary | None = None,
        devices: Sequence[str] = (),
        name: str = "gnmt",
        trainable: bool = True,
        dtype: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self.vocabulary_size = _resolve_vocabulary_size(vocabulary_size, vocabulary)
        self.vocabulary = vocabulary
        self.settings = Settings.from_flat_dict({f"model.{key}": value for key, value in settings.items()}).model
        self.loss_devices = tuple(devices)
        options = LayerOptions(self.settings, self._resolve_product_dtype(), tuple(devices))
        input_shape = (None, None, self.settings.width)

        def create_table(name: str, bias_initializer: str | None = None) -> Projection:
            arguments = options.get_projection_arguments()
            table = Projection(self.vocabulary_size, bias_initializer=bias_initializer, name=name, **arguments)
            table.build(input_shape)
            return table

        # The order of these assignments is the order of the variables in a checkpoint.
        is_shared = self.settings.share_embeddings
        self.output_projection = create_table("output_embedding", "zeros")
        self.source_embedding = self.output_projection if is_shared else create_table("source_embedding")
        self.target_embedding = self.output_projection if is_shared else create_table("target_embedding")
        # Rows that are initialized by fan-in suit the softmax, but their norm is too small for an LSTM's input.
        self.embedding_scale = 1.0 if self.settings.init_range else self.settings.width**0.5 / 2
        self.encoder = Encoder(options)
        self.decoder = Decoder(options)
        self.encoder.build(input_shape)
        self.decoder.build(input_shape)
        # δ in training, which `AnnealClipping` sets. At inference δ is always 1.
        self.delta = self.add_weight(shape=(), initializer="ones", trainable=False, autocast=False, name="delta")
        self.trainable = trainable
        self.built = True

    def encode(self, source: Tensor, training: bool = False) -> AttentionMemory:
        """[1]: encode the ids `source` [batch, length]."""
        padding_mask = ops.cast(ops.not_equal(source, PAD), "float32")
        embeddings = self.source_embedding.gather_rows(ops.transpose(source)) * self.embedding_scale
        encoded = self.encoder(
            embeddings, ops.transpose(padding_mask), delta=self._get_delta(training), training=training
        )
        return self.decoder.attention.build_memory(ops.transpose(encoded, (1, 0, 2)), padding_mask, training)

    def decode_sequence(self, memory: AttentionMemory, target: Tensor, training: bool = False) -> Tensor:
        """Return the time-major decoder output [length, batch, width] for the ids `target` [batch, length].

        The inputs are shifted by one step, so that each output depends only on the preceding pieces [2].
        """
        embeddings = self.target_embedding.gather_rows(shift_time_axis(ops.transpose(target))) * self.embedding_scale
        return self.decoder(embeddings, memory, delta=self._get_delta(training), training=training)

    def get_initial_state(self, batch_size: Tensor, hypothesis_count: Tensor) -> list[LSTMState]:
        zeros = ops.zeros((batch_size, hypothesis_count, self.settings.width), "float32")
        return [LSTMState(zeros, zeros)] * self.settings.decoder_layers

    def step(
        self, previous_ids: Tensor, memory: AttentionMemory, state: list[LSTMState]
    ) -> tuple[Tensor, Tensor, list[LSTMState]]:
        """Decode one step from `previous_ids` [batch, hypotheses], which are PAD at the first step.

        Returns the decoder output, the attention weights [batch, hypotheses, source] and the next state.
        """
        return self.decoder.step(self.target_embedding.gather_rows(previous_ids) * self.embedding_scale, memory, state)

    def compute_logits(self, decoder_output: Tensor, training: bool = False) -> Tensor:
        """Return the logits of the next piece's distribution [3]."""
        return clip(self.output_projection(decoder_output, training=training), LOGIT_BOUND)  # [13]

    def get_projections(self) -> list[Projection]:
        """Return every layer that owns a kernel, once."""
        tables = dict.fromkeys([self.output_projection, self.source_embedding, self.target_embedding])
        return [*tables, *self.encoder.get_projections(), *self.decoder.get_projections()]

    def compute_output_shape(self, input_shape: tuple[Shape, Shape]) -> Shape:
        return (*input_shape[1], self.vocabulary_size)

    def compute_output_spec(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((*inputs[1].shape, self.vocabulary_size), "float32")  # under every dtype policy

    def get_config(self) -> dict[str, Any]:
        return {
            "vocabulary_size": self.vocabulary_size,
            "vocabulary": None if self.vocabulary is None else self.vocabulary.get_config(),
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            **self.settings.model_dump(),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Self:
        vocabulary = config.get("vocabulary")
        return cls(**{**config, "vocabulary": None if vocabulary is None else Vocabulary.from_config(vocabulary)})

    def _resolve_product_dtype(self) -> str:
        if self.variable_dtype != "float32":
            raise UserError(
                f"GNMT stores its weights as float32, but the dtype policy is {self.dtype_policy.name!r}. "
                "Pass dtype='float32', 'mixed_bfloat16' or 'mixed_float16'."
            )
        if self.settings.product_dtype != "auto":
            return self.settings.product_dtype
        return select_matmul_dtype() if self.compute_dtype == "float32" else self.compute_dtype

    def _get_delta(self, training: bool) -> Tensor:
        return read_variable(self.delta) if training else None


def _resolve_vocabulary_size(vocabulary_size: int | None, vocabulary: Vocabulary | None) -> int:
    if isinstance(vocabulary_size, Vocabulary):
        raise UserError("vocabulary_size must be an integer. Pass a Vocabulary by name: GNMT(vocabulary=vocabulary).")
    if vocabulary is None:
        if vocabulary_size is None:
            raise UserError("GNMT requires vocabulary_size or vocabulary.")
        return vocabulary_size
    if vocabulary_size not in (None, len(vocabulary)):
        raise UserError(
            f"vocabulary_size={vocabulary_size} differs from len(vocabulary)={len(vocabulary)}. Omit vocabulary_size."
        )
    return len(vocabulary)
