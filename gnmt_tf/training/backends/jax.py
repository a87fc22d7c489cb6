"""The training backend on JAX. It imports no TensorFlow.

All variables live in one list of device arrays, which each step donates and replaces. The Keras variables only give
that list its order, and receive the weights for validation.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import jax
import keras
import numpy as np

from gnmt_tf.config import Settings, TrainingSettings
from gnmt_tf.data.batching import Batcher, pad_rows
from gnmt_tf.data.shards import list_shard_paths, prefetch_batches, repeat_batches, select_shard_buckets
from gnmt_tf.errors import UserError
from gnmt_tf.model.saving import save_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.special_tokens import END
from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.gpu_diagnosis import log_unused_gpu
from gnmt_tf.training.backends.interrupts import InterruptFlag
from gnmt_tf.training.backends.jax_greedy_search import GreedyTranslator
from gnmt_tf.training.backends.jax_step import JaxTrainingStep, pack_step_parameters
from gnmt_tf.training.backends.update_rule import UpdateRule
from gnmt_tf.training.backends.variables import create_model, list_variables, restore_variables
from gnmt_tf.training.objectives.selection import create_objective
from gnmt_tf.training.schedules import StepParameters, compute_step_parameters
from gnmt_tf.training.warm_start import WarmStart

ACCELERATOR_PENDING_STEPS = 8  # enough queued work to cover the loading of a shard
# Autotuning every matmul of every bucket would dominate compilation on a GPU, so use cuBLAS with its own heuristics.
COMPILER_OPTIONS = {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0}


class JaxTrainingBackend:
    """Implements `TrainingBackend` with data parallelism over this machine's devices."""

    def __init__(self, settings: Settings) -> None:
        check_settings_supported(settings)
        self._devices = _select_devices(settings.training)
        self._platform = self._devices[0].platform
        self._compiler_options = {} if self._platform == "tpu" else COMPILER_OPTIONS
        self._distribution = None
        self._variable_sharding: Any = self._devices[0]
        if len(self._devices) > 1:
            self._distribution = keras.distribution.DataParallel(devices=self._devices)
            self._variable_sharding = keras.distribution.TensorLayout([], self._distribution.device_mesh).backend_layout
        self.description = _describe_devices(self._devices)
        self.max_pending_steps = 1 if self._platform == "cpu" else ACCELERATOR_PENDING_STEPS
        self.interrupt = InterruptFlag()
        self._executables: dict[tuple[Any, ...], Any] = {}  # by (use_sgd, source shape, target shape)
        self._pending_results: deque[jax.Array] = deque()
        self._latest_result: StepResult | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        pass

    def build(self, run: RunDirectory, warm_start: WarmStart | None, shards_key: int) -> None:
        settings, vocabulary = run.load_settings(), run.load_vocabulary()
        check_settings_supported(settings)  # a resumed run has settings that the command did not repeat
        self._settings = settings.training
        self._shard_paths = list_shard_paths(run.shards_path(shards_key))
        self._model = create_model(len(vocabulary), settings)
        update_rule = UpdateRule(self._model.trainable_variables, settings.training)
        self._variables = list_variables(self._model, update_rule)
        restore_variables(self._model, self._variables, run, warm_start)
        self._set_values([variable.numpy() for variable in self._variables])
        objective, micro_batch_count = create_objective(self._model, settings), settings.training.micro_batches or 1
        self._step = JaxTrainingStep(objective, update_rule, micro_batch_count, self._distribution)
        self._row_multiple = len(self._devices) * micro_batch_count
        self._translator = GreedyTranslator(self._model, vocabulary, self._compiler_options)
        if settings.model.product_dtype == "float16":
            self.max_pending_steps = 0  # the loss scale must react to an overflow before the next step

    def count_weights(self) -> int:
        return self._model.count_params()

    def iter_batches(self, first_step: int) -> Iterator[Batch]:
        batch_pieces = self._settings.batch_pieces
        buckets = select_shard_buckets(self._shard_paths, batch_pieces)
        examples = [pad_rows(np.full(bucket, END, np.int32), self._row_multiple) for bucket in buckets]
        self._warm_up([(ids, ids) for ids in examples], compute_step_parameters(first_step, None, self._settings))
        batcher = Batcher(batch_pieces, buckets)
        return prefetch_batches(repeat_batches(self._shard_paths, batcher, self._settings.seed, first_step))

    def train_step(self, batch: Batch, parameters: StepParameters) -> StepResult:
        source, target = (pad_rows(ids, self._row_multiple) for ids in batch)
        result = self._dispatch_step((source, target), parameters)
        result.copy_to_host_async()
        self._pending_results.append(result)
        if self._latest_result is None or len(self._pending_results) > self.max_pending_steps:
            self._latest_result = StepResult(*np.asarray(self._pending_results.popleft()).tolist())
        return self._latest_result

    def wait_for_pending_steps(self) -> None:
        jax.block_until_ready(self._values)

    def get_variables(self) -> list[np.ndarray]:
        return [np.array(value) for value in jax.device_get(self._values)]

    @contextmanager
    def use_final_weights(self) -> Iterator[None]:
        for variable, value in zip(self._step.model_variables, self._values, strict=False):
            variable.assign(np.array(value))  # a copy, because the next step invalidates `value`
        yield

    def translate(self, sources: Sequence[str]) -> list[str]:
        return self._translator.translate(sources)

    def save_model(self, path: Path) -> None:
        save_model(self._model, path)

    def _set_values(self, arrays: list[np.ndarray]) -> None:
        self._values = jax.device_put(arrays, self._variable_sharding)

    def _dispatch_step(self, batch: Batch, parameters: StepParameters) -> jax.Array:
        key = _get_executable_key(batch, parameters)
        if key not in self._executables:
            self._executables[key] = self._lower_step(batch, parameters).compile(self._compiler_options)
        self._values, result = self._executables[key](self._values, *batch, *pack_step_parameters(parameters))
        return result

    def _lower_step(self, batch: Batch, parameters: StepParameters) -> Any:
        function = jax.jit(partial(self._step, use_sgd=parameters.use_sgd), donate_argnums=0)
        return function.lower(self._values, *batch, *pack_step_parameters(parameters))

    def _warm_up(self, batches: Sequence[Batch], parameters: StepParameters) -> None:
        """Compile, run and undo a step on each of `batches`, so that no one-time cost distorts the step time."""
        with ThreadPoolExecutor(os.cpu_count()) as executor:  # tracing holds the GIL, and compiling releases it
            futures = {
                _get_executable_key(batch, parameters): executor.submit(
                    self._lower_step(batch, parameters).compile, self._compiler_options
                )
                for batch in batches
            }
        self._executables |= {key: future.result() for key, future in futures.items()}
        arrays = self.get_variables()
        for batch in reversed(batches):  # the longest bucket needs the most memory, which the others then reuse
            self._dispatch_step(batch, parameters).block_until_ready()
        self._set_values(arrays)


