"""Runs and exports as released versions wrote them, with those versions' results. Never regenerate an archive."""

import json
import tarfile
from pathlib import Path

import keras
import numpy as np
import pytest
from toy import make_toy_pairs, write_pairs

from gnmt_tf import GNMT, Translator
from gnmt_tf.cli import main

pytestmark = pytest.mark.usefixtures("shared_traces")


@pytest.fixture
def stored(tmp_path):
    """One directory for each release."""
    for archive_path in Path(__file__).parent.glob("release-*.tar.xz"):
        with tarfile.open(archive_path) as archive:
            archive.extractall(tmp_path / archive_path.name.removeprefix("release-").removesuffix(".tar.xz"))
    return tmp_path


def read_expected(stored_path, key=None):
    return json.loads(stored_path.with_name("expected.json").read_bytes())[key or stored_path.name]


def assert_translations_match(model_path, expected):
    texts, scores, _ = zip(*(best for (best,) in Translator.load(model_path).search(expected)), strict=True)
    assert list(texts) == [text for text, _ in expected.values()]
    assert scores == pytest.approx([score for _, score in expected.values()], abs=0.02)


@pytest.mark.parametrize(
    "name",
    [
        *(f"0.1.0/{name}" for name in ["run", "model.tflite", "saved"]),
        *(f"0.3.0/{name}" for name in ["mixed", "unfinished", "int8.tflite", "int4.tflite", "saved"]),
        *(f"0.7.0/{name}" for name in ["run", "model.tflite", "saved"]),
    ],
)
@pytest.mark.slow
def test_stored_model_reproduces_its_translations(stored, name):
    assert_translations_match(stored / name, read_expected(stored / name))
    assert main(["info", str(stored / name)]) == 0


@pytest.mark.parametrize(("run", "export"), [("0.1.0/run", "0.1.0/model.tflite"), ("0.3.0/mixed", "0.3.0/int8.tflite")])
@pytest.mark.slow
def test_stored_run_exports(stored, run, export):
    assert main(["export", str(stored / run), "--output", str(stored / "new.tflite")]) == 0
    assert_translations_match(stored / "new.tflite", read_expected(stored / export))


@pytest.mark.parametrize(("name", "step_count"), [("0.1.0/run", 705), ("0.3.0/unfinished", 335), ("0.7.0/run", 705)])
@pytest.mark.slow
def test_stored_run_resumes_from_its_checkpoint(stored, name, step_count):
    source, target = write_pairs(stored, make_toy_pairs(600, seed=0))
    arguments = [f"--source={source}", f"--target={target}", f"--output={stored / name}"]
    assert main(["train", *arguments, f"--set=training.max_steps={step_count}"]) == 0
    dev_scores = json.loads((stored / name / "run.json").read_bytes())["dev_scores"]
    assert dev_scores[-1] == [step_count, pytest.approx(100)]


@pytest.mark.parametrize("is_complete", [True, False])
def test_stored_distillation_resumes_to_the_same_pairs(stored, monkeypatch, is_complete):
    monkeypatch.chdir(stored / "0.7.0")
    pairs_path = Path("distilled/pairs.jsonl")
    expected = pairs_path.read_bytes()
    if not is_complete:
        pairs_path.unlink()
    assert main(["distill", "--model=model.tflite", "--input=text.txt", "--output=distilled"]) == 0
    assert pairs_path.read_bytes() == expected


def test_stored_keras_file_loads_with_its_optimizer(stored):
    path = stored / "0.3.0" / "compiled.keras"
    model, expected = keras.saving.load_model(path), read_expected(path)
    ids = np.array(expected["ids"], np.int32)
    assert isinstance(model, GNMT)
    np.testing.assert_allclose(model((ids, ids))[0], expected["logits"], atol=1e-5)
    assert int(model.optimizer.iterations) == expected["iterations"]
