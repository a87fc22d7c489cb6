"""The client of a peer script, which runs in a separate process and Python environment."""

import json
import subprocess
from pathlib import Path
from typing import Self

PEER_DIRECTORY = Path(__file__).parent / "peers"


class BaselineProcess:
    """Runs `script` with `setup` as its JSON argument. `peers/serve.py` is the other side of the protocol."""

    def __init__(self, python: Path, script: str, setup: dict) -> None:
        command = [str(python), "-W", "ignore", str(PEER_DIRECTORY / script), json.dumps(setup)]
        self._script = script
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def time_job(self, **job: object) -> float:
        """Send `job` as one JSON line, and return the duration in seconds that the peer reports."""
        assert self._process.stdout
        print(json.dumps(job), file=self._process.stdin, flush=True)
        if not (response := self._process.stdout.readline()):
            raise RuntimeError(f"{self._script} exited with status {self._process.wait()} before it responded.")
        return float(response)
