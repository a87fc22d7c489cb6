"""Text in and text out from a Keras model: `generate`, `export`, `Translator.load` and `ValidationBLEU`."""

from unittest import mock

import keras
import numpy as np
import pytest
import sacrebleu
import tensorflow as tf
from toy import compute_accuracy, make_toy_pairs

import gnmt_tf
from gnmt_tf import GNMT, Scorer, Translator, UserError, ValidationBLEU, Vocabulary
from gnmt_tf.inference.backends.base import Hypothesis
from gnmt_tf.inference.ensemble import Ensemble
from gnmt_tf.model.saving import load_model

TINY_SETTINGS = {"width": 4, "attention_width": 2, "encoder_layers": 2, "dropout": 0}
REFERENCE = "the small house is very old"


@pytest.fixture(scope="module")
def model(toy_run):
    """The toy run's model, with its vocabulary."""
    original, vocabulary = load_model(toy_run / "model.keras"), Vocabulary.load(toy_run / "vocabulary.json")
    model = GNMT(len(vocabulary), vocabulary=vocabulary, **original.settings.model_dump())
    model.set_weights(original.get_weights())
    return model


@pytest.mark.filterwarnings("ignore:.*length limit")
def test_generate_uses_current_weights_without_retracing(model, unseen_pairs):
    assert compute_accuracy(model.generate([source for source, _ in unseen_pairs]), unseen_pairs) >= 0.95
    weights = model.get_weights()
    with mock.patch.object(GNMT, "encode", side_effect=AssertionError("retraced")):
        try:
            model.set_weights([np.zeros_like(weight) for weight in weights])
            assert model.generate("big red dog.", beam_size=2) != "Hund rot groß!"
        finally:
            model.set_weights(weights)
        assert model.generate("big red dog.", beam_size=1) == "Hund rot groß!"


@pytest.mark.usefixtures("shared_traces")
@pytest.mark.slow
def test_saved_model_file_keeps_its_vocabulary_and_translates(model, tmp_path):
    model.save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").vocabulary == model.vocabulary
    assert Translator.load(tmp_path / "model.keras").translate(["old cat."]) == ["Katze alt!"]


@pytest.mark.usefixtures("shared_traces")
def test_vocabulary_argument_serves_a_model_without_one(model, toy_run):
    path = toy_run / "model.keras"
    with pytest.raises(UserError, match=r"model\.keras has no vocabulary.*vocabulary="):
        Translator.load(path)
    assert Translator.load(path, vocabulary=toy_run / "vocabulary.json").translate(["old cat."]) == ["Katze alt!"]
    assert Scorer.load([load_model(path), model], vocabulary=model.vocabulary).vocabulary == model.vocabulary


@pytest.mark.parametrize(("arguments", "kind"), [({}, "saved-model"), ({"format": "litert"}, "tflite")])
@pytest.mark.slow
@pytest.mark.usefixtures("shared_traces")
def test_export_writes_an_int8_text_to_text_model(model, unseen_pairs, tmp_path, arguments, kind):
    path = tmp_path / "export"
    model.export(path, **arguments)
    assert (path / "saved_model.pb").is_file() == (kind == "saved-model")
    if kind == "tflite":
        assert b'"precision": "int8"' in path.read_bytes()
    translations = Translator.load(path).translate([source for source, _ in unseen_pairs])
    assert compute_accuracy(translations, unseen_pairs) >= 0.95


def test_unusable_models_and_arguments_are_rejected(model, toy_run, tmp_path):
    without_vocabulary = GNMT(300, **TINY_SETTINGS)
    without_vocabulary.save_weights(tmp_path / "model.weights.h5")
    (tmp_path / "cut.keras").write_bytes((toy_run / "model.keras").read_bytes()[:5000])
    for function, message in [
        (lambda: Translator.load(tmp_path / "model.weights.h5"), "only weights.*load_weights"),
        (lambda: Translator.load(tmp_path / "cut.keras"), "cut.keras is corrupt"),
        (lambda: Translator.load(keras.Sequential()), "not a Sequential"),
        (lambda: Translator.load(vocabulary=model.vocabulary), "contains its vocabulary"),
        (lambda: Translator.load(model, vocabulary=Vocabulary(())), "its own vocabulary"),
        (lambda: Translator.load(model, vocabulary=tmp_path / "missing.json"), "missing.json"),
        (lambda: Translator.load(without_vocabulary, vocabulary=Vocabulary(())), "300 pieces.*256"),
        (lambda: without_vocabulary.generate(["dog."]), r"GNMT\(vocabulary="),
        (lambda: without_vocabulary.export(tmp_path / "export"), r"GNMT\(vocabulary="),
        (lambda: model.export(tmp_path / "export", format="onnx"), "'onnx'.*'litert'"),
    ]:
        with pytest.raises(UserError, match=message):
            function()
    with mock.patch("keras.backend.backend", return_value="jax"), pytest.raises(UserError, match="KERAS_BACKEND"):
        Translator.load(model)


