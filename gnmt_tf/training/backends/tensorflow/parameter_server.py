"""Downpour SGD: workers update shared weights asynchronously.

The coordinator sends a batch with each step, so only it needs the corpus and the run directory.
"""

import logging
import os
import re
import time
from collections import deque
from typing import Any

import tensorflow as tf

from gnmt_tf.console import log_message
from gnmt_tf.training.backends.base import Batch, StepResult
from gnmt_tf.training.backends.cluster import Cluster
from gnmt_tf.training.backends.tensorflow.devices import configure_gpus, describe_devices
from gnmt_tf.training.backends.tensorflow.step import TrainingStep
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.backends.tensorflow.timeouts import (
    POLL_INTERVAL_SECONDS,
    is_listening,
    join_cluster,
    make_peer_failure_error,
    wait_for_listeners,
)
from gnmt_tf.training.schedules import StepParameters

PENDING_STEPS_PER_WORKER = 4  # keeps the workers busy while the coordinator waits for the oldest step


class AsyncParameterServerStrategy(LocalStrategy):
    def __init__(self, cluster: Cluster, timeout: float) -> None:
        configure_gpus(None)
        with join_cluster(cluster, timeout):
            wait_for_listeners(cluster.addresses[1:], timeout)
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver(rpc_layer="grpc")
            strategy = tf.distribute.ParameterServerStrategy(resolver)
        worker_count, server_count = len(cluster.jobs["worker"]), len(cluster.jobs["ps"])
        super().__init__(strategy, f"asynchronous on a cluster (workers: {worker_count}, servers: {server_count})")
        self._coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
        self.peer_timeout = timeout
        self.max_pending_steps = PENDING_STEPS_PER_WORKER * worker_count
        self._pending_results: deque[Any] = deque()
        self._latest_result: StepResult | None = None
        self._failed_workers: set[str] = set()
        tf.get_logger().addFilter(self._filter_log_record)

    def __exit__(self, *exception_info: object) -> None:
        tf.get_logger().removeFilter(self._filter_log_record)
        if isinstance(exception_info[1], tf.errors.OpError):
            raise make_peer_failure_error(exception_info[1]) from None

    def run_step(self, step: TrainingStep, batch: Batch, parameters: StepParameters) -> StepResult:
        """Schedule the step, and return the result of an earlier one."""
        self._pending_results.append(self._coordinator.schedule(*step.get_step_function(batch, parameters)))
        if self._latest_result is None or len(self._pending_results) > self.max_pending_steps:
            with self.enforce_peer_timeout("a worker to finish a step"):
                self._latest_result = StepResult(*self._pending_results.popleft().fetch().tolist())
        return self._latest_result

    def wait_for_pending_steps(self) -> None:
        with self.enforce_peer_timeout("the workers to finish their steps"):
            self._coordinator.join()

    def _filter_log_record(self, record: logging.LogRecord) -> bool:
        """Replace TensorFlow's verbose error logs with one line per worker. Fatal errors are also raised."""
        if (match := re.match(r"Worker (\S+) failed", record.getMessage())) and match[1] not in self._failed_workers:
            self._failed_workers.add(match[1])
            log_message(f"Lost {match[1]}. The other workers continue, and it can be restarted.")
        return record.levelno != logging.ERROR


def run_server(cluster: Cluster, timeout: float) -> None:
    """Serve as a worker or a parameter server until the coordinator exits."""
    chief, task = cluster.addresses[0], cluster.task
    configure_gpus(None)
    # With one inter-op thread, which is TensorFlow's default on one core, a worker deadlocks.
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=max(os.cpu_count() or 1, 2))
    with join_cluster(cluster, timeout):
        server = tf.distribute.Server(dict(cluster.jobs), task.type, task.index, protocol="grpc", config=config)
        wait_for_listeners([chief], timeout)
    log_message(f"Serving as {task.type} {task.index} at {server.target}, on {describe_devices(1)}.")
    while is_listening(chief, timeout):
        time.sleep(POLL_INTERVAL_SECONDS)
    log_message("The coordinator has exited.")
