"""Subprocesses that start quickly, because their fork server has imported TensorFlow without initializing it."""

import json
import multiprocessing
import os
import socket
import sys
import time
from contextlib import ExitStack, contextmanager

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["gnmt_tf.training.preparation", "gnmt_tf.training.backends.tensorflow.backend"])
TIMEOUT_SECONDS = 240


class Process:
    """Runs `script` with `arguments` in `sys.argv`. Its output goes to the file `log`."""

    def __init__(self, log, script, arguments=(), **environment):
        self.log = log
        log.touch()
        self._process = CONTEXT.Process(target=_run_script, args=(log, script, list(map(str, arguments)), environment))
        self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self._process.kill()
        self._process.join()

    def wait_for_exit_code(self, timeout=TIMEOUT_SECONDS):
        self._process.join(timeout)
        assert self._process.exitcode is not None, f"Still running after {timeout} s:\n{self.read_output()}"
        return self._process.exitcode

    def read_output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert self._process.is_alive(), self.read_output()
            assert time.monotonic() < deadline, self.read_output()
            time.sleep(0.02)


MAIN_SCRIPT = "import sys; from gnmt_tf.cli import main; sys.exit(main(sys.argv[1:]))"


@contextmanager
def start_cluster(directory, jobs, arguments, absent=(), **environment):
    """Start `gnmt` on loopback for each task of `jobs`, such as {"worker": 2}. Yield them by name: "worker0"."""
    with ExitStack() as stack:
        addresses = {
            job: [
                f"127.0.0.1:{stack.enter_context(socket.create_server(('127.0.0.1', 0))).getsockname()[1]}"
                for _ in range(count)
            ]
            for job, count in jobs.items()
        }
    with ExitStack() as stack:
        processes = {}
        for job, count in jobs.items():
            for index in range(count):
                if (name := f"{job}{index}") not in absent:
                    config = json.dumps({"cluster": addresses, "task": {"type": job, "index": index}})
                    processes[name] = stack.enter_context(
                        Process(directory / f"{name}.log", MAIN_SCRIPT, arguments, TF_CONFIG=config, **environment)
                    )
        yield processes


def _run_script(log, script, arguments, environment):
    os.environ.update(environment)
    with log.open("w") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = arguments
    exec(script, {"__name__": "__main__"})
