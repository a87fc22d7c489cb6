"""The interface between the trainer and the framework that computes the steps."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from gnmt_tf.data.batching import Batch as Batch
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.interrupts import InterruptFlag
from gnmt_tf.training.schedules import StepParameters
from gnmt_tf.training.warm_start import WarmStart


class StepResult(NamedTuple):
    loss: float  # per target piece
    gradient_norm: float  # before clipping. If it is not finite, the step did not change the weights.


class TrainingBackend(Protocol):
    """Owns the devices, the model and the optimizer. As a context manager, it spans the lifetime of a cluster."""

    description: str  # names the devices, such as "on the CPU"
    max_pending_steps: int  # the result of `train_step` lags by up to this many steps; final after `build`
    interrupt: InterruptFlag

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception_info: object) -> None: ...

    def build(self, run: RunDirectory, warm_start: WarmStart | None, shards_key: int) -> None:
        """Create the model and restore its state. `run` must hold the vocabulary and the shards of `shards_key`."""

    def count_weights(self) -> int:
        """Return the number of scalar weights in the model."""

    def iter_batches(self, first_step: int) -> Iterator[Batch]:
        """Return this process's batches from `first_step` on. A backend that compiles for their shapes does it now."""

    def train_step(self, batch: Batch, parameters: StepParameters) -> StepResult:
        """Start one update, and return the result of this step or of a recent one."""

    def wait_for_pending_steps(self) -> None:
        """Block until every started step has updated the weights."""

    def get_variables(self) -> list[np.ndarray]:
        """Return the weights, the dropout seeds and the optimizer state, in checkpoint order."""

    def use_final_weights(self) -> AbstractContextManager[None]:
        """Return the context for `translate` and `save_model`, in which the model has the weights to be kept."""

    def translate(self, sources: Sequence[str]) -> list[str]:
        """Translate `sources` for validation."""

    def save_model(self, path: Path) -> None:
        """Write the model to `path` atomically."""
