"""Validation, stopping, resuming and recovery, on a backend whose model file is its step count."""

import errno
import itertools
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from processes import MAIN_SCRIPT, Process
from toy import make_toy_pairs, make_train_arguments, read_directory_files, write_pairs

from gnmt_tf.cli import main
from gnmt_tf.files import lock_directory
from gnmt_tf.metrics import make_bleu_scorer
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training import preparation
from gnmt_tf.training.checkpoint import load_training_state

SIX_STEPS = "training.max_steps=6", "training.dev_interval=2"


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path / "run")


@pytest.fixture
def train(small_files, run, fake_backend):
    return lambda *settings, files=small_files: main(make_train_arguments(files, run.path, *settings))


@pytest.fixture
def finished_run(run, train, fake_backend):
    fake_backend.bleu_by_step = {2: 10, 4: 30, 6: 20, 8: 25}
    assert train(*SIX_STEPS) == 0
    return run


def read_best_score(run, capsys):
    capsys.readouterr()
    assert main(["info", str(run.path), "--json"]) == 0
    info = json.loads(capsys.readouterr().out)
    return info["best_step"], info["best_dev_bleu"]


def assert_state_is_intact(run):
    assert (run.model_path.read_text(), load_training_state(run.checkpoint_path).step) == ("4", 6)


@pytest.mark.parametrize(
    ("scores", "expected"), [([10, 30, 20], (4, 30)), ([30, 30, 20], (4, 30)), ([0, 0, 0], (6, 0))]
)
def test_info_reports_step_of_saved_model(run, train, fake_backend, capsys, scores, expected):
    fake_backend.bleu_by_step = dict(zip([2, 4, 6], scores, strict=True))
    assert train(*SIX_STEPS) == 0
    assert run.model_path.read_text() == str(expected[0])
    assert read_best_score(run, capsys) == expected


def test_extended_run_keeps_best_model(finished_run, train):
    assert train("training.max_steps=8") == 0
    assert finished_run.load_metadata().dev_scores == [(2, 10), (4, 30), (6, 20), (8, 25)]
    assert finished_run.model_path.read_text() == "4"


def test_advice_extends_run_that_reached_both_limits(run, train, fake_backend, capsys):
    assert (train(*SIX_STEPS, "training.patience=2"), train()) == (0, 0)
    assert "Raise training.max_steps and training.patience" in capsys.readouterr().err
    assert train("training.max_steps=20", "training.patience=3") == 0
    assert fake_backend.step_history == [*range(1, 9)]


def test_lowered_max_steps_validates_last_step(run, train, fake_backend):
    def interrupt_third_step(parameters):
        if parameters.step == 2:
            signal.raise_signal(signal.SIGINT)
        return 1, 1

    fake_backend.compute_step_result = interrupt_third_step
    assert train("training.max_steps=9") == 130
    assert train("training.max_steps=2") == 0
    assert run.model_path.read_text() == "3"


class SimulatedKill(BaseException):
    pass


def test_kill_before_any_rename_keeps_score_accurate_and_resumes(run, train, fake_backend, monkeypatch):
    fake_backend.bleu_by_step = {2: 10, 4: 30, 6: 20}
    replace = Path.replace
    for kill_index in itertools.count():
        indices = itertools.count()

        def replace_or_kill(source, target, indices=indices, kill_index=kill_index):
            if next(indices) == kill_index:
                raise SimulatedKill
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_kill)
            try:
                train(*SIX_STEPS)
                break
            except SimulatedKill:
                pass
        if run.model_path.exists():
            step = int(run.model_path.read_text())
            assert run.load_model_score() == (step, fake_backend.bleu_by_step[step])
        assert train(*SIX_STEPS) == 0
        assert run.load_metadata().dev_scores == [(2, 10), (4, 30), (6, 20)]
        assert_state_is_intact(run)
        shutil.rmtree(run.path)
    assert kill_index > 15


def test_unlisted_best_model_survives_lower_scores_after_resume(run, train, fake_backend):
    """A cluster does not reproduce its scores. The kill falls between the model's rename and its `dev_scores` entry."""
    fake_backend.bleu_by_step = {2: 10, 4: 30}
    assert train("training.max_steps=4", "training.dev_interval=2") == 0
    run.update_metadata(dev_scores=[(2, 10.0)])
    fake_backend.bleu_by_step = {4: 15, 6: 20}
    assert train(*SIX_STEPS) == 0
    assert_state_is_intact(run)


