"""Translation in TensorFlow, with Keras models or a SavedModel."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import tensorflow as tf

from gnmt_tf.dependencies import check_tensorflow_process
from gnmt_tf.graph.string_io import get_string_function
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends.base import BackendHypothesis, search_batches, split_into_batches, to_hypotheses
from gnmt_tf.inference.backends.formats import SAVED_MODEL_FORMAT, SMOKE_TEST_SENTENCE, make_corruption_error
from gnmt_tf.inference.backends.saved_model_manifest import verify_manifest
from gnmt_tf.inference.ensemble import Ensemble
from gnmt_tf.limits import check_format

BATCH_CHARACTERS = 16_000  # at beam_size=1
WORKER_COUNT = 3  # one search has short operators, between which TensorFlow's threads are idle

# text [batch] and the scalars beam_size and n_best -> outputs [batch * n_best, ...]
SearchFunction = Callable[..., dict[str, tf.Tensor]]


class TensorFlowBackend:
    def __init__(
        self, get_function: Callable[[], SearchFunction], beam_size: int, description: Mapping[str, Any]
    ) -> None:
        check_tensorflow_process()
        self._get_function = get_function
        self.beam_size = beam_size
        self.description = description

    @classmethod
    def from_graph(cls, graph: TranslationGraph) -> Self:
        description = {"familiarity": graph.source_profile.to_dict()}
        # Traced on first use. Calling the `tf.function` itself logs a retracing warning once a process has several.
        return cls(cache(get_string_function(graph).get_concrete_function), graph.settings.beam_size, description)

    @classmethod
    def from_ensemble(cls, ensemble: Ensemble) -> Self:
        return cls.from_graph(
            TranslationGraph(ensemble.load_models(), ensemble.vocabulary, ensemble.load_settings().search)
        )

    @classmethod
    def from_saved_model(cls, path: Path) -> Self:
        has_manifest = verify_manifest(path) is not None
        try:
            loaded = tf.saved_model.load(str(path))
        except Exception as error:  # the loader raises almost any type on corrupt data
            raise make_corruption_error(path, error) from None
        version = int(loaded.gnmt_format) if hasattr(loaded, "gnmt_format") else None
        check_format(version, SAVED_MODEL_FORMAT, path)
        try:
            description = json.loads(loaded.gnmt_description.numpy()) if hasattr(loaded, "gnmt_description") else {}
            signature = loaded.signatures["search"]
            function = signature if version == 1 else partial(_call_batchable_signature, signature)
            backend = cls(lambda: function, int(loaded.beam_size), {"format": version, **description})
            if not has_manifest and not math.isfinite(backend.search([SMOKE_TEST_SENTENCE], 1, 1)[0].score):
                raise ValueError("its scores are not finite")
        except (AttributeError, KeyError, ValueError, tf.errors.OpError) as error:
            raise make_corruption_error(path, error) from None
        return backend

    def search(self, sentences: Sequence[str], beam_size: int, n_best: int) -> list[BackendHypothesis]:
        check_tensorflow_process()
        function = self._get_function()  # tracing depends on the calling thread's context

        def search_batch(batch: Sequence[str]) -> list[BackendHypothesis]:
            outputs = function(text=tf.constant(batch), beam_size=tf.constant(beam_size), n_best=tf.constant(n_best))
            arrays = {name: tensor.numpy() for name, tensor in outputs.items()}
            return to_hypotheses(arrays["text"], arrays)

        return search_batches(search_batch, split_into_batches(sentences, BATCH_CHARACTERS // beam_size), WORKER_COUNT)


def _call_batchable_signature(
    signature: Any, text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Adapt a signature with inputs [batch] and outputs [batch, n_best, ...] to `SearchFunction`."""
    outputs = signature(text=text, beam_size=tf.fill(text.shape, beam_size), n_best=tf.fill(text.shape, n_best))
    row_count = len(text) * int(n_best)
    return {name: tf.reshape(tensor, [row_count, *tensor.shape[2:]]) for name, tensor in outputs.items()}
