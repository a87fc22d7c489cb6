import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from toy import write_pairs

from gnmt_tf import UserError
from gnmt_tf.cli import main
from gnmt_tf.cli.data_options import TrainingCorpusOptions
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.data.training_data import TrainingData

PAIRS = [("The house is small.", "Das Haus ist klein."), ("I have two cats.", "Ich habe zwei Katzen.")]


@pytest.fixture(autouse=True)
def write_corpus_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path, PAIRS)
    os.mkfifo("pipe")
    Path("a.tsv").write_text("".join(f"{de}\t{en}\tcredit\n" for en, de in PAIRS))
    Path("b.jsonl").write_text("".join(json.dumps({"de": de, "en": en}) + "\n" for en, de in PAIRS))
    Path("c.csv").write_text("English,German\n" + "".join(f"{en},{de}\n" for en, de in PAIRS))


def test_files_of_several_formats_are_concatenated(capsys):
    options = "--source train.en --reference train.de --corpus a.tsv --columns 2 1 --corpus b.jsonl --languages en de"
    assert main(["evaluate", "--json", *options.split()]) == 0
    output = capsys.readouterr()
    scores = json.loads(output.out)
    assert (scores["sentences"], scores["chrf"]) == (6, 100)
    assert "Reading a.tsv from column 2 to column 1." in output.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Pass --source and --target, or --corpus"),
        ("--source train.en", "one target file for each source file"),
        ("--source train.en --target train.de --languages en de", "--languages (en de) requires --corpus"),
        ("--corpus a.tsv --columns 1 2 --columns 2 1", "once for each --corpus"),
        ("--corpus b.jsonl --corpus c.csv", "b.jsonl is de to en, but that of c.csv is English to German"),
        ("--corpus b.jsonl --dev-corpus c.csv", "b.jsonl is de to en, but that of c.csv is English to German"),
        ("--corpus pipe", "can be read only once"),
        ("--source pipe --target train.de", "can be read only once"),
        ("--corpus c.csv --init-from nowhere", "nowhere is not a run"),
        ("--corpus c.csv --vocabulary-from nowhere", "nowhere is not a run"),
    ],
)
def test_invalid_options_exit_before_run_directory_is_created(options, message, capsys):
    assert main(["train", "--output", "run", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("run").exists()


def test_dev_languages_default_to_training_languages():
    options = {"corpus": [Path("b.jsonl")], "languages": [("en", "de")]}
    assert TrainingCorpusOptions(**options).read_dev() is None
    assert list(TrainingCorpusOptions(**options, dev_corpus=[Path("b.jsonl")]).read_dev()) == PAIRS
    assert (
        list(TrainingCorpusOptions(**options, dev_corpus=[Path("a.tsv")], dev_languages=[("2", "1")]).read_dev())
        == PAIRS
    )
    with pytest.raises(UserError, match="no column en"):
        TrainingCorpusOptions(**options, dev_corpus=[Path("a.tsv")]).read_dev()


def build_corpus(directory, name, pairs):
    source, target = write_pairs(directory, pairs, name)
    return Corpus([source], [target])


def test_report_counts_dropped_pairs_and_dev_overlap(tmp_path):
    training = build_corpus(tmp_path, "train", [("a", "A"), ("a", "Ä"), ("b", "B"), ("b", "Bb"), ("c", ""), ("", "D")])
    dev = build_corpus(tmp_path, "dev", [("a", "other"), ("c", "C"), ("e", "E"), ("f", "")])
    assert TrainingData(training, None).format_report() == [
        "Read 6 pairs. Skipped: 2 with an empty side, 1 held out as the dev set, 1 with the same source as a dev pair."
    ]
    read, dropped, seen = TrainingData(training, dev).format_report()
    assert read == "Read 6 pairs. Skipped: 2 with an empty side."
    assert dropped == "Skipped in the dev set: 1 with an empty side."
    assert seen.startswith("1 of 3 dev sentences are also in the training data.")


def test_evaluate_skips_rows_with_empty_side(capsys):
    Path("d.csv").write_text(Path("c.csv").read_text() + "Only English.,\n")
    assert main(["evaluate", "--json", "--corpus", "d.csv"]) == 0
    output = capsys.readouterr()
    assert (json.loads(output.out)["chrf"], "Skipped: 1 of 3" in output.err) == (100, True)
    Path("d.csv").write_text("en,de\n")
    assert main(["evaluate", "--corpus", "d.csv"]) == main(["score", "--model", "run", "--corpus", "d.csv"]) == 2
    assert capsys.readouterr().err.count("no pair") == 2


def test_language_code_columns_are_not_selected_as_text(capsys):
    Path("d.csv").write_text("source_lang,target_lang,text,translation\nen,de,Yes.,Ja.\n")
    assert list(TrainingCorpusOptions(corpus=[Path("d.csv")]).read()) == [("Yes.", "Ja.")]
    assert "Reading d.csv from text to translation." in capsys.readouterr().err


def test_corrupt_gzip_file_exits_with_status_2():
    compressed = bytearray(gzip.compress("".join(f"a {n}\tb {n * n}\n" for n in range(9999)).encode()))
    compressed[30:200] = b"\xff" * 170
    Path("d.tsv.gz").write_bytes(compressed)
    assert main(["evaluate", "--corpus", "d.tsv.gz"]) == 2


@pytest.mark.parametrize(
    "command", ["translate --input d.xlsx --format text", "train --output run --source d.xlsx --target train.de"]
)
def test_workbook_passed_as_text_file_is_rejected(command, capsys):
    Path("d.xlsx").write_bytes(b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xff")
    assert main(command.split()) == 2
    assert "d.xlsx, line 1, is not UTF-8 text" in capsys.readouterr().err


def test_parser_libraries_are_imported_lazily():
    script = "import sys, gnmt_tf.cli.data_options; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "gnmt_tf.data.readers.workbooks" in modules
    assert not {"ijson", "langcodes", "language_data", "lxml", "polib", "python_calamine"} & set(modules)
