"""Train on a corpus, and on the same corpus with noise mixed in, and print both dev BLEU scores.

The noise is 30% of the mixed corpus, in about equal parts of the kinds in `cleaning.py`. `foreign` has lines in a
third language.
"""

import argparse
import json
import random
import subprocess
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from cleaning import NOISE_FRACTION, NOISE_KINDS, inject_noise
from measurement import GNMT_EXECUTABLE

from gnmt_tf import read_pairs
from gnmt_tf.data.corpus import Pair
from gnmt_tf.data.lines import read_lines
from gnmt_tf.run_directory import RunDirectory


def mix_in_noise(pairs: Sequence[Pair], foreign_lines: Sequence[str]) -> list[Pair]:
    rng, noise = random.Random(0), []
    missing_count = round(len(pairs) * NOISE_FRACTION / (1 - NOISE_FRACTION))
    candidates = [
        list(compress(*inject_noise(rng.sample(pairs, len(pairs)), kind, foreign_lines))) for kind in NOISE_KINDS
    ]
    for index, noisy_pairs in enumerate(sorted(candidates, key=len)):  # the other kinds make up for a scarce one
        noise += noisy_pairs[: (missing_count - len(noise)) // (len(candidates) - index)]
    return rng.sample([*pairs, *noise], len(pairs) + len(noise))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments, such as --set, go to `gnmt train`.")
    for name in "source", "target", "foreign", "work_directory":
        parser.add_argument(name, type=Path)
    arguments, train_arguments = parser.parse_known_args()
    pairs = read_pairs(arguments.source, arguments.target)
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    for name, corpus in ("clean", pairs), ("noisy", mix_in_noise(pairs, list(read_lines(arguments.foreign)))):
        run = RunDirectory(arguments.work_directory / name)
        corpus_path = run.path.with_suffix(".jsonl")
        corpus_path.write_text("".join(json.dumps({"source": one, "target": other}) + "\n" for one, other in corpus))
        command = [GNMT_EXECUTABLE, "train", "--corpus", corpus_path, "--output", run.path, *train_arguments]
        subprocess.run(command, check=True)
        print(f"{name}: {len(corpus):,} pairs, dev BLEU {run.load_metadata().dev_scores[-1].bleu:.2f}", flush=True)


if __name__ == "__main__":
    main()
