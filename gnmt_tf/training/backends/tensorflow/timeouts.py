"""Timeouts and error messages for waits on other processes of a cluster."""

import faulthandler
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import tensorflow as tf

from gnmt_tf.console import log_message
from gnmt_tf.errors import UserError
from gnmt_tf.training.backends.cluster import Cluster, parse_address

RESTART_ADVICE = "The last checkpoint is intact. Restart every process to resume."
CONNECT_TIMEOUT_SECONDS = 2
POLL_INTERVAL_SECONDS = 0.2


@contextmanager
def exit_on_timeout(seconds: float, description: str) -> Iterator[None]:
    """Exit with status 2 if the block exceeds `seconds`. A call that blocks in TensorFlow cannot be interrupted."""

    def exit_process() -> None:
        log_message(f"gnmt: Waited {seconds:g} s (training.peer_timeout) for {description}. {RESTART_ADVICE}")
        os._exit(2)

    timer = threading.Timer(seconds, exit_process)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def join_cluster(cluster: Cluster, seconds: float) -> Iterator[None]:
    """Guard the calls that open this process's port and connect to its peers."""
    task, port = cluster.task, parse_address(cluster.own_address)[1]
    if is_listening(cluster.own_address, CONNECT_TIMEOUT_SECONDS):
        raise UserError(
            f"TF_CONFIG.cluster.{task.type}.{task.index} is {cluster.own_address}, which another process is using. "
            "Stop it, choose another port, or check that each process has its own TF_CONFIG.task."
        )
    log_message(
        f"Joining as {task.type} {task.index}. TensorFlow opens port {port} on all interfaces, with no authentication."
    )
    # TensorFlow holds the GIL while it connects, so a Python timer could not fire if a peer died at that point.
    faulthandler.dump_traceback_later(2 * seconds + 10, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def wait_for_listeners(addresses: Sequence[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while addresses := [address for address in addresses if not is_listening(address, CONNECT_TIMEOUT_SECONDS)]:
        if time.monotonic() > deadline:
            raise UserError(
                f"Waited {seconds:g} s (training.peer_timeout) for {', '.join(addresses)} of TF_CONFIG.cluster. "
                "Start the same command there, or correct the address."
            )
        time.sleep(POLL_INTERVAL_SECONDS)


def is_listening(address: str, seconds: float) -> bool:
    try:
        socket.create_connection(parse_address(address), seconds).close()
    except OSError:
        return False
    return True


def make_peer_failure_error(error: tf.errors.OpError) -> UserError:
    preamble = (" ", "\t", "Graph execution error", "Detected at node", "<stack traces")
    cause = next((line for line in error.message.splitlines() if line and not line.startswith(preamble)), "no message")
    return UserError(
        f"A process of the cluster has failed or disconnected. {RESTART_ADVICE} TensorFlow reported: {cause}"
    )
