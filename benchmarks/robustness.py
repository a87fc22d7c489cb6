"""Measures the text rules of a .tflite file, in the stock interpreter with no code around it.

Names are the capitalized words that a news text and its translation share and the training text lacks. They and the
protected spans replace --name in dev sentences, and numbers replace English number words.
"""

import argparse
import random
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import sacrebleu
from ai_edge_litert.interpreter import Interpreter

from gnmt_tf import read_pairs
from gnmt_tf.data.lines import read_lines
from gnmt_tf.limits import INPUT_BYTES

Translate = Callable[[Sequence[str], int], list[str]]
BATCH_SIZE, CASE_COUNT, TIMED_LINE_COUNT, ROUND_COUNT = 16, 300, 240, 5
TYPING_STYLES = {
    "as written": lambda line: line,
    "capitals": str.upper,
    "title case": lambda line: re.sub(r"(?<![\w'’])\w", lambda letter: letter[0].upper(), line),
    "no apostrophes": lambda line: re.sub(r"(?<=\w)['’](?=\w)", "", line),
    "lower case": str.lower,
    "curly quotes": lambda line: re.sub(r'"(\b[^"]*)"', r"“\1”", line).replace("'", "’"),
}
NUMBER_FORMATS = [
    "{0}",
    "{0:,}",
    "{1:.2f}",
    "-{2}",
    "€{0}",
    "${1:.2f}",
    "{2}%",
    "{2} mg",
    "{2}-{0}",
    "1.{2}.0",
    "+44 20 {0}",
]
SPANS = ["%s", "{name}", "%1$s", "${USER}", "https://example.org/a?b=1", "s3://x/y.txt", "a.b@example.org", "`ls -l`"]
SPANS += ["/usr/bin", "😀", "Łukasz Żółć", "Привет"]
NUMBER_WORDS = r"(?<= )(?:two|three|four|five|six|seven|eight|nine|ten|twenty|thirty)(?= (?!hundred|thousand)|\.$)"


def load_translate_function(path: Path) -> Translate:
    runner = Interpreter(str(path), num_threads=1).get_signature_runner("translate")

    def translate(lines: Sequence[str], batch_size: int) -> list[str]:
        order, outputs = sorted(range(len(lines)), key=lambda index: len(lines[index])), {}
        for start in range(0, len(order), batch_size):
            indices = order[start : start + batch_size]
            rows = np.array([lines[index].encode() for index in indices], f"S{INPUT_BYTES}")
            texts = runner(text=rows.view(np.uint8).reshape(-1, INPUT_BYTES))["text"]
            outputs |= {index: row.tobytes().rstrip(b"\0") for index, row in zip(indices, texts, strict=True)}
        return [outputs[index].decode(errors="replace") for index in range(len(lines))]

    return translate


def find_unseen_names(news: list[tuple[str, str]], training_path: Path) -> list[str]:
    seen = {word.lower() for line in read_lines(training_path) for word in re.findall(r"\w+", line)}
    shared = (set(re.findall(r"(?<= )[A-Z][a-z]{2,}\b", one)) & set(re.findall(r"\w+", other)) for one, other in news)
    return sorted({name for names in shared for name in names if name.lower() not in seen})


def has_number(number: str, translation: str) -> bool:
    """Separators may be localized, and a currency sign may follow its amount."""
    text = re.sub(r"(?<=\d)[.,\s](?=\d)", ".", translation).replace("–", "-").replace("−", "-")
    sign, digits, unit = re.fullmatch(r"([$€]?)(.*\d) ?(.*)", re.sub(r"(?<=\d)[, ](?=\d)", ".", number)).groups()
    digits, affix = rf"(?<![\d-]){re.escape(digits)}(?!\.?\d)", re.escape(sign + unit)
    return bool(re.search(rf"{affix}\s?{digits}|{digits}\s?{affix}", text))


