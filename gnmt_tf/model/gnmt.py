"""The whole network as one Keras model."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import keras
from keras import ops

from gnmt_tf.config import Settings
from gnmt_tf.errors import UserError
from gnmt_tf.layers.attention import AttentionMemory
from gnmt_tf.layers.cell import clip
from gnmt_tf.layers.lstm import LSTMState
from gnmt_tf.layers.projection import Projection, Shape, Tensor, flatten_batch_dims, read_variable
from gnmt_tf.layers.recurrence import shift_time_axis
from gnmt_tf.model.decoder import Decoder
from gnmt_tf.model.encoder import Encoder
from gnmt_tf.model.fit_arguments import prepare_callbacks, resolve_metric_names
from gnmt_tf.model.layer_options import LayerOptions
from gnmt_tf.model.loss_inputs import LastCall, mask_padding
from gnmt_tf.model.losses import LOGIT_BOUND, compute_cross_entropy
from gnmt_tf.model.metrics import broadcast_sample_weight
from gnmt_tf.model.precision import select_matmul_dtype
from gnmt_tf.text.special_tokens import PAD
from gnmt_tf.text.vocabulary import Vocabulary

EXPORT_FORMATS: dict[str, Any] = {"tf_saved_model": "saved-model", "litert": "tflite"}  # Keras's name: `gnmt export`'s


@keras.saving.register_keras_serializable(package="gnmt_tf")
class GNMT(keras.Model):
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
        self._last_call = LastCall()
        self._translator: Any = None

    # The network.

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        source, target = inputs
        copy_count = self._get_copy_count(training) if self.loss is None else 1
        decoder_output = self._run_network(source, target, copy_count, training)
        first_copy = decoder_output[:, ::copy_count] if copy_count > 1 else decoder_output
        logits = self.compute_logits(ops.transpose(first_copy, (1, 0, 2)), training)
        self._last_call.record(logits, decoder_output, training)
        return logits

    def encode(self, source: Tensor, training: bool = False) -> AttentionMemory:
        """Encode the ids `source` [batch, length]."""
        padding_mask = ops.cast(ops.not_equal(source, PAD), "float32")
        embeddings = self.source_embedding.gather_rows(ops.transpose(source)) * self.embedding_scale
        encoded = self.encoder(
            embeddings, ops.transpose(padding_mask), delta=self._get_delta(training), training=training
        )
        return self.decoder.attention.build_memory(ops.transpose(encoded, (1, 0, 2)), padding_mask, training)

    def decode_sequence(self, memory: AttentionMemory, target: Tensor, training: bool = False) -> Tensor:
        """Return the time-major decoder output [length, batch, width] for the ids `target` [batch, length]."""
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
        return clip(self.output_projection(decoder_output, training=training), LOGIT_BOUND)  # [13]

    def compute_loss_sum(self, source: Tensor, target: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Return the built-in loss summed over the target pieces, and their count."""
        decoder_output = self._run_network(source, target, self._get_copy_count(training), training)
        return self._sum_cross_entropy(decoder_output, target, None, training)

    def get_projections(self) -> list[Projection]:
        """Return every layer that owns a kernel, once."""
        tables = dict.fromkeys([self.output_projection, self.source_embedding, self.target_embedding])
        return [*tables, *self.encoder.get_projections(), *self.decoder.get_projections()]

    # Keras's training interface.

    def compile(self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As `keras.Model.compile`. Without `loss` it uses the built-in loss, and "perplexity" is a metric's name."""
        for key in kwargs.keys() & {"metrics", "weighted_metrics"}:
            kwargs[key] = resolve_metric_names(kwargs[key])
        if keras.backend.backend() == "tensorflow" and len(args) < 6 and kwargs.get("jit_compile", "auto") == "auto":
            kwargs["jit_compile"] = False  # XLA would compile the step again for every batch shape
        super().compile(optimizer, loss, *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Restore the compiled state on loading, which Keras skips for a class that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As `keras.Model.fit`. Other `callbacks` can monitor a `ValidationBLEU` in any order, and with mode="auto"."""
        if "callbacks" in kwargs:
            kwargs["callbacks"] = prepare_callbacks(kwargs["callbacks"])
        return super().fit(*args, **kwargs)

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """Return the compiled loss, or else the built-in loss of the labels `y`, which default to the target in `x`.

        As in Keras's losses, the sum weighted by `sample_weight` is divided by the number of unmasked labels.
        """
        if self.loss is not None:
            return super().compute_loss(x, y, *mask_padding(x, y, y_pred, sample_weight), training)
        source, target = x
        labels = target if y is None else ops.cast(y, "int32")
        if len(labels.shape) != 2:
            raise ValueError(
                f"The built-in loss requires `y` to be ids of shape (batch, length). Received: shape={labels.shape}"
            )
        if recorded_call := self._last_call.pop_call(y_pred):
            decoder_output, training = recorded_call
        else:
            decoder_output = self._run_network(source, target, self._get_copy_count(training), training)
        weights = None if sample_weight is None else broadcast_sample_weight(sample_weight, labels)
        loss_sum, piece_count = self._sum_cross_entropy(decoder_output, labels, weights, training)
        # Keras's hook for losses other than the compiled one. It divides by the number of replicas.
        losses = map(self._aggregate_additional_loss, [loss_sum / ops.maximum(piece_count, 1.0), *self.losses])
        return sum(losses, start=next(losses))

    def compute_metrics(self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> dict[str, Tensor]:
        y = x[1] if y is None else y
        return super().compute_metrics(x, y, *mask_padding(x, y, y_pred, sample_weight))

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

    # Text in and text out. Both methods import from higher packages, and require the TensorFlow backend.

    def generate(self, inputs: str | Iterable[str], *, beam_size: int | None = None) -> str | list[str]:
        """Translate one line, or several, by beam search with the current weights. The search is traced only once."""
        from gnmt_tf.inference.translator import Translator

        if self._translator is None:
            self._translator = Translator.load(self)
        if isinstance(inputs, str):
            return self._translator.translate([inputs], beam_size=beam_size)[0]
        return self._translator.translate(inputs, beam_size=beam_size)

    def export(
        self, filepath: str | PathLike[str], format: str = "tf_saved_model", verbose: Any = None, **options: Any
    ) -> Any:
        """Write the verified text-to-text export that `gnmt export` writes, and return the verification's result.

        Args:
            filepath: The output path.
            format: "tf_saved_model" for a SavedModel directory, or "litert" for a `.tflite` file.
            verbose: Accepted for compatibility with `keras.Model.export`. Nothing is printed.
            **options: `precision` (default "int8") and `overrides` of `gnmt_tf.export.export.export`.
        """
        from gnmt_tf.export.export import export

        if format not in EXPORT_FORMATS:
            raise UserError(f"format={format!r} is not supported. Pass one of {', '.join(map(repr, EXPORT_FORMATS))}.")
        return export(self, str(filepath), EXPORT_FORMATS[format], **options)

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

    def _get_copy_count(self, training: bool) -> int:
        """Return how often the built-in loss runs each pair: twice for R-Drop."""
        return 2 if training and self.settings.consistency else 1

    def _run_network(self, source: Tensor, target: Tensor, copy_count: int, training: bool) -> Tensor:
        if copy_count > 1:
            source, target = ops.repeat(source, copy_count, axis=0), ops.repeat(target, copy_count, axis=0)
        return self.decode_sequence(self.encode(source, training), target, training)

    def _sum_cross_entropy(
        self, decoder_output: Tensor, labels: Tensor, weights: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        copy_count = self._get_copy_count(training)

        def flatten_time_major(values: Tensor) -> Tensor:
            values = ops.repeat(values, copy_count, axis=0) if copy_count > 1 else values
            return ops.reshape(ops.transpose(values), (-1,))

        labels = flatten_time_major(labels)
        losses = compute_cross_entropy(
            flatten_batch_dims(decoder_output),
            labels,
            self.output_projection,
            self.settings.label_smoothing,
            self.output_projection.product_dtype if training else "float32",
            self.loss_devices,
            self.settings.consistency if training else 0.0,
        )
        if weights is not None:
            losses *= flatten_time_major(weights)
        padding_mask = ops.cast(ops.not_equal(labels, PAD), "float32")
        return ops.sum(losses * padding_mask), ops.sum(padding_mask)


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
