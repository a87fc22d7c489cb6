"""How many distinct pairs of a clean corpus cleaning drops, and how much injected noise it catches.

DATA has the directories that `list_corpora` names. Each kind of noise replaces 30% of the pairs, in a copy of its own.
With --scale, it measures the CPU time and the peak memory of reading a corpus for training instead.
"""

import argparse
import random
import re
import resource
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from gnmt_tf import Corpus, UserError
from gnmt_tf.data.cleaning.cleaner import CorpusCleaner
from gnmt_tf.data.cleaning.pair_filter import Reason
from gnmt_tf.data.corpus import CorpusFile, Pair
from gnmt_tf.data.lines import read_lines
from gnmt_tf.data.training_data import TrainingData

NOISE_FRACTION = 0.3
MAX_NOISY_PAIRS = 6000
NOISE_KINDS = ["duplicate", "copy", "reversed", "third language", "length", "numbers"]
DIGITS = re.compile(r"\d+")


def list_corpora(data: Path) -> Iterator[tuple[str, Corpus]]:
    def open_aligned(stem: str, source: str, target: str) -> Corpus:
        return Corpus([data / f"{stem}.{source}.gz"], [data / f"{stem}.{target}.gz"])

    def open_file(name: str, languages: Pair | None = None) -> Corpus:
        return Corpus(files=[CorpusFile(data / name, languages)])

    yield "Tatoeba en-de", open_aligned("tatoeba-en-de/train", "en", "de")
    yield "Multi30k en-de", open_aligned("multi30k/raw/train", "en", "de")
    yield "Europarl en-fr", open_aligned("europarl-en-fr/train", "en", "fr")
    yield "newstest2013 en-de", open_aligned("news-en-de/newstest2013", "en", "de")
    yield "Firefox en-de", open_file("firefox-en-de/train.tsv.gz", ("1", "2"))
    yield "TICO-19 en-fr", open_file("formats/tico19.en-fr.tmx.gz")
    yield "Anki en-ko", open_file("formats/anki.en-ko.tsv", ("1", "2"))
    yield "NusaX id-jv", open_file("formats/nusax.csv", ("indonesian", "javanese"))
    for path in sorted(data.glob("ntrex/*.txt")):
        if path.stem != "eng":
            yield f"NTREX eng-{path.stem}", Corpus([data / "ntrex/eng.txt"], [path])


def classify_inputs(*inputs: Sequence[Pair]) -> np.ndarray:
    """Return the reasons of the first of `inputs`."""
    cleaner = CorpusCleaner()
    for index, pairs in enumerate(inputs):
        list(cleaner.scan_pairs(pairs, [Path(str(index))]))
    cleaner.compare_inputs([1] * len(inputs))
    list(cleaner.filter_pairs(0, inputs[0], classify=True))
    return cleaner.get_reasons(0)


def inject_noise(pairs: Sequence[Pair], kind: str, foreign_lines: Sequence[str]) -> tuple[list[Pair], np.ndarray]:
    """Return the noisy pairs, and the mask of the replaced ones."""
    rng, noisy_pairs, clean_pairs = random.Random(0), [], [pairs[0]]
    for index, (source, target) in enumerate(pairs):
        pair = source, target
        if index and rng.random() < NOISE_FRACTION:
            match kind:
                case "duplicate":
                    pair = rng.choice(clean_pairs)
                case "copy":
                    pair = source, source
                case "reversed":
                    pair = target, source
                case "third language":
                    pair = source, foreign_lines[index % len(foreign_lines)]
                case "length":  # a third of the target, or two more sentences
                    extended = " ".join([target, *(other for _, other in rng.sample(pairs, 2))])
                    pair = source, rng.choice([target[: len(target) // 3 + 1].strip(), extended])
                case "numbers" if DIGITS.search(source):
                    pair = source, DIGITS.sub(lambda match: str(int(match[0]) + rng.randint(1, 50)), target, count=1)
        else:
            clean_pairs.append(pair)
        noisy_pairs.append(pair)
    return noisy_pairs, np.array([noisy != pair for noisy, pair in zip(noisy_pairs, pairs, strict=True)])


def format_rejection(*inputs: Sequence[Pair]) -> str:
    try:
        classify_inputs(*inputs)
    except UserError:
        return "yes"
    return "no"


def measure_corpus(corpus: Corpus, foreign_lines: Sequence[str]) -> list[str]:
    pairs = [pair for pair in corpus if all(pair)]
    reasons = classify_inputs(pairs)
    reasons = reasons[reasons != Reason.DUPLICATE]
    cells, false_positive_rates = [f"{len(reasons):,}", f"{np.mean(reasons > 0):.2%}"], []
    pairs = list(dict.fromkeys(pairs))
    if len(pairs) > MAX_NOISY_PAIRS:
        pairs = random.Random(0).sample(pairs, MAX_NOISY_PAIRS)
    for kind in NOISE_KINDS:
        noisy_pairs, is_noise = inject_noise(pairs, kind, foreign_lines)
        reasons = classify_inputs(noisy_pairs)
        # A foreign line is unrelated to its source, so its length would often reveal it too.
        is_caught = reasons == Reason.LANGUAGE if kind == "third language" else reasons > 0
        cells.append(f"{np.mean(is_caught[is_noise]):.0%}" if is_noise.sum() >= 10 else "")
        false_positive_rates.append(np.mean(reasons[~is_noise] > 0))
    ordered_pairs = list(islice(corpus, MAX_NOISY_PAIRS))
    sources, targets = zip(*ordered_pairs, strict=True)
    shifted_pairs = list(zip(sources, [*targets[1:], targets[0]], strict=True))
    swapped_pairs = [(target, source) for source, target in pairs[-20:]]
    return [
        *cells,
        f"{max(false_positive_rates):.1%}",
        format_rejection(shifted_pairs),
        format_rejection(pairs[:-20], swapped_pairs),
    ]


def measure_scale(paths: Sequence[Path], *, clean: bool) -> None:
    start_time = time.process_time()
    data = TrainingData(Corpus(files=[CorpusFile(path, ("1", "2")) for path in paths]), None, clean=clean)
    peak_mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(*data.format_report(), f"{time.process_time() - start_time:.1f} CPU seconds, {peak_mebibytes:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", default="", help="a pattern for the names of the corpora")
    parser.add_argument("--extra", type=Path, nargs="+", default=[], help="more files, in any format of --corpus")
    parser.add_argument("--scale", nargs="+", metavar="TSV", help="files in DATA")
    parser.add_argument("--no-clean", action="store_true", help="the baseline of --scale")
    arguments = parser.parse_args()
    if arguments.scale:
        measure_scale([arguments.data / name for name in arguments.scale], clean=not arguments.no_clean)
        return
    french_lines, german_lines = (
        list(dict.fromkeys(read_lines(arguments.data / name)))
        for name in ("europarl-en-fr/train.fr.gz", "news-en-de/newstest2014.de.gz")
    )
    columns = ["Corpus", "Distinct pairs", "Dropped", *NOISE_KINDS, "Clean pairs dropped", "Shift", "Swap"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    extra_corpora = [(path.name, Corpus(files=[CorpusFile(path)])) for path in arguments.extra]
    for name, corpus in [*list_corpora(arguments.data), *extra_corpora]:
        if re.search(arguments.only, name):
            cells = measure_corpus(corpus, german_lines if "fr" in name else french_lines)
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