def test_deleted_checkpoint_leaves_model_and_scores(finished_run, train, small_files, tmp_path, capsys):
    finished_run.checkpoint_path.unlink()
    expected_files = read_directory_files(finished_run.path)
    assert train(*SIX_STEPS) == 0
    assert "has finished its 6 steps" in capsys.readouterr().err
    assert train("training.max_steps=8") == 2
    assert f"--init-from {finished_run.path} and another --output" in capsys.readouterr().err
    assert read_directory_files(finished_run.path) == expected_files
    arguments = make_train_arguments(small_files, tmp_path / "next", *SIX_STEPS)
    assert main([*arguments, f"--init-from={finished_run.path}"]) == 0


def test_recreated_model_reports_its_own_score(finished_run, train, capsys):
    finished_run.model_path.unlink()
    assert main(["translate", "old cat.", f"--model={finished_run.path}"]) == 2
    assert "Repeat the run's training command" in capsys.readouterr().err
    assert train(*SIX_STEPS) == 0
    assert (finished_run.model_path.read_text(), read_best_score(finished_run, capsys)) == ("6", (6, 20))
    assert finished_run.load_metadata().dev_scores == [(2, 10), (4, 30), (6, 20)]
    assert train("training.max_steps=8") == 0
    assert (finished_run.model_path.read_text(), read_best_score(finished_run, capsys)) == ("8", (8, 25))


@pytest.mark.parametrize("name", ["vocabulary.json", "samples.json", "companions.npz"])
def test_corrupt_artifact_is_recreated_as_advised(finished_run, train, capsys, name):
    expected_files = read_directory_files(finished_run.path)
    (finished_run.path / name).write_text("[]")
    assert train() == 2
    assert "delete it and repeat the run's training command" in capsys.readouterr().err
    (finished_run.path / name).unlink()
    assert train() == 0
    assert read_directory_files(finished_run.path) == expected_files


def test_vocabulary_is_not_relearned_without_digest(finished_run, train, capsys):
    finished_run.update_metadata(file_digests={})
    finished_run.vocabulary_path.unlink()
    assert train() == 2
    assert "cannot be recreated" in capsys.readouterr().err
    assert not finished_run.has_vocabulary()


def test_foreign_or_corrupt_checkpoint_is_rejected(finished_run, train, small_files, tmp_path, capsys):
    assert main(make_train_arguments(small_files, tmp_path / "other", *SIX_STEPS, "training.seed=2")) == 0
    content = finished_run.checkpoint_path.read_bytes()
    flipped = content[:9000] + b"\xff" + content[9001:]
    for invalid_content in (tmp_path / "other" / "checkpoint.npz").read_bytes(), content[:999], flipped, b"", b"text":
        finished_run.checkpoint_path.write_bytes(invalid_content)
        assert train("training.max_steps=8") == 2
        assert f"gnmt: {finished_run.checkpoint_path} " in capsys.readouterr().err
        assert finished_run.model_path.read_text() == "4"


def test_corpus_change_during_preparation_is_rejected(run, train, tmp_path, monkeypatch, capsys):
    files, prepare = write_pairs(tmp_path, make_toy_pairs(60, seed=0)), preparation.prepare_corpus_artifacts

    def shorten_corpus(*arguments):
        write_pairs(tmp_path, make_toy_pairs(40, seed=0))
        prepare(*arguments)

    monkeypatch.setattr(preparation, "prepare_corpus_artifacts", shorten_corpus)
    assert train(*SIX_STEPS, files=files) == 2
    assert "changed while the run was being prepared" in capsys.readouterr().err
    assert not read_directory_files(run.path)
    assert train(*SIX_STEPS, files=files) == 0


def test_max_pieces_can_be_raised_until_first_checkpoint(run, train, fake_backend, capsys):
    assert train(*SIX_STEPS, "text.max_pieces=2") == 2
    assert "text.max_pieces" in capsys.readouterr().err
    fake_backend.compute_step_result = lambda _: (np.nan, np.nan)
    assert (train(*SIX_STEPS, "text.max_pieces=50"), run.exists()) == (2, True)
    fake_backend.compute_step_result = lambda _: (1, 1)
    assert train(*SIX_STEPS, "text.max_pieces=60") == 0
    assert train(*SIX_STEPS, "text.max_pieces=70") == 2


def test_refinement_setting_is_rejected_before_anything_is_written(run, train, capsys):
    assert train("refinement.enabled=true") == 2
    assert "gnmt refine" in capsys.readouterr().err
    assert not run.path.exists()


