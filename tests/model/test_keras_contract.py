"""`GNMT` as a Keras model: `compile`, `fit`, losses, metrics, dtype policies and saving."""

import json
import os
import re
import runpy
import sys

import keras
import numpy as np
import numpy_reference as reference
import pytest
import tensorflow as tf
from toy import ROOT, compute_accuracy, make_toy_pairs, run_python, write_pairs

import gnmt_tf
from gnmt_tf import GNMT, UserError, Vocabulary
from gnmt_tf.layers import ClippedLSTM

TINY_SETTINGS = {"width": 8, "attention_width": 4, "encoder_layers": 2, "dropout": 0}
SOURCE = np.array([[3, 4, 5, 10], [8, 10, 0, 0]], np.int32)
TARGET = np.array([[9, 10, 0, 0], [1, 11, 3, 10]], np.int32)
LABELS = np.array([[2, 7, 0, 0], [0, 5, 5, 10]], np.int32)  # differs from TARGET in its ids and its padding


@pytest.fixture(scope="module")
def random_model():
    model = GNMT(12, **TINY_SETTINGS, label_smoothing=0)
    reference.randomize_weights(model)
    return model


def copy_model(model, **compile_arguments):
    copy = GNMT.from_config(model.get_config())
    copy.set_weights(model.get_weights())
    copy.compile(run_eagerly=True, **compile_arguments)  # faster than tracing, for one batch
    return copy


@pytest.mark.parametrize("loss", [None, keras.losses.SparseCategoricalCrossentropy(from_logits=True)])
@pytest.mark.parametrize("sample_weight", [None, [2.0, 0.5], [[1.0, 3, 9, 9], [9, 0, 2, 1]]])
def test_loss_uses_labels_and_sample_weights_and_ignores_padding(random_model, loss, sample_weight):
    weights = np.ones(2) if sample_weight is None else np.array(sample_weight)
    losses = reference.compute_cross_entropy(random_model((SOURCE, TARGET)), LABELS) * weights.reshape(2, -1)
    sample_weight = None if sample_weight is None else weights
    actual = copy_model(random_model, loss=loss).test_on_batch((SOURCE, TARGET), LABELS, sample_weight)
    assert actual == pytest.approx(losses[LABELS > 0].mean(), rel=1e-4)


def test_loss_is_recomputed_for_logits_of_another_call(random_model):
    logits = random_model((SOURCE, TARGET))
    random_model((SOURCE[::-1], TARGET))
    expected = reference.compute_cross_entropy(logits, TARGET)[TARGET > 0].mean()
    np.testing.assert_allclose(random_model.compute_loss((SOURCE, TARGET), y_pred=logits), expected, rtol=1e-4)


def test_loss_includes_regularizers(random_model):
    model = copy_model(random_model)
    unregularized = model.compute_loss((SOURCE, TARGET))
    model.output_projection.bias.regularizer = keras.regularizers.L1(2.0)
    expected = unregularized + 2 * np.abs(model.output_projection.bias.numpy()).sum()
    np.testing.assert_allclose(model.compute_loss((SOURCE, TARGET)), expected, rtol=1e-5)


def test_accuracy_and_perplexity_ignore_padding(random_model):
    logits = random_model((SOURCE, TARGET)).numpy()
    predictions = logits[..., 1:].argmax(-1) + 1
    labels = np.where(LABELS > 0, np.where([[1, 0, 0, 0], [0, 1, 1, 0]], predictions, predictions % 11 + 1), 0)
    weighted_perplexity = gnmt_tf.Perplexity("weighted_perplexity")
    model = copy_model(random_model, metrics=["accuracy", "perplexity"], weighted_metrics=[weighted_perplexity])
    results = model.test_on_batch((SOURCE, TARGET), labels, np.array([0.0, 2.0]), return_dict=True)
    losses = reference.compute_cross_entropy(logits, labels)
    assert 0 < results["accuracy"] == pytest.approx((logits.argmax(-1) == labels)[labels > 0].mean())
    assert results["perplexity"] == pytest.approx(np.exp(losses[labels > 0].mean()), rel=1e-4)
    assert results["weighted_perplexity"] == pytest.approx(np.exp(losses[1, 1:].mean()), rel=1e-4)


