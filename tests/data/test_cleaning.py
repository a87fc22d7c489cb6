"""Cleaning and weights. The languages are synthetic: each has its own syllables, and word n translates word n."""

import csv
import json
import random
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from toy import make_toy_pairs, make_train_arguments, write_pairs

from gnmt_tf import Corpus, UserError
from gnmt_tf.cli import main
from gnmt_tf.config import Settings
from gnmt_tf.data import shards
from gnmt_tf.data.cleaning import cleaner
from gnmt_tf.data.cleaning.numbers import has_conflicting_numbers
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import FileError
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.vocabulary import Vocabulary

ALPHABETS = {
    "latin": "abdegiklmnoprstu",
    "cyrillic": "абвгдеиклмнопрст",
    "han": "".join(map(chr, range(0x4E00, 0x4E80))),
}
WORD_COUNT = 300


@cache
def make_language(seed, script="latin"):
    rng, is_han = random.Random(seed), script == "han"
    syllables = ["".join(rng.choices(ALPHABETS[script], k=1 if is_han else 2)) for _ in range(60)]
    return ["".join(rng.choices(syllables, k=1 + index % 3)) + " " * (not is_han) for index in range(WORD_COUNT)]


def make_sentences(count, *languages, seed=0, word_counts=(5, 20)):
    """Return a tuple of distinct translations for each sentence. Every fourth one starts with a number."""
    rng, rows = random.Random(seed), []
    for index in range(count):
        ranks = rng.choices(
            range(WORD_COUNT), [1 / (rank + 5) for rank in range(WORD_COUNT)], k=rng.randint(*word_counts)
        )
        number = f"{rng.randint(100, 999)} " * (index % 4 == 0)
        rows.append(tuple(number + "".join(words[rank] for rank in ranks).strip() + "." for words in languages))
    return rows


def make_pairs(count, **options):
    return make_sentences(count, make_language(1), make_language(2), **options)


@pytest.fixture
def make_corpus(tmp_path):
    def write_corpus(weights=None, **pairs_by_name):
        paths = [write_pairs(tmp_path, pairs, name) for name, pairs in pairs_by_name.items()]
        weights = {tmp_path / f"{name}.en": weight for name, weight in (weights or {}).items()}
        return Corpus(*zip(*paths, strict=True), weights=weights)

    return write_corpus


@pytest.fixture
def load_data(make_corpus):
    """Return a function that cleans pairs, beside a dev set so that none is held out."""
    dev_corpus = make_corpus(dev=[("a", "b")])
    return lambda **arguments: TrainingData(make_corpus(**arguments), dev_corpus, clean=True)


