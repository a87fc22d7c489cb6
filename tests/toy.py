"""A synthetic language pair that a tiny model learns in seconds: words are translated, and their order is reversed."""

import random
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
WORDS = {
    "red": "rot", "green": "grün", "blue": "blau", "dog": "Hund", "cat": "Katze", "bird": "Vogel",
    "house": "Haus", "tree": "Baum", "road": "Straße", "big": "groß", "small": "klein", "old": "alt",
}  # fmt: skip
TINY_MODEL = ["model.width=48", "model.attention_width=16", "model.dropout=0", "training.batch_pieces=256"]


def make_toy_pairs(count, seed):
    rng = random.Random(seed)
    sentences = [rng.sample(list(WORDS), rng.randint(2, 5)) for _ in range(count)]
    return [(" ".join(words) + ".", " ".join(WORDS[word] for word in reversed(words)) + "!") for words in sentences]


def write_pairs(directory, pairs, name="train"):
    paths = directory / f"{name}.en", directory / f"{name}.de"
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return paths


def make_train_arguments(files, output, *settings):
    options = [f"--set={setting}" for setting in [*TINY_MODEL, *settings]]
    return ["train", "--source", str(files[0]), "--target", str(files[1]), "--output", str(output), *options]


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=False, **options)


def read_directory_files(directory):
    """Return the content of each file by relative path, apart from the lock file."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def compute_accuracy(translations, pairs):
    return sum(text == target for text, (_, target) in zip(translations, pairs, strict=True)) / len(pairs)