def test_perplexity_weights_batches_by_piece_count():
    metric = gnmt_tf.Perplexity()
    metric.update_state(np.array([[1]]), np.zeros((1, 1, 16), "float32"))
    metric.update_state(np.array([[1, 1, 1, 0]]), np.array([[[0, 50]] * 4], "float32"))
    assert float(metric.result()) == pytest.approx(16 ** (1 / 4))


@pytest.mark.parametrize("policy_name", ["mixed_bfloat16", "mixed_float16"])
def test_global_mixed_policy_sets_matmul_dtype_and_trains(random_model, policy_name):
    keras.mixed_precision.set_global_policy(policy_name)
    try:
        model = GNMT(12, **TINY_SETTINGS, label_smoothing=0)
        model.set_weights(random_model.get_weights())
        model.compile(keras.optimizers.SGD(0.02), metrics=["perplexity"], run_eagerly=True)
        logits = model((SOURCE, TARGET))
        if policy_name == "mixed_float16":
            model.optimizer.initial_scale = 128.0  # the default spends the first steps on finding a finite scale
        losses = model.fit((SOURCE, TARGET), TARGET, epochs=3, verbose=0).history["loss"]
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert {layer.product_dtype for layer in model.get_projections()} == {policy_name.removeprefix("mixed_")}
    np.testing.assert_array_equal(logits, random_model((SOURCE, TARGET)))  # inference is float32
    assert losses[0] == pytest.approx(reference.compute_cross_entropy(logits, TARGET)[TARGET > 0].mean(), rel=0.02)
    assert losses[2] < 0.98 * losses[0]


def test_config_keeps_vocabulary_dtype_and_trainable():
    vocabulary = Vocabulary((" a", " b"), "word")
    model = GNMT(vocabulary=vocabulary, **TINY_SETTINGS, name="frozen", dtype="mixed_bfloat16", trainable=False)
    restored = GNMT.from_config(json.loads(json.dumps(model.get_config())))
    assert (restored.vocabulary, restored.vocabulary_size, restored.settings) == (vocabulary, 258, model.settings)
    assert (restored.name, restored.dtype_policy.name) == ("frozen", "mixed_bfloat16")
    assert not any(weight.trainable for weight in restored.weights)
    restored.trainable = True
    assert [weight.name for weight in restored.non_trainable_weights] == ["delta"]


def test_summary_shows_shapes_before_the_first_call(capsys):
    GNMT(12, **TINY_SETTINGS).summary(line_length=120, expand_nested=True)
    summary = capsys.readouterr().out
    assert "?" not in summary
    for name, width in ("output_embedding", 12), ("encoder", 8), ("decoder", 8):
        assert re.search(rf"{name} .*\(None, None, {width}\)", summary)


