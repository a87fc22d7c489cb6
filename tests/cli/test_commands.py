import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from toy import read_directory_files, run_python, write_pairs

from gnmt_tf import Translator
from gnmt_tf.cli import main

WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; from gnmt_tf.cli import main; sys.exit(main())"


def test_tflite_file_translates_standard_input_without_tensorflow(toy_tflite):
    result = run_python(
        "-c", WITHOUT_TENSORFLOW, "translate", "--model", toy_tflite, input="old cat.\r\n\nbig red dog."
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "Katze alt!\n\nHund rot groß!\n", "")


@pytest.mark.parametrize(
    "subcommand", [[], ["train"], ["translate"], ["evaluate"], ["export"], ["attention"], ["info"]]
)
def test_help_imports_no_tensorflow(subcommand):
    result = run_python("-c", WITHOUT_TENSORFLOW, *subcommand, "--help")
    assert result.returncode == 0, result.stderr
    assert "Usage" in result.stdout


def test_piped_input_is_translated_line_by_line(toy_tflite):
    command = [sys.executable, "-m", "gnmt_tf", "translate", "--model", toy_tflite]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"old cat.\n")
        assert process.stdout.readline() == b"Katze alt!\n"
    assert process.returncode == 0


def test_broken_pipe_exits_without_message():
    command = [sys.executable, "-m", "gnmt_tf", "translate"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write(b"Hello.\n")
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.slow
def test_tensorflow_startup_logs_are_suppressed(toy_run, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    result = run_python("-c", f"import gnmt_tf; gnmt_tf.Translator.load({str(toy_run)!r}).translate(['old cat.'])")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_unusual_lines_do_not_affect_adjacent_lines(tmp_path):
    unusual_lines = ["", " \t", "😀", "\x00\x1b\x07", "a\u2028b\x0cc\rd\x85e", "https://example.org", "ሰላም", "x" * 3000]
    (tmp_path / "in").write_bytes(
        "".join(f"{line}\r\nThe house is small.\r\n" for line in unusual_lines).encode("gb18030")
    )
    assert main(["translate", f"--input={tmp_path}/in", f"--output={tmp_path}/out", "--encoding=gb18030"]) == 0
    lines = (tmp_path / "out").read_bytes().decode().split("\n")
    assert lines[1::2] == Translator.load().translate(["The house is small."]) * len(unusual_lines)
    assert [lines[index] for index in (0, 2, 4, 6, 10)] == ["", " \t", "😀", " \x1b", "https://example.org"]


def test_json_has_scores_and_n_best_list(toy_tflite, capsys):
    assert main(["translate", "old cat.", "--model", str(toy_tflite), "--n-best", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["text"], result["truncated"], len(result["n_best"])) == ("Katze alt!", False, 3)
    assert result["n_best"][1]["score"] < result["score"] < 0
    assert result["alignment"] == result["n_best"][0]["alignment"] == [[1, 0], [0, 1]]


def test_output_is_atomic_and_never_replaces_input(toy_tflite, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    command = ["translate", "--model", str(toy_tflite), "--input", str(source), "--output"]
    source.write_text("old cat.\n")
    assert main([*command, str(source)]) == 2
    assert main([*command, str(output)]) == 0
    source.write_bytes(b"red dog.\n" * 5000 + b"\xff\n")
    assert main([*command, str(output), "--overwrite"]) == 2
    assert output.read_text() == "Katze alt!\n"
    assert sorted(tmp_path.iterdir()) == [source, output]
    with output.open() as redirected:
        assert run_python("-m", "gnmt_tf", "translate", "--output", output, stdin=redirected).returncode == 2
    assert main([*command, str(toy_tflite), "--overwrite"]) == 2


def test_evaluate_scores_trained_model(toy_tflite, unseen_pairs, tmp_path, capsys):
    source, reference = map(str, write_pairs(tmp_path, unseen_pairs))
    assert main(["evaluate", "--model", str(toy_tflite), "--source", source, "--reference", reference, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert min(scores["bleu"], scores["chrf"], scores["gleu"]) > 95
    assert "tok:13a" in scores["signature"]
    expected_keys = {"bleu", "chrf", "gleu", "signature", "chrf_signature", "tokenizer", "sentences", "truncated"}
    assert set(scores) == expected_keys


@pytest.mark.parametrize(("options", "tokenizer", "bleu"), [([], "char", 100), (["--tokenize=none"], "none", 0)])
def test_evaluate_selects_tokenizer_unless_specified(tmp_path, monkeypatch, capsys, options, tokenizer, bleu):
    pairs = [
        ("I bought a red book.", "私は赤い本を買いました。"),
        ("I bought a big book.", "私は大きい本を買いました。"),
    ]
    translator = mock.Mock()
    # Without its last character, a line matches no space-delimited word, but most character n-grams.
    translator.search.return_value = [[mock.Mock(text=target[:-1], truncated=False)] for _, target in pairs]
    monkeypatch.setattr(Translator, "load", lambda _: translator)
    source, reference = write_pairs(tmp_path, pairs)
    assert main(["evaluate", f"--source={source}", f"--reference={reference}", "--json", *options]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["tokenizer"], scores["bleu"]) == (tokenizer, pytest.approx(bleu, abs=10))


def test_overwrite_replaces_neither_the_model_nor_a_file_of_a_run(toy_run, toy_tflite, tmp_path, capsys):
    run = shutil.copytree(toy_run, tmp_path / "run")
    shutil.copy(toy_tflite, tmp_path / "other.tflite")
    (tmp_path / "link.txt").symlink_to(run / "samples.json")
    (run / "checkpoint.npz").unlink()
    expected_files = read_directory_files(tmp_path)
    command = ["translate", "old cat.", f"--model={tmp_path}/other.tflite", "--overwrite", "--output"]
    for name in "other.tflite", "link.txt", "run", "run/run.json", "run/vocabulary.json", "run/checkpoint.npz":
        assert main([*command, str(tmp_path / name)]) == 2
        assert f"--output ({tmp_path / name})" in capsys.readouterr().err
    assert main(["export", str(run), f"--output={run / 'checkpoint.npz'}"]) == 2
    assert read_directory_files(tmp_path) == expected_files
    (run / "test.de").write_text("älter\n", encoding="utf-8")
    assert main([*command, str(run / "test.de")]) == 0
    assert (run / "test.de").read_text() == "Katze alt!\n"


def test_every_command_rejects_url_output(toy_run, small_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("space.yaml").write_text("model: {width: [8, 16]}")
    corpus = [f"--source={small_files[0]}", f"--target={small_files[1]}"]
    for command in (
        ["train", *corpus],
        ["refine", str(toy_run), *corpus],
        ["tune", "space.yaml", *corpus],
        ["translate", "old cat."],
        ["attention", "old cat."],
        ["export", str(toy_run)],
    ):
        assert main([*command, "--output=gs://bucket/output.png"]) == 2
        assert "gs://bucket/output.png is a URL" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["space.yaml"]


@pytest.mark.parametrize(
    "arguments",
    [["translat"], ["train"], ["translate", "x", "--beam-size", "0"], ["export", "nowhere", "--output", "x"]],
)
def test_invalid_arguments_exit_with_status_2(arguments, capsys):
    assert main(arguments) == 2
    output = capsys.readouterr()
    assert (output.out, output.err[:6]) == ("", "gnmt: ")
