"""A model with its objective, update rule and step, placed on the devices of a strategy."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf

from gnmt_tf.config import Settings
from gnmt_tf.data.batching import Batch, Batcher
from gnmt_tf.data.shards import prefetch_batches, repeat_batches, select_shard_buckets
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.text.special_tokens import END
from gnmt_tf.training.backends.tensorflow.step import BatchPartitioning, TrainingStep
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.backends.update_rule import UpdateRule
from gnmt_tf.training.backends.variables import create_model, list_variables
from gnmt_tf.training.objectives.selection import create_objective
from gnmt_tf.training.schedules import compute_step_parameters


class TrainingContext:
    def __init__(self, vocabulary_size: int, settings: Settings, strategy: LocalStrategy) -> None:
        self._strategy = strategy
        self._settings = settings.training
        tf_strategy, pipeline_devices = strategy.tf_strategy, strategy.pipeline_devices
        with tf_strategy.scope():
            self.model = create_model(vocabulary_size, settings, pipeline_devices)
            self._objective = create_objective(self.model, settings)
            update_rule = UpdateRule(self.model.trainable_variables, settings.training)
        partitioning = BatchPartitioning(
            replica_count=tf_strategy.num_replicas_in_sync // strategy.worker_count,
            micro_batch_count=settings.training.micro_batches or len(pipeline_devices) or 1,
            is_pipelined=bool(pipeline_devices),
        )
        self.step = TrainingStep(self._objective, update_rule, tf_strategy, partitioning, use_xla=strategy.use_xla)
        self.variables = list_variables(self.model, update_rule)
        self._is_single_device = tf_strategy is tf.distribute.get_strategy() and not pipeline_devices

    def iter_batches(self, shard_paths: Sequence[Path], first_step: int) -> Iterator[Batch]:
        """Return this process's batches from `first_step` on. With XLA, first compile the step for their shapes."""
        strategy, batch_pieces = self._strategy, self._settings.batch_pieces
        buckets = select_shard_buckets(shard_paths, batch_pieces) if strategy.use_xla else []
        batcher = Batcher(batch_pieces, buckets, strategy.worker_index, strategy.worker_count)
        if buckets:
            self._compile_steps([batcher.get_batch_shape(bucket.length) for bucket in buckets], first_step)
        return prefetch_batches(repeat_batches(shard_paths, batcher, self._settings.seed, first_step))

    @cached_property
    def evaluation_model(self) -> GNMT:
        """A model on one device of this process. Its weights are valid within `use_final_weights`."""
        return self.model if self._is_single_device else GNMT.from_config(self.model.get_config())

    @contextmanager
    def use_final_weights(self) -> Iterator[None]:
        with ExitStack() as stack:
            with self._strategy.enforce_peer_timeout("the weights, to validate them"):
                stack.enter_context(self._objective.use_final_weights())
                if self.evaluation_model is not self.model:
                    self.evaluation_model.set_weights(self.model.get_weights())
            yield

    def _compile_steps(self, shapes: Sequence[tuple[int, int]], first_step: int) -> None:
        """Run and undo one step of each shape, so that compilation does not distort the measured step time."""
        values = [variable.numpy() for variable in self.variables]
        parameters = compute_step_parameters(first_step, None, self._settings)
        for shape in shapes:
            ids = np.full(shape, END, np.int32)
            with self._strategy.enforce_peer_timeout("the other workers to compile the step"):
                self.step(ids, ids, parameters)
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(value)
