import signal
from importlib import import_module

import pytest
from toy import WORDS, compute_accuracy, make_toy_pairs, read_directory_files, run_python

from gnmt_tf import UserError, distill
from gnmt_tf.cli import main
from gnmt_tf.inference.backends.base import Hypothesis

distill_module = import_module("gnmt_tf.training.distill")
PAIRS = [pair for pair in dict.fromkeys(make_toy_pairs(300, seed=3)) if pair[0].count(" ") >= 2][:150]
# Kills the process inside the atomic write of the third chunk, just before the rename.
KILL_SCRIPT = """
import os, signal, sys
from pathlib import Path
from gnmt_tf.cli import main
from gnmt_tf.training import distill
distill.CHUNK_LINES, replace = 20, Path.replace
Path.replace = lambda path, new: os.kill(os.getpid(), signal.SIGKILL) if path.name == "2.json" else replace(path, new)
main(sys.argv[1:])
"""


class FakeTeacher:
    """Translates the toy language exactly, apart from `errors`."""

    def __init__(self):
        self.errors, self.translated_lines = {}, []

    def search(self, lines, beam_size):
        self.translated_lines += lines
        texts = (" ".join(WORDS[word] for word in reversed(line[:-1].split())) + "!" * bool(line) for line in lines)
        return [[self.errors.get(line, Hypothesis(text, -1.0, False))] for line, text in zip(lines, texts, strict=True)]


@pytest.fixture(autouse=True)
def input_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(distill_module, "CHUNK_LINES", 20)
    (tmp_path / "mono.txt").write_text("".join(f"{source}\n" for source, _ in PAIRS))
    return tmp_path / "mono.txt"


@pytest.fixture
def teacher(tmp_path, monkeypatch):
    (tmp_path / "teacher").write_text("weights")
    teacher = FakeTeacher()
    monkeypatch.setattr(distill_module.Translator, "load", lambda *_, **__: teacher)
    return teacher


def test_back_translation_reverses_the_pairs(teacher):
    assert list(distill("teacher", "mono.txt", "forward")) == PAIRS
    assert list(distill("teacher", "mono.txt", "back", back_translate=True)) == [pair[::-1] for pair in PAIRS]


def test_bad_translations_are_filtered(teacher, input_path, tmp_path, capsys):
    copied, cut, repeated = (source for source, _ in PAIRS[:3])
    teacher.errors = {
        copied: Hypothesis(copied, -1.0, False),
        cut: Hypothesis(PAIRS[1][1], -1.0, True),
        repeated: Hypothesis(" ".join([PAIRS[2][1]] * 5), -1.0, False),
    }
    input_path.write_text(f"{input_path.read_text()}\n{PAIRS[5][0]}\n")
    assert list(distill("teacher", "mono.txt", "out")) == PAIRS[3:]
    rows = [line.split("\t")[:3] for line in (tmp_path / "out" / "dropped.tsv").read_text().splitlines()[1:]]
    assert rows == [["copy", "mono.txt", "1"], ["length", "mono.txt", "3"], ["duplicate", "mono.txt", "152"]]
    assert "Skipped: 2 empty or truncated at the length limit, 1 duplicated" in capsys.readouterr().err


def test_resume_after_sigkill_reproduces_files(toy_tflite, tmp_path):
    arguments = ["distill", f"--model={toy_tflite}", "--input=mono.txt", "--beam-size=1", "--threads=1"]
    assert run_python("-c", KILL_SCRIPT, *arguments, "--output=resumed").returncode == -signal.SIGKILL
    expected_inodes = {path: path.stat().st_ino for path in tmp_path.glob("resumed/chunks/*.json")}
    assert len(expected_inodes) == 2
    assert main([*arguments, "--output=resumed"]) == 0
    assert {path: path.stat().st_ino for path in expected_inodes} == expected_inodes
    translations = dict(distill(toy_tflite, "mono.txt", "whole", beam_size=1))
    assert read_directory_files(tmp_path / "resumed") == read_directory_files(tmp_path / "whole")
    assert compute_accuracy([translations.get(source) for source, _ in PAIRS], PAIRS) > 0.9


def test_finished_directory_is_not_translated_again(teacher, tmp_path):
    distill("teacher", "mono.txt", "out")
    distill("teacher", "mono.txt", "out")
    (tmp_path / "out" / "pairs.jsonl").unlink()
    assert list(distill("teacher", "mono.txt", "out")) == PAIRS
    assert len(teacher.translated_lines) == len(PAIRS)


@pytest.mark.parametrize(
    ("changed_name", "expected_message"),
    [
        ("teacher", "different --model"),
        ("mono.txt", "different --input"),
        ("out/pairs.jsonl", "pairs.jsonl was changed"),
        ("out/dropped.tsv", "dropped.tsv was changed"),
        ("out/distill.json", "has no valid distill.json"),
        ("out/chunks/1.json", "1.json is corrupt"),
    ],
)
def test_changed_file_is_rejected_and_nothing_is_replaced(teacher, tmp_path, changed_name, expected_message):
    distill("teacher", "mono.txt", "out")
    (tmp_path / "out" / "pairs.jsonl").unlink()
    (tmp_path / changed_name).write_text("old dog.\n")
    expected_files = read_directory_files(tmp_path)
    with pytest.raises(UserError, match=expected_message):
        distill("teacher", "mono.txt", "out")
    assert read_directory_files(tmp_path) == expected_files


@pytest.mark.parametrize("output", [".", "mono.txt"])
def test_existing_output_is_rejected(teacher, tmp_path, output):
    with pytest.raises(UserError, match="already exists"):
        distill("teacher", "mono.txt", output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mono.txt", "teacher"]


@pytest.mark.parametrize("option", ["--model=missing", "--beam-size=0", "--encoding=unknown"])
def test_invalid_option_creates_no_directory(tmp_path, option):
    assert main(["distill", "--input=mono.txt", "--output=out", option]) == 2
    assert not (tmp_path / "out").exists()