def test_tokenizer_is_selected_by_script_and_kept_on_resume(run, train, fake_backend, tmp_path, monkeypatch, capsys):
    pairs = [(f"I bought {count} red books.", f"私は赤い本を{count}冊買いました。") for count in range(40)]
    files = write_pairs(tmp_path, pairs)
    monkeypatch.setattr(preparation, "make_bleu_scorer", make_bleu_scorer)
    fake_backend.translate = lambda sources: [dict(pairs)[source] for source in sources]
    assert train(*SIX_STEPS, files=files) == 0
    assert "Dev BLEU uses the tokenizer char" in capsys.readouterr().err
    assert run.load_model_score().bleu == pytest.approx(100)
    run.update_metadata(settings=run.load_settings().with_values({"training.bleu_tokenizer": "13a"}))
    assert train("training.max_steps=8", files=files) == 0
    assert "Dev BLEU uses the tokenizer 13a" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("result", "message"), [((np.nan, np.nan), "loss became nan at step 7"), ((1, np.inf), "gradient became inf")]
)
def test_divergence_stops_run_and_keeps_state(finished_run, train, fake_backend, capsys, result, message):
    fake_backend.compute_step_result = lambda _: result
    assert train("training.max_steps=7") == 2
    assert message in capsys.readouterr().err
    assert_state_is_intact(finished_run)


EXCEED_FILE_SIZE_LIMIT = f"""
import resource, pytest
from fake_backend import FakeBackend
backend = FakeBackend().install(pytest.MonkeyPatch().setattr)
backend.bleu_by_step = {{7: 100}}
backend.compute_step_result = lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)) or (1, 1)
{MAIN_SCRIPT}
"""


def test_full_disk_stops_run_and_keeps_state(finished_run, train, small_files, tmp_path, monkeypatch, capsys):
    arguments = make_train_arguments(small_files, finished_run.path, "training.max_steps=7")
    with Process(tmp_path / "log", EXCEED_FILE_SIZE_LIMIT, arguments) as process:
        assert process.wait_for_exit_code() == 2, process.read_output()
    assert "Free disk space, and run the same command again" in process.read_output()
    assert_state_is_intact(finished_run)
    with monkeypatch.context() as patch:
        patch.setattr("gnmt_tf.training.reporting.RecordWriter.flush", mock.Mock(side_effect=OSError(errno.ENOSPC, "")))
        assert main(arguments) == 2
    assert "No space left on device" in capsys.readouterr().err
    assert_state_is_intact(finished_run)
    assert main(arguments) == 0


def test_float16_overflow_lowers_loss_scale(run, train, fake_backend, monkeypatch):
    scales = []

    def compute_step_result(parameters):
        scales.append(parameters.loss_scale)
        if parameters.step == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return 1, np.inf if parameters.loss_scale > 64 else 1

    fake_backend.compute_step_result = compute_step_result
    monkeypatch.setattr("gnmt_tf.training.trainer.LOSS_SCALE_STEPS", 4)
    assert train("model.product_dtype=float16") == 130
    assert scales == [256, 128, 64, 64, 128, 64]
    assert load_training_state(run.checkpoint_path).loss_scale == 64


def test_minutes_are_stored_as_steps(run, train, capsys):
    assert train("training.max_minutes=0.002") == 0
    metadata = run.load_metadata()
    assert metadata.dev_scores[-1].step == metadata.total_steps
    assert train("training.max_minutes=0.002") == 0
    assert f"has finished its {metadata.total_steps:,} steps" in capsys.readouterr().err


def test_other_run_is_never_overwritten(finished_run, train, small_files, tmp_path, capsys):
    expected_files = read_directory_files(finished_run.path)
    assert train(files=write_pairs(tmp_path, make_toy_pairs(50, seed=9))) == 2
    assert "other data" in capsys.readouterr().err
    assert train("model.width=64") == 2
    assert "model.width is 48, not 64" in capsys.readouterr().err
    with lock_directory(finished_run.path):
        assert train() == 2
    assert "Another process" in capsys.readouterr().err
    assert main(make_train_arguments(small_files, tmp_path)) == 2
    assert "is not a run directory" in capsys.readouterr().err
    assert read_directory_files(finished_run.path) == expected_files


def test_directory_with_foreign_run_json_is_not_modified(run, train):
    run.path.mkdir()
    run.metadata_path.write_text('{"name": "experiment"}')
    assert train() == 2
    assert list(run.path.iterdir()) == [run.metadata_path]
