import pytest

from gnmt_tf import UserError
from gnmt_tf.tuning.space import SearchSpace
from gnmt_tf.tuning.trials import run_search


def collect_points(values, max_trials):
    points = []
    run_search(SearchSpace.from_values(values), max_trials, lambda _, point: points.append(point) or 1.0)
    return points


def test_small_space_is_searched_exhaustively():
    points = collect_points({"model.residuals_from": [None, 2, 3], "model.share_embeddings": [True, False]}, 6)
    assert len(points) == 6
    assert {tuple(point.values()) for point in points} == {(r, s) for r in (None, 2, 3) for s in (True, False)}


def test_ranges_are_sampled_deterministically_in_setting_types():
    values = {
        "model.width": {"min": 64, "max": 256, "step": 64},
        "model.label_smoothing": {"min": 0, "max": 0.3},
        "training.warmup_steps": {"min": 10, "max": 1000, "log": True},
        "training.learning_rate": {"min": "1e-4", "max": 1, "log": True},  # YAML parses 1e-4 as a string
    }
    points = collect_points(values, 60)
    assert points[:5] == collect_points(values, 5)
    widths, smoothings, warmups, rates = zip(*(point.values() for point in points), strict=True)
    assert set(widths) == {64, 128, 192, 256}
    assert all(isinstance(steps, int) and 10 <= steps <= 1000 for steps in warmups)
    assert 0 <= min(smoothings) < 0.05 < 0.25 < max(smoothings) <= 0.3
    assert 18 < sum(rate < 0.01 for rate in rates) < 42


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.width": 64}, "nothing to search"),
        ({"model.widht": [64]}, "Did you mean model.width"),
        ({"model.width": []}, "is empty"),
        ({"model.dropout": [0.1, 2]}, "model.dropout is 2"),
        ({"model.dropout": {"min": 0, "max": 1}}, "model.dropout is 1"),
        ({"model.dropout": {"low": 0, "max": 0.5}}, "min and max"),
        ({"model.dropout": {"min": 0.5, "max": 0.1}}, "below max"),
        ({"model.dropout": {"min": 0, "max": 0.5, "log": True}}, "above 0"),
        ({"model.width": {"min": 64, "max": 128}}, "another step"),
        ({"model.share_embeddings": {"min": 0, "max": 1}}, "list of choices"),
        ({"training.bleu_tokenizer": ["none", "char"]}, "cannot be compared"),
        ({"model.width": [64, 128], "training.strategy": "multi_worker"}, "one process"),
    ],
)
def test_invalid_space_is_rejected_before_any_trial(values, message):
    with pytest.raises(UserError, match=message):
        SearchSpace.from_values(values)