def measure_quality(translate: Translate, pairs: list[tuple[str, str]]) -> None:
    sources, references = zip(*pairs, strict=True)
    for style, retype in TYPING_STYLES.items():
        outputs = translate(list(map(retype, sources)), BATCH_SIZE)
        cased, uncased = (sacrebleu.corpus_bleu(outputs, [references], lowercase=flag).score for flag in (False, True))
        print(f"  {style}: {cased:.2f} BLEU, {uncased:.2f} uncased")


def measure_copying(translate: Translate, sources: Sequence[str], name: str, unseen_names: list[str]) -> None:
    rng, name_slot = random.Random(0), rf"\b{re.escape(name)}\b(?!')"

    def sample_number() -> str:
        return rng.choice(NUMBER_FORMATS).format(rng.randint(100, 10**7), rng.uniform(1, 999), rng.randint(2, 99))

    def is_copied_once(span: str, translation: str) -> bool:
        return translation.count(span) == 1

    def encloses_name(_: str, translation: str) -> bool:
        return bool(re.search(rf"<b>(\w+['’])?{re.escape(name)}</b>", translation))  # as in "l'Europe"

    kinds = {
        "numbers": (NUMBER_WORDS, sample_number, has_number),
        "protected spans": (name_slot, lambda: rng.choice(SPANS), is_copied_once),
        "tags": (
            name_slot,
            lambda: f"<b>{name}</b>",
            lambda _, text: bool(re.fullmatch("[^<]*<b>[^<]*</b>[^<]*", text)),
        ),
        "tags around the right word": (name_slot, lambda: f"<b>{name}</b>", encloses_name),
        "unseen names": (name_slot, lambda: rng.choice(unseen_names), is_copied_once),
    }
    for kind, (slot, sample_filler, is_kept) in kinds.items():
        frames = [parts for parts in (re.split(slot, source) for source in sources) if len(parts) == 2]
        fillers = [sample_filler() for _ in range(CASE_COUNT)]
        outputs = translate(
            [filler.join(frames[index % len(frames)]) for index, filler in enumerate(fillers)], BATCH_SIZE
        )
        print(f"  {kind}: {sum(map(is_kept, fillers, outputs, strict=True)) / CASE_COUNT:.1%} kept")


def compare_speed(translate: Translate, baseline: Translate, sources: Sequence[str]) -> None:
    lines = sources[:: max(len(sources) // TIMED_LINE_COUNT, 1)]
    for batch_size in 1, BATCH_SIZE:
        seconds = np.zeros((ROUND_COUNT, 2))
        for round_index, column in np.ndindex(seconds.shape):
            start_time = time.process_time()
            (translate, baseline)[column](lines, batch_size)
            seconds[round_index, column] = time.process_time() - start_time
        with_rules, without_rules = np.median(seconds, axis=0) * 1000 / len(lines)
        ratio = median(seconds[:, 0] / seconds[:, 1])
        print(f"Batches of {batch_size}: {with_rules:.2f} ms a line against {without_rules:.2f}, {ratio:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--dev", type=Path, nargs=2, required=True)
    parser.add_argument("--news", type=Path, nargs=2, required=True)
    parser.add_argument("--training-source", type=Path, required=True)
    parser.add_argument("--name", default="Tom")
    parser.add_argument("--baseline", type=Path, help="an export of the same weights without the text rules")
    arguments = parser.parse_args()
    pairs = read_pairs(*arguments.dev)
    sources = [source for source, _ in pairs]
    unseen_names = find_unseen_names(read_pairs(*arguments.news), arguments.training_source)
    functions = {path: load_translate_function(path) for path in (arguments.model, arguments.baseline) if path}
    for path, translate in functions.items():
        print(path)
        measure_quality(translate, pairs)
        measure_copying(translate, sources, arguments.name, unseen_names)
    if arguments.baseline:
        compare_speed(functions[arguments.model], functions[arguments.baseline], sources)


if __name__ == "__main__":
    main()
