"""Quantization-aware training and magnitude pruning, as a wrapper around any objective.

The variables stay dense float32. Each step runs on a compressed copy with a straight-through gradient, so small updates
accumulate and a pruned weight can recover. There is no mask or range to checkpoint or to synchronize among replicas.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

from gnmt_tf.config import CompressionSettings
from gnmt_tf.layers.projection import read_variable
from gnmt_tf.quantization import WEIGHT_BITS, Precision, compute_row_scales, get_max_level
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective, RunProgress
from gnmt_tf.training.objectives.model_optimization import LastValueQuantizer, PolynomialDecay
from gnmt_tf.training.objectives.weight_transforms import transform_kernels

THRESHOLD_SAMPLE_SIZE = 4096  # weights that estimate a pruning threshold; a full sort takes longer than the step


class CompressionAwareObjective(LikelihoodObjective):
    def __init__(self, objective: LikelihoodObjective, settings: CompressionSettings) -> None:
        super().__init__(objective.model)
        self._objective = objective
        self._settings = settings
        self._schedule = PolynomialDecay(0.0, settings.sparsity, begin_step=0, end_step=settings.pruning_steps)

    def compute_loss_sum(
        self, source: tf.Tensor, target: tf.Tensor, progress: RunProgress
    ) -> tuple[tf.Tensor, tf.Tensor]:
        sparsity = self._compute_sparsity(progress)

        def compress_straight_through(kernel: tf.Tensor) -> tf.Tensor:
            return kernel + tf.stop_gradient(self._compress_kernel(kernel, sparsity, THRESHOLD_SAMPLE_SIZE) - kernel)

        with transform_kernels(self.model, compress_straight_through):
            return self._objective.compute_loss_sum(source, target, progress)

    @contextmanager
    def use_final_weights(self) -> Iterator[None]:
        """Compress fully at any step. Otherwise an early, less sparse model would win the validation."""
        kernels = [weight for weight in self.model.trainable_weights if weight.name == "kernel"]
        dense_values = [kernel.numpy() for kernel in kernels]
        try:
            for kernel, values in zip(kernels, dense_values, strict=True):
                kernel.assign(self._compress_kernel(read_variable(kernel), self._settings.sparsity, values.size))
            yield
        finally:
            for kernel, values in zip(kernels, dense_values, strict=True):
                kernel.assign(values)

    def _compute_sparsity(self, progress: RunProgress) -> tf.Tensor:
        """Follow the schedule, accelerated if necessary to reach the target sparsity halfway through the run."""
        step, total_steps = (tf.cast(value, tf.float32) for value in progress)
        speedup = tf.maximum(tf.math.divide_no_nan(2.0 * self._settings.pruning_steps, total_steps), 1.0)
        return self._schedule(tf.cast(step * speedup, tf.int64))[1]

    def _compress_kernel(self, kernel: tf.Tensor, sparsity: tf.Tensor | float, sample_size: int) -> tf.Tensor:
        if self._settings.sparsity:
            kernel = _prune_kernel(kernel, sparsity, sample_size)
        precision = self._settings.precision
        return kernel if precision == "float32" else _quantize_kernel(kernel, precision)


def _prune_kernel(kernel: tf.Tensor, sparsity: tf.Tensor | float, sample_size: int) -> tf.Tensor:
    """Zero the fraction `sparsity` with the smallest magnitudes, by a threshold from `sample_size` weights."""
    weights, size = tf.reshape(kernel, [-1]), kernel.shape.num_elements()
    if sample_size < size:
        weights = tf.gather(weights, np.random.default_rng(0).choice(size, sample_size, replace=False))
    threshold = tf.gather(tf.sort(tf.abs(weights)), tf.cast(sparsity * min(size, sample_size), tf.int32))
    return tf.where(tf.abs(kernel) < threshold, 0.0, kernel)


def _quantize_kernel(kernel: tf.Tensor, precision: Precision) -> tf.Tensor:
    """Round `kernel` to the grid of an export with this `precision`."""
    scales = tf.expand_dims(compute_row_scales(kernel, precision, keras.ops), 1)
    # All scaled rows have the same range, so the quantizer needs no range variables.
    quantizer = LastValueQuantizer(WEIGHT_BITS[precision], per_axis=False, symmetric=True, narrow_range=True)
    bound = tf.constant(get_max_level(precision), tf.float32)
    return quantizer(kernel / scales, training=False, weights={"min_var": -bound, "max_var": bound}) * scales
