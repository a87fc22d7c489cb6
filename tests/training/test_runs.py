"""Whole runs on the TensorFlow backend."""

import os
import shutil
import signal

import numpy as np
import pytest
from processes import MAIN_SCRIPT, Process
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
from toy import compute_accuracy, make_train_arguments, run_python

from gnmt_tf import Translator
from gnmt_tf.cli import main
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.reporting import ProgressReporter

pytestmark = pytest.mark.usefixtures("shared_traces")


def test_run_learns_task_and_is_relocatable(toy_run, unseen_pairs, tmp_path):
    translator = Translator.load(shutil.copytree(toy_run, tmp_path / "moved"))
    assert compute_accuracy(translator.translate(source for source, _ in unseen_pairs), unseen_pairs) >= 0.95


def test_logs_show_delta_annealing_and_dev_scores(toy_run):
    run = RunDirectory.open(toy_run)
    logs = EventAccumulator(str(run.logs_path), size_guidance={"tensors": 0}).Reload()

    def read_scalars(tag):
        return {event.step: make_ndarray(event.tensor_proto).item() for event in logs.Tensors(tag)}

    # δ decreases linearly from 8 to 1 over 30% of the 500 steps.
    expected_deltas = {step: max(8 - 7 * (step - 1) / 150, 1) for step in range(10, 501, 10)}
    assert read_scalars("train/delta") == pytest.approx(expected_deltas)
    assert read_scalars("train/loss")[500] < read_scalars("train/loss")[10] / 2
    assert read_scalars("train/learning_rate")[500] < read_scalars("train/learning_rate")[100] / 100
    assert read_scalars("dev/bleu") == pytest.approx(dict(run.load_metadata().dev_scores))
    assert max(read_scalars("dev/bleu")) == 500


KILL_DURING_SECOND_CHECKPOINT = f"""
import os, signal, numpy as np
savez, calls = np.savez, []
def save_truncated(path, *arrays, **named_arrays):
    savez(path, *arrays, **named_arrays)
    if calls.append(path) or len(calls) == 2:
        os.truncate(path, path.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
np.savez = save_truncated
{MAIN_SCRIPT}
"""


@pytest.mark.usefixtures("grappler")
@pytest.mark.slow
def test_resume_after_sigterm_and_sigkill_reproduces_weights(toy_files, tmp_path, monkeypatch, capsys):
    """The run follows the paper's schedule, and resumes both before and after the switch to SGD."""
    schedule = "optimizer=paper", "adam_steps=8", "halve_from=14", "halve_every=3", "max_steps=20", "dev_interval=10"
    expected_run, run = RunDirectory(tmp_path / "uninterrupted"), RunDirectory(tmp_path / "interrupted")

    def make_arguments(run):
        settings = [f"training.{setting}" for setting in schedule]
        return make_train_arguments(toy_files, run.path, *settings, "model.dropout=0.2", "model.width=16")

    assert main(make_arguments(expected_run)) == 0
    with monkeypatch.context() as patch:
        patch.setattr(
            ProgressReporter, "report_step", lambda _, step, *a, **k: step == 7 and os.kill(os.getpid(), signal.SIGTERM)
        )
        assert main(make_arguments(run)) == 130
    with Process(tmp_path / "log", KILL_DURING_SECOND_CHECKPOINT, make_arguments(run)) as process:
        assert process.wait_for_exit_code() == -signal.SIGKILL, process.read_output()
    assert "resuming after step 7" in process.read_output()
    assert load_model(run.model_path).settings.width == 16
    assert main(make_arguments(run)) == 0
    assert "resuming after step 10" in capsys.readouterr().err
    assert not list(run.path.glob(".partial*"))
    np.testing.assert_equal(*(load_model(item.model_path).get_weights() for item in (run, expected_run)))
    np.testing.assert_equal(*(dict(np.load(item.checkpoint_path)) for item in (run, expected_run)))


def test_deleted_model_is_recreated_from_checkpoint(toy_files, toy_run, tmp_path):
    run, expected_run = RunDirectory(shutil.copytree(toy_run, tmp_path / "run")), RunDirectory(toy_run)
    run.model_path.unlink()
    assert main(make_train_arguments(toy_files, run.path)) == 0
    assert run.load_model_score() == expected_run.load_metadata().dev_scores[-1]
    with np.load(expected_run.checkpoint_path) as arrays:
        for index, weight in enumerate(load_model(run.model_path).trainable_weights):
            np.testing.assert_array_equal(weight.numpy(), arrays[f"arr_{index}"])


@pytest.mark.parametrize(("target", "message"), [("a\n", "has 2 lines"), ("", "is empty"), (None, "No such file")])
def test_invalid_corpus_is_rejected_before_tensorflow_import(tmp_path, target, message):
    (tmp_path / "en").write_text("a\nb\n")
    if target is not None:
        (tmp_path / "de").write_text(target)
    script = "import sys; sys.modules['tensorflow'] = None; from gnmt_tf.cli import main; sys.exit(main())"
    result = run_python("-c", script, *make_train_arguments([tmp_path / "en", tmp_path / "de"], tmp_path / "run"))
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "run").exists()
