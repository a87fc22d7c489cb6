"""The training step as a pure JAX function: sum the loss, all-reduce, divide by the piece count, clip, and update."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np

from gnmt_tf.training.backends.update_rule import UpdateRule, compute_update_scales
from gnmt_tf.training.backends.variables import list_variables
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective, RunProgress
from gnmt_tf.training.schedules import StepParameters

Arrays = list[jax.Array]


def pack_step_parameters(parameters: StepParameters) -> tuple[np.ndarray, np.ndarray]:
    """Return the `counters` and `scalars` arguments of the step."""
    counters = np.array([parameters.step, parameters.total_steps], np.int32)
    return counters, np.array([parameters.learning_rate, parameters.delta, parameters.loss_scale], np.float32)


class JaxTrainingStep:
    """With a `distribution`, each of its devices takes an equal part of the rows of a batch."""

    def __init__(
        self,
        objective: LikelihoodObjective,
        update_rule: UpdateRule,
        micro_batch_count: int,
        distribution: keras.distribution.DataParallel | None,
    ) -> None:
        self._objective = objective
        self._model = objective.model
        self._update_rule = update_rule
        self._micro_batch_count = micro_batch_count
        self._distribution = distribution
        self._variables = list_variables(self._model, update_rule)
        self.model_variables = [*self._model.trainable_variables, *self._model.non_trainable_variables]

    def __call__(self, *arguments: Any, use_sgd: bool) -> tuple[Arrays, jax.Array]:
        """(values, source, target, counters, scalars) -> the new values, and [loss, gradient norm]."""
        run_replica = partial(self._run_replica, use_sgd=use_sgd)
        if not self._distribution:
            return run_replica(*arguments)
        # Automatic partitioning would lose the batch axis where the layers flatten [time, batch].
        replicated = jax.sharding.PartitionSpec()
        data = self._distribution.get_data_layout(arguments[1].shape).backend_layout
        in_specs = (replicated, data.spec, data.spec, replicated, replicated)
        return jax.shard_map(run_replica, mesh=data.mesh, in_specs=in_specs, out_specs=replicated, check_vma=False)(
            *arguments
        )

    def _run_replica(
        self,
        values: Arrays,
        source: jax.Array,
        target: jax.Array,
        counters: jax.Array,
        scalars: jax.Array,
        use_sgd: bool,
    ) -> tuple[Arrays, jax.Array]:
        model, progress, (learning_rate, delta, loss_scale) = self._model, RunProgress(*counters), scalars
        with keras.StatelessScope(list(zip(self._variables, values, strict=True))) as scope:
            model.delta.assign(delta)
            self._update_rule.set_step(progress.step)
            weights, state = (
                [scope.get_current_value(variable) for variable in variables]
                for variables in (model.trainable_variables, model.non_trainable_variables)
            )
            compute_sums = partial(self._compute_sums, weights, progress, loss_scale)
            state, sums = self._accumulate_sums(compute_sums, state, (source, target))
            if self._distribution:
                sums = jax.lax.psum(sums, self._distribution.batch_dim_name)
            loss, piece_count, *gradients = sums

            divisor = piece_count * loss_scale
            norm = jnp.sqrt(sum(jnp.sum(jnp.square(gradient)) for gradient in gradients)) / divisor
            scale, learning_rate = compute_update_scales(norm, divisor, learning_rate)
            for weight, gradient in zip(model.trainable_variables, gradients, strict=True):
                scaled_gradient = jnp.where(scale > 0, gradient * scale, 0)  # a scale of 0 also cancels NaN
                self._update_rule.update_weight(weight, scaled_gradient, learning_rate, use_sgd=use_sgd)
            for variable, value in zip(model.non_trainable_variables, state, strict=True):
                variable.assign(value)
        new_values = [scope.get_current_value(variable) for variable in self._variables]
        return new_values, jnp.stack([loss / piece_count, norm])

    def _accumulate_sums(self, compute_sums: Any, state: Arrays, batch: tuple[jax.Array, ...]) -> tuple[Arrays, Arrays]:
        """Add up `compute_sums` over the micro-batches, one at a time."""
        if self._micro_batch_count == 1:
            return compute_sums(state, batch)

        def add_sums(carry: tuple[Arrays, Arrays], micro_batch: Any) -> tuple[tuple[Arrays, Arrays], None]:
            state, sums = compute_sums(carry[0], micro_batch)
            return (state, jax.tree.map(jnp.add, carry[1], sums)), None

        zeros = [jnp.zeros(shape) for shape in [(), (), *(weight.shape for weight in self._model.trainable_variables)]]
        micro_batches = [ids.reshape(self._micro_batch_count, -1, ids.shape[1]) for ids in batch]
        return jax.lax.scan(add_sums, (state, zeros), micro_batches)[0]

    def _compute_sums(
        self, weights: Arrays, progress: RunProgress, loss_scale: jax.Array, state: Arrays, batch: Any
    ) -> tuple[Arrays, Arrays]:
        """Return the new non-trainable `state`, and the loss, the target piece count and each weight's gradient."""

        def compute_scaled_loss(weights: Arrays) -> tuple[jax.Array, tuple[Any, ...]]:
            with keras.StatelessScope(list(zip(self.model_variables, [*weights, *state], strict=True))) as scope:
                loss, piece_count = self._objective.compute_loss_sum(batch[0], batch[1], progress)
            new_state = [scope.get_current_value(variable) for variable in self._model.non_trainable_variables]
            return loss * loss_scale, (new_state, loss, piece_count)

        gradients, (new_state, loss, piece_count) = jax.grad(compute_scaled_loss, has_aux=True)(weights)
        return new_state, [loss, piece_count, *gradients]
