"""Time .tflite files on one core, interleaved on the same sentences, and time `Scorer` on run directories."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measurement import compute_milliseconds_per_item, run_interleaved, time_calls

from gnmt_tf import Scorer, Translator, read_pairs

UNBATCHED_SENTENCE_COUNT, BATCHED_SENTENCE_COUNT = 30, 120
ROUND_COUNT = 3


def time_functions(functions: list[Callable[[list], object]], items: list, *, is_batched: bool) -> list[str]:
    """Return each function's median milliseconds per item, formatted."""
    timers = [partial(time_calls, function, items, is_batched=is_batched) for function in functions]
    durations = run_interleaved(dict(enumerate(timers)), ROUND_COUNT)
    return [f"{compute_milliseconds_per_item(seconds, len(items)):.1f}" for seconds in durations.values()]


def time_exports(paths: list[Path], sentences: list[str]) -> tuple[list[str], list[str]]:
    """Return each export's milliseconds per sentence: unbatched, and batched."""
    functions: list[Callable[[list], object]] = [Translator.load(path, threads=1).search for path in paths]
    return (
        time_functions(functions, sentences[:UNBATCHED_SENTENCE_COUNT], is_batched=False),
        time_functions(functions, sentences[:BATCHED_SENTENCE_COUNT], is_batched=True),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("models", type=Path, nargs="+", help=".tflite files and run directories")
    arguments = parser.parse_args()
    pairs = read_pairs(arguments.source, arguments.target)
    export_paths = [path for path in arguments.models if path.is_file()]
    times = time_exports(export_paths, [source for source, _ in pairs])
    for path, unbatched_ms, batched_ms in zip(export_paths, *times, strict=True):
        print(f"{path.name}: {unbatched_ms} ms per sentence unbatched, {batched_ms} batched", flush=True)
    for path in arguments.models:
        if path not in export_paths:
            (scoring_ms,) = time_functions([Scorer.load(path).score], pairs, is_batched=True)
            print(f"{path.name}: {scoring_ms} ms per scored pair")


if __name__ == "__main__":
    main()
