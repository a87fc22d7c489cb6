"""Corrupt and foreign run files, in each command that reads them."""

import json
import shutil
from dataclasses import replace

import pytest
from toy import make_train_arguments, read_directory_files

from gnmt_tf.cli import main
from gnmt_tf.errors import UserError
from gnmt_tf.run_directory import RunDirectory


@pytest.fixture
def run(toy_run, tmp_path):
    return RunDirectory(shutil.copytree(toy_run, tmp_path / "run"))


def edit_metadata(run, **changes):
    """Replace keys of run.json, and delete those whose value is `...`."""
    stored = json.loads(run.metadata_path.read_bytes()) | changes
    run.metadata_path.write_text(json.dumps({key: value for key, value in stored.items() if value is not ...}))


def remove_digests(run):
    edit_metadata(run, sha256=..., models=...)


def assert_commands_reject(run, file_name, files, capsys):
    corpus = [f"--source={files[0]}", f"--target={files[1]}"]
    output = f"--output={run.path.parent / 'output.png'}"
    commands = [["info", str(run.path)], make_train_arguments(files, run.path)]
    if file_name not in ("companions.npz", "samples.json"):
        commands += [
            ["translate", "old cat.", f"--model={run.path}"],
            ["attention", "old", f"--model={run.path}", output],
        ]
        commands += [["score", f"--model={run.path}", *corpus], ["refine", str(run.path), *corpus, output]]
        commands += [["tune", str(run.path), *corpus], ["export", str(run.path), output]]
    expected_files = read_directory_files(run.path.parent)
    for command in commands:
        assert main(command) == 2, command
        assert file_name in capsys.readouterr().err, command
    assert read_directory_files(run.path.parent) == expected_files


@pytest.mark.parametrize("name", ["run.json", "vocabulary.json", "samples.json", "companions.npz", "model.keras"])
def test_truncated_file_is_rejected_by_commands(run, toy_files, capsys, name):
    remove_digests(run)
    (run.path / name).write_bytes((run.path / name).read_bytes()[:300])
    assert_commands_reject(run, name, toy_files, capsys)


def test_foreign_vocabulary_of_equal_size_is_rejected_by_commands(run, toy_files, capsys):
    vocabulary = run.load_vocabulary()
    replace(vocabulary, learned=vocabulary.learned[::-1]).save(run.vocabulary_path)
    assert_commands_reject(run, "vocabulary.json", toy_files, capsys)


def test_vocabulary_of_other_size_is_rejected_without_digests(run):
    vocabulary = run.load_vocabulary()
    remove_digests(run)
    replace(vocabulary, learned=vocabulary.learned[1:]).save(run.vocabulary_path)
    with pytest.raises(UserError, match="one of them belongs to another run"):
        run.require_model()


@pytest.mark.parametrize("has_digests", [True, False])
def test_modified_weights_are_rejected(run, has_digests):
    if not has_digests:
        remove_digests(run)
    run.require_model()
    content = bytearray(run.model_path.read_bytes())
    content[len(content) // 2] ^= 1
    run.model_path.write_bytes(content)
    with pytest.raises(UserError, match=r"model\.keras is corrupt"):
        run.require_model()


@pytest.mark.parametrize(
    "text", ["null", "7", "{}", "[1]", '["ab"]', '[["a", 1]]', "[" * 100_000], ids=lambda text: text[:12]
)
def test_json_of_wrong_shape_is_rejected_without_digests(run, text):
    remove_digests(run)
    for path in run.samples_path, run.lexicon_path, run.vocabulary_path, run.metadata_path:
        path.write_text(text)
        with pytest.raises(UserError, match=r"\.json|\.npz"):
            run.load_samples() if path == run.samples_path else run.check_corpus_artifacts()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("settings", ...),
        ("settings", {}),
        ("settings", [1]),
        ("settings", {"model.width": "wide"}),
        ("total_steps", "500"),
        ("dev_scores", [[1]]),
        ("dev_scores", [[1, float("nan")]]),
        ("dev_scores", None),
        ("tuned", 3),
        ("data", 3),
        ("format", "1"),
        ("format", 2),
    ],
)
def test_invalid_metadata_is_rejected_with_its_key(run, key, value):
    edit_metadata(run, **{key: value})
    with pytest.raises(UserError, match=rf"run\.json.*{key}"):
        RunDirectory.open(run.path)


def test_metadata_keys_are_stable(run):
    run.update_metadata(tuned_keys=["search.alpha"], warm_start_fingerprint="abc")
    stored = json.loads(run.metadata_path.read_bytes())
    expected_keys = "format id data start settings total_steps dev_scores tuned untuned sha256 models"
    assert list(stored) == expected_keys.split()
    assert (stored["tuned"], stored["start"], stored["settings"]["model.width"]) == (["search.alpha"], "abc", 48)


def test_run_without_model_records_selects_last_tied_score(run):
    edit_metadata(run, models=..., dev_scores=[[1, 5], [2, 9.0], [3, 9.0], [4, 8.0]], settings={"model.width": 48})
    assert run.load_model_score() == (3, 9)
    assert not run.load_settings().text.augment
