"""Checks on this machine's devices that each TensorFlow strategy and precision gives the single-device update.

python -m gnmt_tf.training.equivalence
"""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.config import Settings
from gnmt_tf.data.batching import Batch
from gnmt_tf.text.special_tokens import END
from gnmt_tf.training.backends.tensorflow.context import TrainingContext
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.backends.tensorflow.strategy_selection import create_strategy
from gnmt_tf.training.checkpoint import INITIAL_LOSS_SCALE
from gnmt_tf.training.schedules import StepParameters

VOCABULARY_SIZE = 260
SMALL_MODEL = {
    "model.width": 16,
    "model.encoder_layers": 2,
    "model.attention_width": 8,
    "model.dropout": 0,
    "model.product_dtype": "float32",
}
# Rows are assigned round-robin, so two replicas get 22 and 5 pieces of the first batch, and 6 and 0 of the second.
BATCH_LENGTHS = [[8, 2, 7, 3, 7], [6]]
TOLERANCES = {"float32": 1e-4, "float16": 5e-3, "bfloat16": 3e-2}  # the error's norm over the update's norm
LOGICAL_GPU_MEGABYTES = 1024


class Update(NamedTuple):
    loss: float
    weight_change: np.ndarray  # of all weights, flattened

    def compute_error(self, expected: Update) -> float:
        error_norm = np.linalg.norm(self.weight_change - expected.weight_change)
        return float(np.max([error_norm / np.linalg.norm(expected.weight_change), abs(self.loss / expected.loss - 1)]))


def create_small_context(overrides: dict[str, Any], strategy: LocalStrategy | None = None) -> TrainingContext:
    settings = Settings.from_flat_dict(SMALL_MODEL | overrides)
    return TrainingContext(VOCABULARY_SIZE, settings, strategy or create_strategy(settings.training, None))


def generate_batches() -> Iterator[Batch]:
    rng = np.random.default_rng(0)
    for lengths in BATCH_LENGTHS:
        positions, end_positions = np.arange(8), np.array(lengths)[:, np.newaxis] - 1
        ids = rng.integers(32, 256, (2, len(lengths), 8)) * (positions < end_positions)
        source, target = np.where(positions == end_positions, END, ids).astype(np.int32)
        yield source, target


def compute_updates(context: TrainingContext, loss_scale: float = 1.0) -> list[Update]:
    """Take one SGD step on each batch from fixed weights. Adam would hide a wrongly scaled gradient."""
    weights, updates = context.model.trainable_weights, []
    rng = np.random.default_rng(0)
    parameters = StepParameters(0, learning_rate=1.0, delta=2.0, use_sgd=True, loss_scale=loss_scale)
    for batch in generate_batches():
        initial_values = [rng.uniform(-0.5, 0.5, weight.shape).astype(np.float32) for weight in weights]
        for weight, values in zip(weights, initial_values, strict=True):
            weight.assign(values)
        loss, _ = context.step(*batch, parameters)
        changes = [weight.numpy() - values for weight, values in zip(weights, initial_values, strict=True)]
        updates.append(Update(loss, np.concatenate(changes, axis=None)))
    return updates


def configure_cases() -> dict[str, dict[str, Any]]:
    """Return the settings of each case by name. A single GPU is split into two logical devices."""
    if tf.config.list_physical_devices("TPU"):
        tpu = {"training.strategy": "tpu", "model.product_dtype": "bfloat16"}  # TPU matmuls are always bfloat16
        return {"tpu": tpu, "tpu, accumulating": tpu | {"training.micro_batches": 2}}
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) == 1:
        halves = [tf.config.LogicalDeviceConfiguration(memory_limit=LOGICAL_GPU_MEGABYTES)] * 2
        tf.config.set_logical_device_configuration(gpus[0], halves)
    multi_device = {"training.devices": max(len(gpus), 2)}
    return {
        "mirrored": multi_device,
        "mirrored, accumulating": multi_device | {"training.micro_batches": 2},
        "model_parallel": multi_device | {"training.strategy": "model_parallel"},
        "bfloat16": {"training.devices": 1, "model.product_dtype": "bfloat16"},
        "float16": {"training.devices": 1, "model.product_dtype": "float16"},
    }


def main() -> int:
    tf.config.experimental.enable_tensor_float_32_execution(False)
    results = {}
    for name, overrides in configure_cases().items():
        context = create_small_context(overrides)
        dtype = context.model.settings.product_dtype
        results[name] = compute_updates(context, INITIAL_LOSS_SCALE if dtype == "float16" else 1.0), TOLERANCES[dtype]
    with tf.device("CPU:0"):
        expected = compute_updates(create_small_context({}, LocalStrategy(tf.distribute.get_strategy(), "on the CPU")))

    print("Devices:", *(device.name for device in tf.config.list_logical_devices()))
    failure_count = 0
    for name, (actual, tolerance) in results.items():
        error = np.max([update.compute_error(reference) for update, reference in zip(actual, expected, strict=True)])
        has_passed = error <= tolerance
        failure_count += not has_passed
        print(f"{'ok' if has_passed else 'FAILED':8}{name:24}error {error:.1e}, tolerance {tolerance:.0e}")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