def read_dropped_pairs(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.parametrize("script", ALPHABETS)
def test_noise_is_dropped_with_its_reason_and_line_number(load_data, tmp_path, monkeypatch, script):
    monkeypatch.setattr(cleaner, "CHUNK_PAIRS", 128)
    monkeypatch.setattr(cleaner, "MAX_SAMPLE_PAIRS", 450)
    rows = make_sentences(1000, make_language(1), make_language(2, script), make_language(3, script))
    pairs, expected_reasons = [row[:2] for row in rows], {}
    for index, (source, target, foreign) in enumerate(rows):
        noise_by_remainder = {
            1: ("duplicate", pairs[index - 1]),
            2: ("copy", (source, source)),
            3: ("language", (target, source)),
            5: ("language", (source, foreign)),
            6: ("length", (source, target * 4)),
            8: ("numbers", (source, "41" + target[3:])),
        }
        if index % 20 in noise_by_remainder:
            expected_reasons[index + 1], pairs[index] = noise_by_remainder[index % 20]
    data = load_data(train=pairs)
    data.save_dropped_pairs(tmp_path / "dropped.tsv")
    dropped = {int(row["number"]): row for row in read_dropped_pairs(tmp_path / "dropped.tsv")}
    assert all((row["source"], row["target"]) == pairs[number - 1] for number, row in dropped.items())
    actual_reasons = {number: row["reason"] for number, row in dropped.items()}
    missed = Counter(reason for _, reason in expected_reasons.items() - actual_reasons.items())
    assert max(missed.values(), default=0) <= 3  # of at least 50 of each kind
    assert len(dropped.keys() - expected_reasons.keys()) <= 3
    assert list(data.iter_pairs()) == [pair for number, pair in enumerate(pairs, 1) if number not in dropped]
    assert "50 duplicated" in data.format_report()[0]


def test_rare_line_in_another_script_is_dropped(load_data):
    pairs = make_pairs(400)
    noise = make_sentences(2, make_language(1), make_language(3, "cyrillic"), seed=1, word_counts=(8, 8))
    noise = [(source, target[: len(source) // 2]) for source, target in noise]
    assert list(load_data(train=pairs + noise).iter_pairs()) == pairs


def spell_digits(text):
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    return text.translate({ord(str(digit)): f"{name} " for digit, name in enumerate(names)}).replace("  ", " ").strip()


SENTENCES = [source for source, _ in make_pairs(400)]
DATES = [(1 + index % 28, 1 + index % 12, 1700 + index) for index in range(400)]
TASKS = {
    "toy": make_toy_pairs(600, seed=0),
    "tiny": [("a", "a"), ("b", "a very much longer text"), ("1", "2")],
    "glossary": [
        (source.strip(), target.strip()) for source, target in zip(make_language(1), make_language(2), strict=True)
    ],
    "loanwords": [
        (f"{word.strip()}ation", f"{word.strip()}ation" if index % 8 == 0 else translation.strip())
        for index, (word, translation) in enumerate(zip(make_language(1), make_language(2), strict=True))
    ],
    "copying": [(text, text) for text in SENTENCES],
    "recasing": [
        (text.upper().rstrip("."), text)
        for _, text in make_sentences(400, make_language(1), make_language(1, "cyrillic"))
    ],
    "correction": [(text.replace("a", "o", index % 2), text) for index, text in enumerate(SENTENCES)],
    "spelling numbers": [(text, spell_digits(text)) for text in SENTENCES],
    "numbers to words": [(str(number * 37), spell_digits(str(number * 37))) for number in range(400)],
    "dates": [
        (
            f"{day}/{month}/{year}" if year % 4 else f"the {day}th day of month {month} in {year}",
            f"{year}-{month}-{day}",
        )
        for day, month, year in DATES
    ],
    "two topics": make_pairs(300) + make_sentences(100, make_language(4), make_language(5)),
}


@pytest.mark.parametrize("task", TASKS)
def test_clean_corpus_keeps_its_distinct_pairs(load_data, task):
    assert list(load_data(train=TASKS[task]).iter_pairs()) == list(dict.fromkeys(TASKS[task]))


def test_each_file_has_its_own_languages(load_data):
    first, second = make_pairs(400), make_sentences(120, make_language(3), make_language(2), seed=1)
    assert list(load_data(first=first, second=second).iter_pairs()) == first + second


@pytest.mark.parametrize(
    ("source", "target", "is_conflict"),
    [
        ("It costs 15 euros.", "Es kostet 5 Euro.", True),
        ("In 1997 and 1998", "1997 und 1989", True),
        ("Room 12", "اتاق ۱۳", True),
        ("Room 12", "اتاق ۱۲", False),
        ("1,234.5", "1 234,5", False),
        ("1.5 million", "150万", False),
        ("at 6 p.m.", "um 18 Uhr", False),
        ("the 1990s", "die 90er", False),
        ("3 of 12", "drei von 12", False),
        ("300 miles", "480 Kilometer", False),
    ],
)
def test_number_conflicts(source, target, is_conflict):
    assert has_conflicting_numbers(source, target) == has_conflicting_numbers(target, source) == is_conflict


def shift_targets(pairs, start, stop, offset):
    targets = [target for _, target in pairs]
    targets[start:stop] = targets[start:stop][offset:] + targets[start:stop][:offset]
    return [(source, target) for (source, _), target in zip(pairs, targets, strict=True)]


@pytest.mark.parametrize(("offset", "expected"), [(1, "n - 1"), (-2, r"n \+ 2")])
def test_shifted_files_are_rejected_with_the_line(load_data, offset, expected):
    with pytest.raises(UserError, match=rf"train.de are shifted: from about line (29|30)\d .* target line {expected} "):
        load_data(train=shift_targets(make_pairs(600), 300, 600, offset))


def test_short_shifted_passage_is_dropped(load_data):
    pairs = make_pairs(3000)
    kept_pairs = set(load_data(train=shift_targets(pairs, 1000, 1120, 1)).iter_pairs())
    assert len(kept_pairs - set(pairs)) <= 5
    assert len(kept_pairs) >= 2870


@pytest.mark.parametrize("prefix", ["--", "--dev-"])
def test_swapped_files_are_rejected_unless_cleaning_is_off(tmp_path, fake_backend, capsys, prefix):
    source, target = write_pairs(tmp_path, make_toy_pairs(10, seed=1), "other")
    files = write_pairs(tmp_path, make_toy_pairs(200, seed=0))
    arguments = make_train_arguments(files, tmp_path / "run", "training.max_steps=1")
    arguments += [f"{prefix}source={target}", f"{prefix}target={source}"]
    assert main(arguments) == 2
    assert f"The sides of {target} and {source} are swapped against those of {files[0]}" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
    assert main([*arguments, "--set=text.clean=false"]) == 0


def test_held_out_dev_set_is_the_clean_part_of_the_uncleaned_one(make_corpus):
    pairs = [(source, target if index % 4 else source) for index, (source, target) in enumerate(make_pairs(600))]
    cleaned, uncleaned = (TrainingData(make_corpus(train=pairs), None, clean=clean) for clean in (True, False))
    assert cleaned.fingerprint == uncleaned.fingerprint
    assert cleaned.dev_pairs == [pair for pair in uncleaned.dev_pairs if pair[0] != pair[1]] != uncleaned.dev_pairs


def test_changed_corpus_is_detected(load_data, tmp_path):
    data = load_data(train=make_pairs(20))
    write_pairs(tmp_path, make_pairs(21))
    with pytest.raises(FileError, match="changed while"):
        list(data.iter_pairs())


def test_run_without_the_setting_resumes_uncleaned(tmp_path, fake_backend, capsys):
    files = write_pairs(tmp_path, make_toy_pairs(40, seed=0) * 2)
    assert main(make_train_arguments(files, tmp_path / "new", "training.max_steps=1")) == 0
    assert "40 duplicated" in capsys.readouterr().err
    assert len(read_dropped_pairs(tmp_path / "new" / "dropped.tsv")) == 40

    run = RunDirectory(tmp_path / "old")
    assert main(make_train_arguments(files, run.path, "training.max_steps=1", "text.clean=false")) == 0
    stored = json.loads(run.metadata_path.read_text())
    del stored["settings"]["text.clean"]
    run.metadata_path.write_text(json.dumps(stored))
    assert main(make_train_arguments(files, run.path, "training.max_steps=2")) == 0
    assert "duplicated" not in capsys.readouterr().err
    assert not run.dropped_pairs_path.exists()


def test_weights_set_how_often_each_pair_occurs(load_data):
    pairs = make_pairs(90)
    data = load_data(plain=pairs[:31], more=pairs[30:60], less=pairs[60:], weights={"more": 2.5, "less": 0.25})
    epochs = [list(data.iter_pairs(epoch)) for epoch in range(4)]
    counts = Counter(pair for epoch in epochs for pair in epoch)
    assert [counts[pair] for pair in pairs] == [4] * 30 + [10] * 30 + [1] * 30  # the duplicate has its higher weight
    assert [len(epoch) for epoch in epochs] == pytest.approx([112.5] * 4, abs=2)
    assert data.epoch_pair_count == 112


def test_shards_cover_every_pair_of_a_light_file(load_data, tmp_path):
    pairs, vocabulary = make_pairs(40), Vocabulary(())
    data = load_data(plain=pairs[:20], less=pairs[20:], weights={"less": 0.25})
    settings = Settings.from_flat_dict({"text.augment": False, "text.max_pieces": 1000, "training.max_steps": 100})
    paths = shards.write_epochs(data, vocabulary, settings, tmp_path).paths
    text = "".join(vocabulary.rejoin(shards.read_shard(path).ids) for path in paths)
    assert [text.count(source) for source, _ in pairs] == [4] * 20 + [1] * 20


def test_weight_option(tmp_path, fake_backend, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = make_pairs(40)
    Path("more.tsv").write_text("en\tde\n" + "".join(f"{source}\t{target}\n" for source, target in pairs[30:]))
    arguments = make_train_arguments(write_pairs(tmp_path, pairs[:30]), "run", "training.max_steps=1")
    arguments.append("--corpus=more.tsv")
    for options, expected_status, expected_text in [
        (["--weight", "other.tsv", "3"], 2, "--weight names other.tsv, which is not a file of the corpus"),
        (["--weight", "more.tsv", "nan"], 2, "--weight of more.tsv is nan"),
        (["--weight", "train.en", "2", "--weight", "train.de", "3"], 2, "already have another"),
        (["--weight", "./more.tsv", "3"], 0, "more.tsv × 3 (50%)"),
        ([], 2, "another --weight"),
    ]:
        assert main([*arguments, *options]) == expected_status
        assert expected_text in capsys.readouterr().err
