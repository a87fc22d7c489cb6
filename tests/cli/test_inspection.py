"""`gnmt attention` and `gnmt info`."""

import json
import shutil

import numpy as np
import pytest
import yaml
from lxml import etree
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.image import imread

from gnmt_tf.cli import main
from gnmt_tf.inference.attention_plot import plot_attention
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory

pytestmark = pytest.mark.usefixtures("shared_traces")


def read_labels(path):
    return [text.text for text in etree.parse(path).iter("{*}text")]


def test_plot_labels_are_pieces_for_run_and_words_for_export(toy_run, toy_tflite, tmp_path, capsys):
    plot = tmp_path / "plot.svg"
    assert main(["attention", "old cat.", "--model", str(toy_run), "--output", str(plot)]) == 0
    assert read_labels(plot) == ["_old", "_cat", ".", "</s>", "_Katze", "_alt", "!", "</s>"]
    assert main(["attention", "old cat.", "--model", str(toy_tflite), "--output", str(plot)]) == 0
    assert read_labels(plot) == ["old", "cat.", "Katze", "alt!"]
    assert capsys.readouterr().out == "Katze alt!\n" * 2


def test_source_is_on_x_axis_and_translation_on_y_axis(tmp_path):
    plot_attention(["a", "b", "c"], ["x", "y", "z"], np.array([[0, 0, 1], [0, 0, 0], [0, 0, 0]]), tmp_path / "plot.png")
    pixels = imread(tmp_path / "plot.png")
    rows, columns = np.nonzero(pixels[..., 2] - pixels[..., 0] > 0.3)
    assert rows.max() < len(pixels) / 2
    assert columns.min() > pixels.shape[1] / 2


@pytest.mark.filterwarnings("error")
def test_labels_are_not_interpreted_as_markup(tmp_path):
    words = [r"$\frac{$", "<script>&", "語"]
    assert plot_attention(words, ["a\x01b"], np.ones((1, 3)), tmp_path / "plot.svg") == set()
    assert read_labels(tmp_path / "plot.svg") == [*words, "ab"]


@pytest.mark.filterwarnings("error")
def test_characters_without_glyph_are_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if font.name == "DejaVu Sans"])
    assert plot_attention([r"$\frac{$", "ж語"], ["x"], np.ones((1, 2)), tmp_path / "plot.png") == {"語"}


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.pdf"])
def test_named_output_replaces_only_a_plot(toy_tflite, tmp_path, name):
    command = ["attention", "old cat.", f"--model={toy_tflite}", f"--output={tmp_path / name}"]
    (tmp_path / name).write_bytes(b"a photo or a paper")
    assert main(command) == 2
    assert (tmp_path / name).read_bytes() == b"a photo or a paper"
    (tmp_path / name).unlink()
    assert (main(command), main(command)) == (0, 0)


def test_default_output_replaces_only_own_plot(toy_tflite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["attention", "old cat.", f"--model={toy_tflite}"]
    Figure().savefig("attention.png")
    assert main(command) == 2
    assert (main([*command, "--output=attention.png"]), main(command)) == (0, 0)


@pytest.mark.parametrize(("text", "name"), [("old cat.", "notes.txt"), (" ", "a.png"), ("old cat. " * 99, "a.png")])
def test_invalid_text_or_format_is_rejected(toy_tflite, tmp_path, text, name):
    assert main(["attention", text, "--model", str(toy_tflite), "--output", str(tmp_path / name)]) == 2
    assert not any(tmp_path.iterdir())


def test_info_describes_run_and_exports(toy_run, toy_tflite, toy_saved_model, capsys):
    def get_info(*arguments):
        assert main(["info", *map(str, arguments)]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    run = RunDirectory.open(toy_run)
    run_info, tflite_info, saved_model_info = map(get_info, [toy_run, toy_tflite, toy_saved_model])
    assert run_info["weights"] == load_model(run.model_path).count_params()
    assert (run_info["kind"], run_info["planned_steps"], run_info["model"]["width"]) == ("run", 500, 48)
    assert run_info["best_dev_bleu"] > 90
    assert (tflite_info["kind"], tflite_info["bytes"]) == ("tflite", toy_tflite.stat().st_size)
    assert saved_model_info["kind"] == "saved-model"
    for description in run_info, tflite_info, saved_model_info:
        assert description["text"]["vocabulary_size"] == len(run.load_vocabulary())
        assert description["search"]["beta"] == 0.2
        assert description["familiarity"] == {
            "part_bytes": 100,
            "scripts": [],
            "bare_numbers": False,
            "text_rules": True,
        }
    assert get_info()["precision"] == "int8"


def test_info_accepts_unfinished_run_and_rejects_corrupt_model(toy_run, tmp_path, capsys):
    shutil.copy(toy_run / "run.json", tmp_path)
    assert main(["info", "--model", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["weights"] is None
    (tmp_path / "model.keras").write_bytes((toy_run / "model.keras").read_bytes()[:999])
    for path in tmp_path, tmp_path / "model.keras", tmp_path / "missing":
        assert main(["info", str(path)]) == 2
