"""The devices of a run, and the coordination among its processes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

import tensorflow as tf

from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.interrupts import InterruptFlag
from gnmt_tf.training.backends.tensorflow.step import TrainingStep
from gnmt_tf.training.backends.tensorflow.timeouts import exit_on_timeout
from gnmt_tf.training.schedules import StepParameters


class LocalStrategy:
    """Training in one process. The strategies for clusters extend it.

    Args:
        tf_strategy: Replicates the variables and the step.
        description: Names the devices in the log.
        pipeline_devices: The devices that hold the layers, in model-parallel training.
        use_xla: Whether batches are bucketed, and the step is compiled for each bucket.
    """

    worker_index = 0
    worker_count = 1  # the processes that each take a part of every batch
    max_pending_steps = 0
    peer_timeout: float | None = None  # in seconds

    def __init__(
        self,
        tf_strategy: tf.distribute.Strategy,
        description: str,
        *,
        pipeline_devices: Sequence[str] = (),
        use_xla: bool = False,
    ) -> None:
        self.tf_strategy = tf_strategy
        self.description = description
        self.pipeline_devices = pipeline_devices
        self.use_xla = use_xla
        self.interrupt = InterruptFlag()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        pass

    def enforce_peer_timeout(self, description: str) -> AbstractContextManager[None]:
        """Guard a call that waits for other processes. `description` completes the message "Waited ... for"."""
        return exit_on_timeout(self.peer_timeout, description) if self.peer_timeout else nullcontext()

    def start_workers(self, shards_key: int) -> None:
        """Notify the other workers that the run directory holds the vocabulary and the shards."""

    def run_step(self, step: TrainingStep, batch: Batch, parameters: StepParameters) -> StepResult:
        return step(*batch, parameters)

    def wait_for_pending_steps(self) -> None:
        """Block until every started step has updated the weights."""
