"""Synchronous training across processes. The chief broadcasts the parameters of each step to the other workers."""

import socket
from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np
import tensorflow as tf

from gnmt_tf.errors import UserError
from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.cluster import Cluster, parse_address
from gnmt_tf.training.backends.tensorflow.devices import configure_gpus, describe_devices, has_gpu
from gnmt_tf.training.backends.tensorflow.step import TrainingStep
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.backends.tensorflow.timeouts import join_cluster, make_peer_failure_error, wait_for_listeners
from gnmt_tf.training.schedules import StepParameters


class WorkerCommand(IntEnum):
    START = 1
    STEP = 2
    FINISH = 3
    ABORT = 4


class MultiWorkerStrategy(LocalStrategy):
    def __init__(self, cluster: Cluster, timeout: float) -> None:
        configure_gpus(None)
        with join_cluster(cluster, timeout):
            # Rendezvous on plain sockets first, where a timeout can name the missing peer.
            host, port = parse_address(cluster.own_address)
            with socket.create_server(("", port), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
                wait_for_listeners(cluster.addresses, timeout)
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        self.worker_index = cluster.addresses.index(cluster.own_address)
        self.worker_count = len(cluster.addresses)
        self.peer_timeout = timeout
        devices = describe_devices(len(strategy.extended.worker_devices))
        super().__init__(strategy, f"mirrored on {devices} of each of {self.worker_count} workers", use_xla=has_gpu())
        self._all_reduce = tf.function(self._sum_over_workers, autograph=False)

    def __exit__(self, *exception_info: object) -> None:
        exception = exception_info[1]
        if isinstance(exception, tf.errors.OpError):
            raise make_peer_failure_error(exception) from None
        if self.worker_index == 0:
            self._broadcast_command(WorkerCommand.ABORT if exception else WorkerCommand.FINISH)

    def start_workers(self, shards_key: int) -> None:
        self._broadcast_command(WorkerCommand.START, [shards_key])

    def run_step(self, step: TrainingStep, batch: Batch, parameters: StepParameters) -> StepResult:
        self._broadcast_command(WorkerCommand.STEP, parameters)
        with self.enforce_peer_timeout("the other workers' gradients"):
            return step(*batch, parameters)

    def receive_shards_key(self) -> int | None:
        """On a non-chief worker, wait for the chief's `shards_key`. Return None if there is nothing to train."""
        return next((int(key) for key, *_ in self._receive_commands()), None)

    def receive_step_parameters(self) -> Iterator[StepParameters]:
        """On a non-chief worker, yield the parameters of each step."""
        for step, learning_rate, delta, use_sgd, loss_scale, total_steps in self._receive_commands():
            yield StepParameters(int(step), learning_rate, delta, bool(use_sgd), loss_scale, int(total_steps))

    def _broadcast_command(self, command: WorkerCommand, arguments: Sequence[float] = ()) -> None:
        with self.enforce_peer_timeout("the other workers"):
            self._exchange_message([command, *arguments])

    def _receive_commands(self) -> Iterator[list[float]]:
        """Yield the arguments of each command. There is no timeout: TensorFlow's heartbeats detect a dead chief."""
        while True:
            command, *arguments = self._exchange_message([])
            if command == WorkerCommand.FINISH:
                return
            if command == WorkerCommand.ABORT:
                if self.interrupt.is_set:
                    raise KeyboardInterrupt
                raise UserError("The chief has stopped. Its log gives the cause.")
            yield arguments

    def _exchange_message(self, message: Sequence[float]) -> list[float]:
        """Broadcast the chief's `message`, to which the others add zeros, and any worker's interrupt flag."""
        values = np.zeros(2 + len(StepParameters._fields))
        values[: 1 + len(message)] = self.interrupt.is_set, *message
        interrupt_count, *received = self._all_reduce(values).numpy().tolist()
        self.interrupt.is_set |= bool(interrupt_count)
        return received

    def _sum_over_workers(self, values: tf.Tensor) -> tf.Tensor:
        strategy = self.tf_strategy

        def run_replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            is_first_replica = tf.equal(context.replica_id_in_sync_group % len(strategy.extended.worker_devices), 0)
            return context.all_reduce("SUM", values * tf.cast(is_first_replica, values.dtype))

        return strategy.experimental_local_results(strategy.run(run_replica))[0]
