import os
import shutil
import signal

import pytest
import sacrebleu
from toy import TINY_MODEL, make_toy_pairs, make_train_arguments, write_pairs

from gnmt_tf import Translator
from gnmt_tf.cli import main
from gnmt_tf.config import load_settings
from gnmt_tf.files import lock_directory
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.reporting import ProgressReporter

pytestmark = pytest.mark.usefixtures("shared_traces")

SPACE = """
model:
  encoder_layers: 2
  residuals_from: 2
training:
  max_steps: 80
  learning_rate: [1e-7, 0.01]
"""


def make_corpus_options(files, prefix="--"):
    return [f"{prefix}source", str(files[0]), f"{prefix}target", str(files[1])]


def run_tune(directory, files, *options):
    (directory / "space.yaml").write_text(SPACE)
    settings = [f"--set={setting}" for setting in TINY_MODEL]
    return main(
        [
            "tune",
            str(directory / "space.yaml"),
            *make_corpus_options(files),
            f"--output={directory / 'out'}",
            *settings,
            *options,
        ]
    )


@pytest.mark.slow
def test_interrupted_search_resumes_and_writes_training_config(tmp_path, monkeypatch, capsys):
    files, steps = write_pairs(tmp_path, make_toy_pairs(400, seed=0)), []

    def record_step(_, step, *arguments, **scalars):
        steps.append(step)
        if len(steps) == 100:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(ProgressReporter, "report_step", record_step)
    conflict = "--set=model.wide_bidirectional=[false, true]"  # true conflicts with residuals_from: 2
    assert run_tune(tmp_path, files, conflict) == 130
    assert run_tune(tmp_path, files, conflict) == 0
    assert steps == [*range(1, 81)] * 2
    output = capsys.readouterr()
    assert "failed. The setting model: wide_bidirectional" in output.err
    (best_bleu, best_run, *_), (worst_bleu, *_) = (line.split() for line in output.out.splitlines())
    assert float(best_bleu) > float(worst_bleu)
    config = tmp_path / "out" / "best.yaml"
    assert load_settings(config).training.learning_rate == 0.01
    assert main(["train", str(config), *make_corpus_options(files), "--output", best_run]) == 0
    assert "has finished its 80 steps" in capsys.readouterr().err

    assert run_tune(tmp_path, write_pairs(tmp_path, make_toy_pairs(400, seed=1), "other")) == 2
    assert "other data" in capsys.readouterr().err
    assert run_tune(tmp_path, files, f"--init-from={best_run}") == 2
    assert "another --init-from" in capsys.readouterr().err


def test_foreign_directory_is_rejected(toy_files, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "best.yaml").write_text("mine")
    (tmp_path / "out" / "trial-notes").mkdir()
    assert run_tune(tmp_path, toy_files) == 2
    assert "contains no trials" in capsys.readouterr().err
    assert (tmp_path / "out" / "best.yaml").read_text() == "mine"


@pytest.mark.slow
def test_grid_equals_scores_of_run_with_same_penalties(toy_run, toy_files, tmp_path, capsys):
    run = RunDirectory(shutil.copytree(toy_run, tmp_path / "run"))
    # This length penalty makes the translations too long.
    settings = run.load_settings().with_values({"search.alpha": 5.0, "search.prune_margin": None})
    run.update_metadata(settings=settings)
    pairs = make_toy_pairs(40, seed=3)
    sweep = [
        "tune",
        str(run.path),
        *make_corpus_options(write_pairs(tmp_path, pairs), "--dev-"),
        "--alpha",
        "0",
        "--beta",
        "0",
    ]

    def format_bleu():
        best = [hypothesis.text for (hypothesis,) in Translator.load(run.path).search(source for source, _ in pairs)]
        return f"{sacrebleu.corpus_bleu(best, [[target for _, target in pairs]]).score:.2f}"

    initial_bleu = format_bleu()
    assert main([*sweep, "--save"]) == 0
    heading, first, second = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (heading[-2:], first[0], second[0], second[2]) == (["0", "5"], "0", "0.2", initial_bleu)
    assert first[1] == f"{format_bleu()}*" != f"{initial_bleu}*"
    assert run.load_settings() == settings.with_values({"search.alpha": 0, "search.beta": 0})
    assert run.load_metadata().validation_settings == settings
    assert main(make_train_arguments(toy_files, run.path, "search.beta=0.2")) == 0  # the original command still resumes
    assert run.load_settings().search.beta == 0


@pytest.mark.slow
def test_sweep_uses_held_out_pairs_and_saves_only_on_request(toy_run, toy_files, capsys):
    metadata = RunDirectory(toy_run).load_metadata()
    assert main(["tune", str(toy_run), *make_corpus_options(toy_files), "--alpha", "0.5", "1", "--beta", "0.2"]) == 0
    assert capsys.readouterr().out.split()[-1].rstrip("*") == f"{max(bleu for _, bleu in metadata.dev_scores):.2f}"
    assert RunDirectory(toy_run).load_metadata() == metadata


@pytest.mark.parametrize(
    ("options", "message"), [([], "Pass --dev-source"), (["--trials=3"], "--trials requires a YAML space")]
)
def test_sweep_rejects_invalid_options(toy_run, tmp_path, capsys, options, message):
    assert (
        main(["tune", str(toy_run), *make_corpus_options(write_pairs(tmp_path, make_toy_pairs(50, seed=3))), *options])
        == 2
    )
    assert message in capsys.readouterr().err


def test_save_is_rejected_while_run_is_locked(toy_run, small_files, tmp_path, capsys):
    run_path = shutil.copytree(toy_run, tmp_path / "run")
    with lock_directory(run_path):
        assert main(["tune", str(run_path), *make_corpus_options(small_files, "--dev-"), "--save"]) == 2
    assert "Another process" in capsys.readouterr().err


@pytest.mark.slow
def test_edited_best_config_is_not_replaced(small_files, fake_backend, tmp_path, capsys):
    config = tmp_path / "out" / "best.yaml"
    assert (run_tune(tmp_path, small_files), run_tune(tmp_path, small_files)) == (0, 0)
    original_text = config.read_text()
    for edited_text in original_text.replace("max_steps: 80", "max_steps: 9000"), f"{original_text}# A note\n":
        config.write_text(edited_text)
        assert run_tune(tmp_path, small_files) == 2
        assert "best.yaml was edited" in capsys.readouterr().err
        assert config.read_text() == edited_text
    config.rename(tmp_path / "mine.yaml")
    assert run_tune(tmp_path, small_files) == 0
    assert config.read_text() == original_text


def test_corrupt_best_trial_stops_search_instead_of_being_skipped(small_files, fake_backend, tmp_path, capsys):
    assert run_tune(tmp_path, small_files) == 0
    expected_config = (tmp_path / "out" / "best.yaml").read_text()
    best_run = RunDirectory.open(capsys.readouterr().out.split()[1])
    best_run.model_path.write_text("corrupt")
    assert run_tune(tmp_path, small_files) == 2
    assert (tmp_path / "out" / "best.yaml").read_text() == expected_config
