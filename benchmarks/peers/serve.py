"""The server side of `benchmarks/baseline_process.py`."""

import json
import sys
from collections.abc import Callable


def serve_jobs(create_timer: Callable[..., Callable[..., float]]) -> None:
    """Pass the JSON argument to `create_timer`. Then print the duration in seconds of each JSON job on stdin."""
    time_job = create_timer(**json.loads(sys.argv[1]))
    for line in sys.stdin:
        print(time_job(**json.loads(line)), flush=True)
