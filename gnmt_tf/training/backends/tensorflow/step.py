"""The training step: sum the loss, all-reduce, divide by the global piece count, clip, and update the weights."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.update_rule import UpdateRule, compute_update_scales
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective, RunProgress
from gnmt_tf.training.schedules import StepParameters

GradientSums = list[tf.Tensor]  # the loss, the target piece count, then the gradient of each weight


class BatchPartitioning(NamedTuple):
    """How one process divides its rows of a batch. The update does not depend on it."""

    replica_count: int = 1  # in this process
    micro_batch_count: int = 1  # per replica
    is_pipelined: bool = False  # micro-batches run concurrently on different devices, not sequentially


class TrainingStep:
    """With `use_xla`, each batch shape has its own compiled function. Otherwise one graph serves all shapes."""

    def __init__(
        self,
        objective: LikelihoodObjective,
        update_rule: UpdateRule,
        strategy: tf.distribute.Strategy,
        partitioning: BatchPartitioning,
        *,
        use_xla: bool,
    ) -> None:
        self._objective = objective
        self._update_rule = update_rule
        self._strategy = strategy
        self._partitioning = partitioning
        self._use_xla = use_xla
        self._is_distributed = strategy is not tf.distribute.get_strategy()
        self._functions: dict[tuple[Any, ...], Any] = {}

    def __call__(self, source: np.ndarray, target: np.ndarray, parameters: StepParameters) -> StepResult:
        function, arguments = self.get_step_function((source, target), parameters)
        return StepResult(*function(*arguments).numpy().tolist())

    def get_step_function(self, batch: Batch, parameters: StepParameters) -> tuple[Any, tuple[tf.Tensor, ...]]:
        """Return the `tf.function` for this step, and its arguments."""
        shapes = [tuple(ids.shape) if self._use_xla else (None, None) for ids in batch]
        key = (parameters.use_sgd, *shapes)
        if key not in self._functions:
            signature = [tf.TensorSpec(shape, tf.int32) for shape in shapes]
            signature += [tf.TensorSpec([2], tf.int64), tf.TensorSpec([3], tf.float32)]
            self._functions[key] = tf.function(
                partial(self._run_step, use_sgd=parameters.use_sgd),
                signature,
                autograph=False,
                jit_compile=self._use_xla and not self._is_distributed,
            )
        return self._functions[key], (
            *map(tf.constant, batch),
            tf.constant([parameters.step, parameters.total_steps], tf.int64),
            tf.constant([parameters.learning_rate, parameters.delta, parameters.loss_scale], tf.float32),
        )

    def _run_step(
        self, source: tf.Tensor, target: tf.Tensor, counters: tf.Tensor, scalars: tf.Tensor, use_sgd: bool
    ) -> tf.Tensor:
        progress = RunProgress(*tf.unstack(counters))
        learning_rate, delta, loss_scale = tf.unstack(scalars)
        self._objective.model.delta.assign(delta)
        self._update_rule.set_step(progress.step)

        def run_replica(source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            replica_index = context.replica_id_in_sync_group % self._partitioning.replica_count
            accumulate = self._accumulate_gradients
            if self._use_xla and self._is_distributed:  # XLA cannot compile across the all-reduce
                accumulate = tf.function(accumulate, autograph=False, jit_compile=True)
            sums = accumulate(source[replica_index], target[replica_index], progress, loss_scale)
            loss, piece_count, *gradients = context.all_reduce("SUM", sums)
            divisor = piece_count * loss_scale
            norm = tf.linalg.global_norm(gradients) / divisor
            scales = compute_update_scales(norm, divisor, learning_rate)
            context.merge_call(partial(self._apply_gradients, use_sgd=use_sgd), (gradients, *scales))
            return tf.stack([loss / piece_count, norm])

        results = self._strategy.run(run_replica, (self._partition_batch(source), self._partition_batch(target)))
        return self._strategy.experimental_local_results(results)[0]

    def _partition_batch(self, ids: tf.Tensor) -> tf.Tensor:
        """[rows, length] -> [replicas, micro-batches, rows, length], with rows of padding to equalize the parts."""
        replica_count, micro_batch_count, _ = self._partitioning
        row_count, length = ids.shape if self._use_xla else tf.unstack(tf.shape(ids))
        rows_per_part = -(-row_count // (replica_count * micro_batch_count))
        ids = tf.pad(ids, [[0, rows_per_part * replica_count * micro_batch_count - row_count], [0, 0]])
        return tf.transpose(tf.reshape(ids, [rows_per_part, micro_batch_count, replica_count, length]), [2, 1, 0, 3])

    def _accumulate_gradients(
        self, source: tf.Tensor, target: tf.Tensor, progress: RunProgress, loss_scale: tf.Tensor
    ) -> GradientSums:
        _, micro_batch_count, is_pipelined = self._partitioning
        weights = self._objective.model.trainable_variables

        def compute_sums(indices: Iterable[Any]) -> GradientSums:
            parts = [self._objective.compute_loss_sum(source[index], target[index], progress) for index in indices]
            loss, piece_count = map(tf.add_n, zip(*parts, strict=True))
            # Unlike a `GradientTape`, this can colocate each gradient with its forward operation.
            gradients = tf.compat.v1.gradients(
                loss, [weight.value for weight in weights], loss_scale, colocate_gradients_with_ops=is_pipelined
            )
            return [loss, piece_count, *map(tf.convert_to_tensor, gradients)]

        if micro_batch_count == 1 or is_pipelined:
            return compute_sums(range(micro_batch_count))
        zeros = [tf.zeros(shape) for shape in [(), (), *(weight.shape for weight in weights)]]
        return tf.while_loop(
            lambda index, _: index < micro_batch_count,
            lambda index, totals: (index + 1, tf.nest.map_structure(tf.add, totals, compute_sums([index]))),
            (0, zeros),
            parallel_iterations=1,  # keeps the activations of only one micro-batch in memory
        )[1]

    def _apply_gradients(
        self, strategy: tf.distribute.Strategy, gradients: Sequence[tf.Tensor], *scales: tf.Tensor, use_sgd: bool
    ) -> None:
        """Update every replica's copy of each weight. This runs in the cross-replica context."""

        def update_copy(variable: tf.Variable, gradient: tf.Tensor, scale: tf.Tensor, learning_rate: tf.Tensor) -> None:
            with tf.device(variable.device) if self._partitioning.is_pipelined else nullcontext():
                gradient = tf.math.multiply_no_nan(gradient, scale)  # a scale of 0 also cancels NaN
                self._update_rule.update_weight(variable, gradient, learning_rate, use_sgd=use_sgd)

        for weight, gradient in zip(self._objective.model.trainable_variables, gradients, strict=True):
            strategy.extended.update(weight.value, update_copy, (gradient, *scales), group=False)
