"""The training backend on TensorFlow."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from gnmt_tf.data.shards import list_shard_paths
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend
from gnmt_tf.inference.translator import Translator
from gnmt_tf.model.saving import save_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.tensorflow.context import TrainingContext
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.backends.variables import restore_variables
from gnmt_tf.training.schedules import StepParameters
from gnmt_tf.training.warm_start import WarmStart


class TensorFlowTrainingBackend:
    """Implements `TrainingBackend` with the devices of `strategy`."""

    def __init__(self, strategy: LocalStrategy) -> None:
        self._strategy = strategy
        self.description = strategy.description
        self.max_pending_steps = strategy.max_pending_steps
        self.interrupt = strategy.interrupt

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._strategy.__exit__(*exception_info)

    def build(self, run: RunDirectory, warm_start: WarmStart | None, shards_key: int) -> None:
        self._run = run
        self._shard_paths = list_shard_paths(run.shards_path(shards_key))
        self._strategy.start_workers(shards_key)
        with self._strategy.enforce_peer_timeout("the cluster to receive the weights"):
            self._context = TrainingContext(len(run.load_vocabulary()), run.load_settings(), self._strategy)
            restore_variables(self._context.model, self._context.variables, run, warm_start)

    def count_weights(self) -> int:
        return self._context.model.count_params()

    def iter_batches(self, first_step: int) -> Iterator[Batch]:
        return self._context.iter_batches(self._shard_paths, first_step)

    def train_step(self, batch: Batch, parameters: StepParameters) -> StepResult:
        return self._strategy.run_step(self._context.step, batch, parameters)

    def wait_for_pending_steps(self) -> None:
        self._strategy.wait_for_pending_steps()

    def get_variables(self) -> list[np.ndarray]:
        with self._strategy.enforce_peer_timeout("the weights, to save them"):
            return [variable.numpy() for variable in self._context.variables]

    def use_final_weights(self) -> AbstractContextManager[None]:
        return self._context.use_final_weights()

    def translate(self, sources: Sequence[str]) -> list[str]:
        return [best.text for (best,) in self._translator.search(sources)]

    def save_model(self, path: Path) -> None:
        save_model(self._context.evaluation_model, path)

    @cached_property
    def _translator(self) -> Translator:
        """Translates as an export would: by beam search, at δ = 1."""
        run = self._run
        search = run.load_metadata().validation_settings.search
        graph = TranslationGraph(self._context.evaluation_model, run.load_vocabulary(), search)
        return Translator(TensorFlowBackend.from_graph(graph))
