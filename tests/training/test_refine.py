import os
import signal

import numpy as np
import pytest
from toy import read_directory_files

from gnmt_tf.cli import main
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training import preparation
from gnmt_tf.training.reporting import ProgressReporter

pytestmark = pytest.mark.usefixtures("shared_traces")


def run_refine(run, files, output, *settings):
    options = [f"--set={setting}" for setting in ["refinement.samples=4", *settings]]
    data = ["--source", str(files[0]), "--target", str(files[1])]
    return main(["refine", str(run), *data, "--output", str(output), *options])


@pytest.mark.slow
def test_degrading_steps_stop_early_and_keep_initial_weights(toy_run, toy_files, tmp_path):
    expected_files = read_directory_files(toy_run)
    settings = "training.learning_rate=10", "refinement.likelihood_weight=100", "training.dev_interval=2"
    settings += "training.patience=2", "training.micro_batches=2"
    assert run_refine(toy_run, toy_files, tmp_path / "refined", *settings) == 0
    refined = RunDirectory.open(tmp_path / "refined")
    assert [step for step, _ in refined.load_metadata().dev_scores] == [0, 2, 4]
    assert (refined.load_settings().training.optimizer, refined.load_settings().model.dropout) == ("sgd", 0)
    for actual, expected in zip(
        load_model(refined.model_path).get_weights(),
        load_model(RunDirectory.open(toy_run).model_path).get_weights(),
        strict=True,
    ):
        np.testing.assert_array_equal(actual, expected)
    assert read_directory_files(toy_run) == expected_files


@pytest.mark.slow
def test_reward_alone_lowers_loss_across_resume(toy_run, toy_files, tmp_path, monkeypatch, capsys):
    losses = []

    def record_loss(_, step, total_steps, seconds, loss, **scalars):
        losses.append(loss)
        if step == 15:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(ProgressReporter, "report_step", record_loss)
    monkeypatch.setattr(preparation, "estimate_step_seconds", lambda *_: 1800)
    settings = "refinement.likelihood_weight=0", "training.max_steps=30"
    assert run_refine(toy_run, toy_files, tmp_path / "refined", *settings) == 130
    assert run_refine(toy_run, toy_files, tmp_path / "refined") == 0
    log = capsys.readouterr().err
    assert "resuming after step 15" in log
    assert "Expected time" not in log  # the estimate has no term for sampling
    assert len(losses) == 30
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])  # 1 − GLEU of the samples, per piece


@pytest.mark.parametrize("setting", ["model.dropout=0.1", "training.initial_delta=8", "model.width=32"])
def test_incompatible_settings_are_rejected(toy_run, toy_files, tmp_path, capsys, setting):
    assert run_refine(toy_run, toy_files, tmp_path / "refined", setting) == 2
    assert setting.partition("=")[0] in capsys.readouterr().err
    assert not (tmp_path / "refined").exists()
