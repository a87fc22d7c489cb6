import re

import pytest
from toy import make_train_arguments

from gnmt_tf import GNMT
from gnmt_tf.cli import main
from gnmt_tf.config import Settings
from gnmt_tf.config.budget import TimeBudget, estimate_weight_count
from gnmt_tf.config.defaults import select_default_settings
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training import preparation

CORPUS_BYTES = 270_000_000
CORE_FLOPS = 75e9


def select_settings(minutes, flops=CORE_FLOPS, corpus_bytes=CORPUS_BYTES, specified=None, **options):
    settings = Settings.from_flat_dict(specified or {})
    return select_default_settings(settings, corpus_bytes, TimeBudget(60 * minutes, flops), **options)


@pytest.mark.parametrize(("minutes", "expected_width"), [(4.5, 128), (16, 192)])
def test_selects_the_width_that_scored_best_in_the_fitted_runs(minutes, expected_width):
    assert select_settings(minutes, corpus_bytes=65_000_000)["model.width"] == expected_width


def test_model_grows_with_time_and_device_speed_up_to_the_default_of_the_corpus():
    weight_counts = [estimate_weight_count(select_settings(minutes)) for minutes in (0, 5, 40, 600, 10**4)]
    assert weight_counts == sorted(set(weight_counts))
    assert select_settings(40, flops=100 * CORE_FLOPS)["model.width"] > select_settings(40)["model.width"]
    assert select_settings(10**6) == select_default_settings(Settings(), CORPUS_BYTES)


def test_dropout_is_kept_only_if_the_run_repeats_the_corpus():
    assert select_settings(10)["model.dropout"] == 0
    assert select_settings(10, corpus_bytes=1_000_000)["model.dropout"] > 0


def test_specified_keys_and_fine_tuning_are_not_fitted():
    specified = {"model.width": 512, "training.batch_pieces": 64}
    assert not specified.keys() & select_settings(5, specified=specified).keys()
    expected = select_default_settings(Settings(), CORPUS_BYTES, is_fine_tuning=True)
    assert select_settings(5, is_fine_tuning=True) == expected


def test_estimated_weight_count_is_close_to_the_models():
    shape = {"width": 64, "encoder_layers": 4, "decoder_layers": 3}
    values = {"text.vocabulary_size": 500, **{f"model.{key}": value for key, value in shape.items()}}
    expected = GNMT(500, attention_width=16, **shape).count_params()
    assert estimate_weight_count(values) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(("flops", "expected_width"), [(1e6, 96), (1e15, 192)])
def test_run_stores_the_shape_for_the_measured_speed(
    small_files, tmp_path, fake_backend, monkeypatch, flops, expected_width
):
    monkeypatch.setattr(preparation, "measure_matmul_flops", lambda dtype: flops)
    arguments = ["train", f"--source={small_files[0]}", f"--target={small_files[1]}", f"--output={tmp_path / 'run'}"]
    assert main([*arguments, "--set=training.max_minutes=60", "--set=training.max_steps=2"]) == 0
    assert RunDirectory(tmp_path / "run").load_settings().model.width == expected_width


def test_measured_speed_is_between_that_of_an_emulator_and_a_gpu():
    assert 1e8 < preparation.measure_matmul_flops("float32") < 1e16


def test_expected_time_is_logged_before_the_first_step(small_files, tmp_path, fake_backend, monkeypatch, capsys):
    monkeypatch.setattr(preparation, "estimate_step_seconds", lambda *_: 1800)
    assert main(make_train_arguments(small_files, tmp_path / "run", "training.max_steps=6")) == 0
    assert re.search(r"about 3\.0 hours.*\nstep 1 ", capsys.readouterr().err)
