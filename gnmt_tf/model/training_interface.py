"""Keras's training interface of `GNMT`: `call`, `compile`, `fit` and the built-in loss."""

from typing import Any

import keras
from keras import ops

from gnmt_tf.layers.projection import Tensor, flatten_batch_dims
from gnmt_tf.model.loss_inputs import LastCall, mask_padding
from gnmt_tf.model.losses import compute_cross_entropy
from gnmt_tf.model.metrics import Perplexity, broadcast_sample_weight
from gnmt_tf.text.special_tokens import PAD


class ScoreCallback(keras.callbacks.Callback):
    """A callback that adds a score to each epoch's logs under the key `name`. A higher score is better."""

    name: str


class TrainingInterface(keras.Model):
    """The base class of `GNMT`, which supplies the layers, `encode`, `decode_sequence` and `compute_logits`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._last_call = LastCall()

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        source, target = inputs
        copy_count = self._get_copy_count(training) if self.loss is None else 1
        decoder_output = self._run_network(source, target, copy_count, training)
        first_copy = decoder_output[:, ::copy_count] if copy_count > 1 else decoder_output
        logits = self.compute_logits(ops.transpose(first_copy, (1, 0, 2)), training)
        self._last_call.record(logits, decoder_output, training)
        return logits

    def compile(self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As `keras.Model.compile`. Without `loss` it uses the built-in loss, and "perplexity" is a metric's name."""
        for key in kwargs.keys() & {"metrics", "weighted_metrics"}:
            kwargs[key] = _resolve_metric_names(kwargs[key])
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
            kwargs["callbacks"] = _prepare_callbacks(kwargs["callbacks"])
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
        losses = [loss_sum / ops.maximum(piece_count, 1.0), *self.losses]
        total = ops.sum(ops.stack([ops.sum(ops.cast(loss, "float32")) for loss in losses]))
        return _ReplicaMean(name="replica_mean", dtype="float32")(labels, ops.expand_dims(total, 0))

    def compute_metrics(self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> dict[str, Tensor]:
        y = x[1] if y is None else y
        return super().compute_metrics(x, y, *mask_padding(x, y, y_pred, sample_weight))

    def compute_loss_sum(self, source: Tensor, target: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Return the built-in loss summed over the target pieces, and their count."""
        decoder_output = self._run_network(source, target, self._get_copy_count(training), training)
        return self._sum_cross_entropy(decoder_output, target, None, training)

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


class _ReplicaMean(keras.losses.Loss):
    """Returns `y_pred` [1] as a scalar. Keras's reduction divides it by the replica count of `tf.distribute`."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred


def _resolve_metric_names(metrics: Any) -> Any:
    """Replace each "perplexity" in the structure `metrics` with a `Perplexity`."""
    return keras.tree.map_structure(lambda metric: Perplexity() if metric == "perplexity" else metric, metrics)


def _prepare_callbacks(callbacks: Any) -> Any:
    """Move each `ScoreCallback` to the front, and set mode="max" on the callbacks that monitor its score.

    Keras calls callbacks in list order, and resolves mode="auto" only for compiled metrics.
    """
    if callbacks is None or isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    callbacks = keras.tree.flatten(callbacks)
    score_names = [callback.name for callback in callbacks if isinstance(callback, ScoreCallback)]
    for callback in callbacks:
        if getattr(callback, "monitor", None) in score_names and getattr(callback, "mode", None) == "auto":
            callback.mode = "max"
    return sorted(callbacks, key=lambda callback: not isinstance(callback, ScoreCallback))