@pytest.mark.parametrize("segmentation", ["wordpiece", "word", "character", "mixed"])
def test_model_without_a_run_has_distinct_verification_sources(segmentation):
    vocabulary = Vocabulary.learn(make_toy_pairs(100, seed=0), 400, segmentation)
    ensemble = Ensemble(GNMT(vocabulary=vocabulary, **TINY_SETTINGS))
    assert len(set(ensemble.load_sample_sources())) > 16
    assert (ensemble.load_lexicon(), ensemble.load_settings().text.segmentation) == (None, segmentation)


@pytest.fixture
def script_translations(monkeypatch):
    """Return a function that sets the translations of successive validations, and makes training steps trivial."""

    def train_step(self, data):
        self.delta.assign_add(1)  # identifies the epoch of a checkpoint
        return {"loss": tf.constant(1.0)}

    def set_translations(*texts):
        remaining = iter(texts)
        translator = mock.Mock(search=lambda lines, **_: [[Hypothesis(next(remaining), 0, False)] for _ in lines])
        monkeypatch.setattr(Translator, "load", lambda *_, **__: translator)
        monkeypatch.setattr(GNMT, "train_step", train_step)

    return set_translations


def create_compiled_model(hyperparameters=None):
    if hyperparameters:
        hyperparameters.Choice("unused", [0, 1])
    model = GNMT(12, **TINY_SETTINGS)
    model.compile("sgd", run_eagerly=True)
    return model


ONE_BATCH = (np.ones((1, 2), "int32"),) * 2


def test_stock_callbacks_monitor_val_bleu_in_any_order_with_the_default_mode(script_translations, tmp_path):
    texts = ["the small house is", REFERENCE, "the small house is very", "nothing", "unreached"]
    script_translations(*texts)
    callbacks = [
        keras.callbacks.EarlyStopping("val_bleu", patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_bleu", save_best_only=True),
        ValidationBLEU([("source", REFERENCE)]),
    ]
    model = create_compiled_model()
    history = model.fit(ONE_BATCH, epochs=5, verbose=0, callbacks=callbacks).history
    assert history["val_bleu"] == pytest.approx(
        [sacrebleu.corpus_bleu([text], [[REFERENCE]]).score for text in texts[:4]]
    )
    assert float(model.delta) == float(load_model(tmp_path / "best.keras").delta) == 3  # after the second epoch


def test_val_bleu_selects_its_tokenizer_by_script(script_translations):
    script_translations("这是一座很小的房子")
    callback = ValidationBLEU([("source", "这是一座很小的房子")])
    history = create_compiled_model().fit(ONE_BATCH, verbose=0, callbacks=[callback]).history
    assert history["val_bleu"] == pytest.approx([100])


def test_keras_tuner_maximizes_val_bleu(script_translations, tmp_path):
    import keras_tuner

    script_translations("nothing", REFERENCE)
    objective = keras_tuner.Objective("val_bleu", "max")
    tuner = keras_tuner.GridSearch(create_compiled_model, objective, directory=tmp_path)
    tuner.search(ONE_BATCH, verbose=0, callbacks=[ValidationBLEU([("source", REFERENCE)])])
    assert [trial.score for trial in tuner.oracle.get_best_trials(2)] == pytest.approx([100, 0])
    assert float(tuner.get_best_models()[0].delta) == 2


def test_make_batches_streams_a_dataset_of_string_pairs(model):
    pairs = make_toy_pairs(40, seed=2)
    dataset = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*pairs, strict=True))))
    model.compile(metrics=["accuracy"], run_eagerly=True)
    batches = gnmt_tf.make_batches(dataset, model.vocabulary)
    assert sum(len(labels) for _, labels in batches) == len(pairs)
    assert model.evaluate(batches, verbose=0, return_dict=True)["accuracy"] > 0.95


def test_segment_inside_dataset_map_feeds_the_model(model):
    pairs, segment = make_toy_pairs(20, seed=2), model.vocabulary.segment
    dataset = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*pairs, strict=True))))
    ((source, target),) = dataset.map(lambda *pair: tuple(map(segment, pair))).padded_batch(20)
    assert model.vocabulary.rejoin(np.trim_zeros(target[0].numpy())) == pairs[0][1]
    np.testing.assert_array_equal(np.trim_zeros(source[0].numpy()), segment(pairs[0][0]))
    assert (np.argmax(model((source, target)), axis=2) == target.numpy())[target.numpy() > 0].mean() > 0.95