def test_model_is_usable_in_a_functional_model(random_model):
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    wrapper = keras.Model(inputs, random_model(inputs))
    assert wrapper.output.shape == (None, None, 12)
    np.testing.assert_array_equal(wrapper([SOURCE, TARGET]), random_model((SOURCE, TARGET)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vocabulary_size": 300, "encoder_layer": 2}, "encoder_layers"),
        ({}, "vocabulary_size or vocabulary"),
        ({"vocabulary_size": Vocabulary(())}, r"GNMT\(vocabulary="),
        ({"vocabulary_size": 300, "vocabulary": Vocabulary(())}, r"300 differs from len\(vocabulary\)=256"),
        ({"vocabulary_size": 300, "dtype": "float16"}, "mixed_float16"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(UserError, match=message):
        GNMT(**arguments)


@pytest.mark.parametrize("loss", [None, keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0)])
@pytest.mark.slow
def test_fit_with_stock_callbacks_then_save_and_load(tmp_path, loss):
    pairs = make_toy_pairs(80, seed=0)
    vocabulary = Vocabulary.learn(pairs, 400)
    batches = gnmt_tf.make_batches(pairs, vocabulary, batch_pieces=200)
    model = GNMT(len(vocabulary), width=16, encoder_layers=2, consistency=1)
    model.compile(
        optimizer=keras.optimizers.Adam(0.01), loss=loss, metrics=["perplexity"], run_eagerly=loss is not None
    )
    path = tmp_path / "model.keras"
    checkpoint = keras.callbacks.ModelCheckpoint(path, "val_perplexity", save_best_only=True)
    callbacks = [gnmt_tf.AnnealClipping(4 * len(batches)), checkpoint]
    history = model.fit(
        batches, validation_data=batches.take(1).cache(), epochs=2, shuffle=False, verbose=0, callbacks=callbacks
    ).history
    assert history["val_loss"][1] < history["val_loss"][0] < np.log(len(vocabulary))
    assert float(model.delta) == pytest.approx(8 - 7 * (2 * len(batches) - 1) / (4 * len(batches)))

    loaded = keras.saving.load_model(path)
    inputs, _ = next(iter(batches))
    np.testing.assert_array_equal(loaded(inputs), model(inputs))
    assert (loaded.settings, type(loaded.loss)) == (model.settings, type(loss))
    assert int(loaded.optimizer.iterations) == 2 * len(batches)


def test_xla_is_opt_in_on_a_gpu(monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda: [tf.config.PhysicalDevice("GPU:0", "GPU")])
    stock_model, model = keras.Sequential([keras.layers.Dense(1)]), GNMT(12, **TINY_SETTINGS, product_dtype="float32")
    stock_model.compile()
    model.compile()
    assert (stock_model.jit_compile, model.jit_compile) == (True, False)
    model.compile(jit_compile=True)
    assert model.jit_compile


def test_built_in_loss_runs_the_network_once(random_model):
    model = copy_model(random_model)

    @tf.function(autograph=False)
    def compute_loss():
        return model.compute_loss((SOURCE, TARGET), TARGET, model((SOURCE, TARGET), training=True))

    operations = compute_loss.get_concrete_function().graph.get_operations()
    assert sum(operation.type.endswith("While") for operation in operations) == 5  # one for each LSTM


@pytest.mark.slow
def test_example_script_trains_a_translator(tmp_path, monkeypatch, capsys):
    pairs = make_toy_pairs(2500, seed=0)
    monkeypatch.setattr(sys, "argv", ["fit.py", *map(str, write_pairs(tmp_path, pairs)), str(tmp_path / "run")])
    keras.utils.set_random_seed(0)
    runpy.run_path(ROOT / "examples" / "fit.py")
    assert capsys.readouterr().out.splitlines()[-1] == pairs[0][1]
    dev_pairs = pairs[::20]
    translations = gnmt_tf.Translator.load(tmp_path / "run").translate([source for source, _ in dev_pairs])
    assert compute_accuracy(translations, dev_pairs) > 0.8


LOAD_AND_FIT = """
import json, sys, gnmt_tf
assert "keras" not in sys.modules
import keras, numpy as np
model, layers = (keras.saving.load_model(f"{sys.argv[1]}/{name}.keras") for name in ("model", "layers"))
ids, weights = (np.load(f"{sys.argv[1]}/{name}.npy") for name in ("ids", "weights"))
model.jit_compile = True
history = model.fit((ids, ids), ids, sample_weight=weights, epochs=20, verbose=0, shuffle=False).history
print(json.dumps([keras.backend.backend(), history, np.array(layers(ids[:2, ::-1])).tolist()]))
"""


@pytest.mark.slow
def test_jax_loads_saved_models_after_importing_only_the_package_and_trains_as_tensorflow_does(tmp_path):
    model = GNMT(20, width=16, encoder_layers=2, dropout=0, consistency=1, product_dtype="float32")
    reference.randomize_weights(model, standard_deviation=0.2)
    model.compile(optimizer=keras.optimizers.Adam(0.02), metrics=["accuracy", "perplexity"])
    rng = np.random.default_rng(0)
    ids, weights = rng.integers(1, 20, (32, 6), dtype="int32"), rng.uniform(0, 2, 32)
    ids[:9, 4:] = 0
    layers = keras.Sequential([keras.layers.Embedding(20, 4, mask_zero=True), ClippedLSTM(4, residual=True)])
    expected_outputs = layers(ids[:2, ::-1])
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "model.keras")
    layers.save(tmp_path / "layers.keras")
    np.save(tmp_path / "ids.npy", ids)
    np.save(tmp_path / "weights.npy", weights)

    result = run_python("-c", LOAD_AND_FIT, tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stderr
    backend, history, outputs = json.loads(result.stdout)
    expected = model.fit((ids, ids), ids, sample_weight=weights, epochs=20, verbose=0, shuffle=False).history
    assert backend == "jax"
    assert history["loss"][-1] < 0.8 * history["loss"][0]
    for key in "loss", "perplexity", "accuracy":
        np.testing.assert_allclose(history[key], expected[key], rtol=0.02, atol=0.012)
    np.testing.assert_allclose(outputs, expected_outputs, atol=1e-6)
