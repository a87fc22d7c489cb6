"""Timing and memory measurement that the benchmarks share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

GNMT_EXECUTABLE = Path(sys.executable).with_name("gnmt")
# A child inherits the peak RSS of the process that forks it, so a minimal interpreter starts the measured command.
PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
)


def run_interleaved[Name](systems: Mapping[Name, Callable[[], float]], round_count: int) -> dict[Name, list[float]]:
    """Return each system's duration in each round. They alternate, so that drift in CPU speed affects all equally."""
    durations: dict[Name, list[float]] = {name: [] for name in systems}
    for _ in range(round_count):
        for name, measure_duration in systems.items():
            durations[name].append(measure_duration())
    return durations


def time_calls(function: Callable[[list], object], items: list, *, is_batched: bool) -> float:
    """Return the seconds that `function` takes for `items`: in one call if `is_batched`, else in one call per item."""
    start_time = time.perf_counter()
    for batch in [items] if is_batched else ([item] for item in items):
        function(batch)
    return time.perf_counter() - start_time


def measure_command(*command: str | Path) -> tuple[float, float]:
    """Return the duration of `command` in seconds, and its peak resident memory in megabytes."""
    start_time = time.perf_counter()
    result = subprocess.run([sys.executable, "-S", "-c", PEAK_MEMORY_SCRIPT, *command], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - start_time, float(result.stdout)


def compute_milliseconds_per_item(durations: Sequence[float], item_count: int) -> float:
    """Return the median of `durations`, which are seconds for `item_count` items, in milliseconds per item."""
    return 1e3 * statistics.median(durations) / item_count


def format_median_and_range(values: Sequence[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def format_time_ratio(durations: Sequence[float], reference_durations: Sequence[float], digits: int = 2) -> str:
    """Format the median and range of the per-round ratios of `durations` to `reference_durations`."""
    pairs = zip(durations, reference_durations, strict=True)
    return format_median_and_range([duration / reference for duration, reference in pairs], digits)
