import runpy

import pytest
from toy import ROOT

from gnmt_tf.config import Settings, find_named_configs, load_settings
from gnmt_tf.errors import UserError


@pytest.mark.parametrize(
    ("invalid_key", "expected_key"),
    [
        ("model.widht", "model.width"),
        ("training.dropout", "model.dropout"),
        ("max_steps", "training.max_steps"),
        ("trainig.seed", "training.seed"),
    ],
)
def test_unknown_key_suggests_nearest_key(invalid_key, expected_key):
    with pytest.raises(UserError, match=f"Did you mean {expected_key}\\?"):
        load_settings(None, [f"{invalid_key}=1"])


@pytest.mark.parametrize("override", ["model.width=0", "model.width=wide", "model.dropout=1", "search.alpha=.nan"])
def test_invalid_value_error_names_key(override):
    with pytest.raises(UserError, match=override.partition("=")[0]):
        load_settings(None, [override])


def test_overrides_take_precedence_over_file(tmp_path):
    (tmp_path / "c.yaml").write_text("model: {width: 64, dropout: 0.5}\ntraining:\n  learning_rate: 2e-4\nsearch:\n")
    values = load_settings(tmp_path / "c.yaml", ["model.width=32"]).to_flat_dict(exclude_unset=True)
    assert values == {"model.width": 32, "model.dropout": 0.5, "training.learning_rate": 0.0002}


@pytest.mark.parametrize("text", ["model: [", "- 1", "model: 3", "a: !!python/object/apply:os.getcwd []"])
def test_file_without_settings_is_rejected(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError):
        load_settings(tmp_path / "c.yaml")


EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 50_000, "nested more than 64 deep"),
        (EXPONENTIAL_ALIASES, "more than 10,000 values"),
        ("model: &a {width: *a}", "more than 10,000 values"),
        ("#" * 200_000, "more than 100,000 bytes"),
        ("model: {width: 64}\nmodel: {dropout: 0}", "model is a duplicate key"),
        ("model: {width: 2020-13-45}", "not valid YAML"),
    ],
    ids=["deep", "aliases", "cycle", "large", "duplicate", "date"],
)
def test_yaml_exceeding_limit_is_rejected(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path / "c.yaml")


def test_alias_repeats_value(tmp_path):
    (tmp_path / "c.yaml").write_text("model: {width: &width 64, attention_width: *width}")
    assert load_settings(tmp_path / "c.yaml").model.attention_width == 64


def test_shipped_configs_load_by_name():
    assert {"multi30k-en-de", "tatoeba-en-de"} <= set(find_named_configs())
    for name in find_named_configs():
        assert load_settings(name) != Settings()
    with pytest.raises(UserError, match="multi30k-en-de"):
        load_settings("multi3k")


def test_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))["render_page"]()
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == page
