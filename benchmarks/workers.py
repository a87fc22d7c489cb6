"""Compare the throughput of two one-core `multi_worker` processes on loopback with that of one process on one core.

Other arguments, such as the config and the corpus, are forwarded to `gnmt train`. Requires Linux and two cores.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack


def find_free_addresses(address_count: int) -> list[str]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(address_count)]
        return ["{}:{}".format(*server.getsockname()) for server in servers]


def measure_throughput(train_arguments: list[str], worker_count: int, batch_pieces: int, step_count: int) -> int:
    """Return the target pieces per second in the chief's last progress line."""
    overrides = [f"training.batch_pieces={batch_pieces}", f"training.max_steps={step_count}"]
    if worker_count > 1:
        overrides.append("training.strategy=multi_worker")
    cluster = {"worker": find_free_addresses(worker_count)}
    with tempfile.TemporaryDirectory() as run_path:
        command = [sys.executable, "-m", "gnmt_tf", "train", *train_arguments, "--output", run_path]
        command += [f"--set={override}" for override in overrides]
        processes = []
        for index, core in enumerate(sorted(os.sched_getaffinity(0))[:worker_count]):
            tf_config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            pinned_command = ["taskset", "--cpu-list", str(core), *command]
            environment = os.environ | {"TF_CONFIG": tf_config}
            processes.append(subprocess.Popen(pinned_command, env=environment, stderr=subprocess.PIPE))
        logs = [process.communicate()[1].decode() for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("".join(logs))
    return int(re.findall(r"([\d,]+) pieces/s", logs[0])[-1].replace(",", ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=2048, help="the batch size per worker, in pieces")
    parser.add_argument("--steps", type=int, default=70)
    arguments, train_arguments = parser.parse_known_args()
    baseline, distributed = (
        measure_throughput(train_arguments, worker_count, worker_count * arguments.pieces, arguments.steps)
        for worker_count in (1, 2)
    )
    print(f"Target pieces/s: 1 worker {baseline:,}, 2 workers {distributed:,}. Speedup: {distributed / baseline:.2f}.")


if __name__ == "__main__":
    main()
