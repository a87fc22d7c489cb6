"""What every public layer does as a Keras layer."""

import doctest
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from gnmt_tf import layers

# Every constructor argument, each with a value other than its default.
COMMON_ARGUMENTS = {"units": 4, "product_dtype": "float32", "kernel_initializer": "orthogonal"}
ARGUMENTS = {
    "AdditiveAttention": COMMON_ARGUMENTS | {"return_attention_scores": True},
    "ClippedLSTM": COMMON_ARGUMENTS | {"delta": 0.5, "residual": True, "dropout": 0.25, "seed": 3},
    "ClippedLSTMCell": COMMON_ARGUMENTS | {"delta": 0.5},
}
IDS = np.array([[3, 1, 4, 2], [5, 2, 6, 1]])
PADDED_IDS = np.array([[3, 1, 4, 2, 0, 0], [0, 5, 2, 0, 6, 1]])

pytestmark = pytest.mark.parametrize("class_name", layers.__all__)


def create_layer(class_name, **arguments):
    return getattr(layers, class_name)(**ARGUMENTS[class_name] | arguments)


def apply_layer(layer, sequence):
    """Return the layer's sequence output, [batch, time, 4]."""
    if isinstance(layer, layers.ClippedLSTMCell):
        rnn = keras.layers.RNN(layer, return_sequences=True, dtype=layer.dtype_policy)
        rnn.supports_masking = True
        return rnn(sequence)
    return layer(sequence, sequence)[0] if isinstance(layer, layers.AdditiveAttention) else layer(sequence)


def create_model(layer):
    ids = keras.Input((None,), dtype="int32")
    initializer = keras.initializers.RandomNormal(stddev=1, seed=0)
    return keras.Model(ids, apply_layer(layer, keras.layers.Embedding(7, 4, initializer, mask_zero=True)(ids)))


def test_layer_builds_lazily_with_correct_symbolic_shapes(class_name):
    layer = create_layer(class_name)
    assert (layer.built, layer.weights) == (False, [])
    model = create_model(layer)
    assert layer.built
    assert (model.output.shape, model(IDS).shape) == ((None, None, 4), (2, 4, 4))
    first_kernel, second_kernel = (projection.kernel.numpy() for projection in layer.get_projections())
    np.testing.assert_allclose(first_kernel.T @ first_kernel, np.eye(4), atol=1e-5)  # orthogonal
    assert not np.allclose(first_kernel, second_kernel)


def test_config_round_trips_every_argument(class_name):
    layer = create_layer(class_name, name="custom", trainable=False, dtype="mixed_float16")
    config = json.loads(json.dumps(layer.get_config()))
    expected = ARGUMENTS[class_name].copy()
    assert config["kernel_initializer"]["class_name"].lower() == expected.pop("kernel_initializer")
    assert config.items() >= expected.items()
    restored = type(layer).from_config(config)
    assert restored.get_config() == layer.get_config()
    create_model(restored)
    assert (restored.name, restored.compute_dtype, restored.trainable_weights) == ("custom", "float16", [])


def test_saved_model_reproduces_outputs(class_name, tmp_path):
    model = create_model(create_layer(class_name))
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(PADDED_IDS), model(PADDED_IDS))


@pytest.mark.parametrize("training", [False, True])
def test_masked_steps_affect_no_other_step(class_name, training):
    model = create_model(create_layer(class_name, **{"dropout": 0} if class_name == "ClippedLSTM" else {}))
    outputs = model(PADDED_IDS, training=training)
    np.testing.assert_array_equal(outputs._keras_mask, PADDED_IDS > 0)
    np.testing.assert_allclose(outputs[PADDED_IDS > 0], model(IDS, training=training)[IDS > 0], atol=1e-6)


@pytest.mark.parametrize("policy_name", ["mixed_bfloat16", "mixed_float16", "bfloat16", "float64"])
def test_dtype_policy_sets_output_dtype_and_keeps_gradients(class_name, policy_name):
    policy = keras.DTypePolicy(policy_name)
    sequence = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
    results = []
    for dtype in "float32", policy:
        keras.utils.set_random_seed(0)
        layer = create_layer(class_name, dtype=dtype, product_dtype=None, kernel_initializer="glorot_uniform")
        model = keras.Model(inputs := keras.Input((None, 4)), apply_layer(layer, inputs))
        if results:
            layer.set_weights(results[0][0].get_weights())
        with tf.GradientTape() as tape:
            outputs = model(sequence, training=True)
        results.append((layer, model(sequence), tape.gradient(outputs, layer.trainable_weights)))
    (_, expected_outputs, _), (layer, outputs, gradients) = results
    assert outputs.dtype == policy.compute_dtype
    assert {projection.kernel.dtype for projection in layer.get_projections()} == {policy.variable_dtype}
    np.testing.assert_allclose(tf.cast(outputs, "float32"), expected_outputs, atol=0.05)
    assert all(0 < np.abs(tf.cast(gradient, "float32")).max() < np.inf for gradient in gradients)


def test_invalid_unit_count_is_rejected(class_name):
    with pytest.raises(ValueError, match="units=0"):
        create_layer(class_name, units=0)


def test_docstring_documents_arguments_and_its_example_runs(class_name):
    layer_class = getattr(layers, class_name)
    for argument in ARGUMENTS[class_name]:
        assert f"\n    {argument}: " in layer_class.__doc__
    example = doctest.DocTestParser().get_doctest(
        layer_class.__doc__, {"keras": keras, class_name: layer_class}, class_name, None, None
    )
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