def check_settings_supported(settings: Settings) -> None:
    """Raise `UserError` if `settings` request something that only TensorFlow implements."""
    supported_values: dict[str, list[Any]] = {
        "training.strategy": ["mirrored", "tpu"],
        "refinement.enabled": [False],
        "compression.precision": ["float32"],
        "compression.sparsity": [0],
    }
    values = settings.to_flat_dict()
    if unsupported := [f"{key}={values[key]}" for key, valid in supported_values.items() if values[key] not in valid]:
        raise UserError(
            f"KERAS_BACKEND is jax, but only TensorFlow implements {' and '.join(unsupported)}. "
            "Repeat this command with KERAS_BACKEND=tensorflow."
        )


def _get_executable_key(batch: Batch, parameters: StepParameters) -> tuple[Any, ...]:
    return parameters.use_sgd, batch[0].shape, batch[1].shape


def _select_devices(settings: TrainingSettings) -> list[Any]:
    """Return the first `settings.devices` accelerators, or all. Without one, split the CPU into that many devices."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if settings.devices:
        with suppress(RuntimeError):  # the calling program has already initialized the devices
            jax.config.update("jax_num_cpu_devices", settings.devices)
    devices = jax.local_devices()
    platform = devices[0].platform
    if settings.strategy == "tpu" and platform != "tpu":
        raise UserError('training.strategy is tpu, but JAX sees no TPU. On a TPU VM, run `pip install "jax[tpu]"`.')
    if settings.devices and settings.devices > len(devices):
        raise UserError(
            f"training.devices is {settings.devices}, but JAX sees only {len(devices)} {platform.upper()}. "
            f"Set training.devices={len(devices)}."
        )
    if platform == "cpu":
        log_unused_gpu('pip install "jax[cuda13]"', platform_variable="JAX_PLATFORMS")
    return devices[: settings.devices or (1 if platform == "cpu" else None)]


def _describe_devices(devices: Sequence[Any]) -> str:
    count, platform = len(devices), devices[0].platform
    if platform == "cpu":
        return "with JAX on the CPU" if count == 1 else f"with JAX on {count} logical CPU devices"
    return f"with JAX on {count} {platform.upper()}{'s' if count > 1 else ''} ({devices[0].device_kind})"
