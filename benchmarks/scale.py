"""Measure the preparation time and peak memory of `gnmt train` as a function of the corpus size.

Each synthetic pair is the first half of one input pair, concatenated with the second half of another.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measurement import GNMT_EXECUTABLE, measure_command

from gnmt_tf import read_pairs

STEP_COUNT = 10
OVERRIDES = [
    "text.vocabulary_size=8000",
    "text.augment=false",
    "model.width=256",
    "model.encoder_layers=3",
    "model.decoder_layers=2",
    "model.attention_width=64",
    "training.batch_pieces=2048",
    f"training.max_steps={STEP_COUNT}",
]


def write_synthetic_lines(path: Path, lines: Sequence[str], line_count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for line_index in range(line_count):
            offset, index = divmod(line_index, len(lines))
            first, second = lines[index], lines[(index + offset) % len(lines)]
            print(first[: len(first) // 2] + second[len(second) // 2 :], file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--pairs", type=int, nargs="+", default=[200_000, 2_000_000], help="corpus sizes in pairs")
    arguments = parser.parse_args()
    sources, targets = zip(*read_pairs(arguments.source, arguments.target), strict=True)
    for pair_count in arguments.pairs:
        with tempfile.TemporaryDirectory() as directory:
            options = [f"--output={Path(directory, 'run')}", *(f"--set={override}" for override in OVERRIDES)]
            for side, lines in ("source", sources), ("target", targets):
                train_path, dev_path = Path(directory, side), Path(directory, f"dev-{side}")
                write_synthetic_lines(train_path, lines, pair_count)
                dev_path.write_text(lines[0], "utf-8")
                options += [f"--{side}={train_path}", f"--dev-{side}={dev_path}"]
            seconds, megabytes = measure_command(GNMT_EXECUTABLE, "train", *options)
        print(
            f"{pair_count:,} pairs: {seconds:.0f} s for preparation and {STEP_COUNT} steps, peak {megabytes:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
