import time

import pytest
from toy import make_toy_pairs, write_pairs

from gnmt_tf.config import Settings, TrainingSettings, load_settings
from gnmt_tf.config.defaults import select_default_settings
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.training.schedules import compute_delta, compute_learning_rate, compute_step_parameters
from gnmt_tf.training.time_budget import StepBudget


@pytest.mark.parametrize("total", [1, 20, 1000, 100_000])
def test_learning_rate_peaks_and_decays_at_any_run_length(total):
    rates = [compute_learning_rate(step, total, TrainingSettings(learning_rate=1)) for step in range(total)]
    assert max(rates) == 1
    assert 0 < rates[-1] <= 2 / total


def test_paper_schedule_is_adam_then_sgd_then_halving():
    training = load_settings("wmt14-en-fr").training
    steps = 0, 59_999, 60_000, 1_199_999, 1_200_000, 1_399_999, 1_400_000, 1_999_999
    parameters = [compute_step_parameters(step, training.max_steps, training) for step in steps]
    assert [entry.use_sgd for entry in parameters] == [False] * 2 + [True] * 6
    assert [entry.learning_rate for entry in parameters] == [2e-4, 2e-4, 0.5, 0.5, 0.25, 0.25, 0.125, 0.03125]


def test_delta_anneals_to_one():
    assert [compute_delta(step, 100, 8) for step in (0, 50, 100, 999)] == [8, 4.5, 1, 1]


@pytest.mark.parametrize(("max_steps", "expected"), [(None, 5500), (700, 700)])
def test_max_minutes_is_converted_to_steps(max_steps, expected):
    budget = StepBudget(TrainingSettings(max_steps=max_steps, warmup_steps=20), 10, time.monotonic() - 10)
    step_counts = [budget.record_step(step, 5.0 if step == 1 else 0.1) for step in range(1, 21)]
    assert step_counts[:-1] == [None] * 19
    assert step_counts[-1] == pytest.approx(expected, rel=0.05)


def test_automatic_defaults_grow_with_the_corpus_and_preserve_user_settings():
    small, large = (select_default_settings(Settings(), size) for size in (500_000, 2_000_000_000))
    assert small["text.vocabulary_size"] < large["text.vocabulary_size"] == 32_000
    assert small["model.width"] < large["model.width"]
    assert "model.width" not in select_default_settings(Settings.from_flat_dict({"model.width": 256}), 500_000)


def test_held_out_sources_are_excluded_from_training(tmp_path):
    pairs = make_toy_pairs(500, seed=0)
    source, target = write_pairs(tmp_path, pairs + [(source, "another translation") for source, _ in pairs])
    data = TrainingData(Corpus([source], [target]), None)
    held_out, trained = (
        {source for source, _ in data.dev_pairs},
        {source for source, _ in data.iter_pairs()},
    )
    assert 15 < len(held_out) <= 25
    assert held_out | trained == {source for source, _ in pairs}
    assert not held_out & (trained | {source for source, _ in data.get_sample(augment=False)})
