"""The network against NumPy written from the paper's equations, and its gradients against automatic differentiation."""

import keras
import numpy as np
import numpy_reference as reference
import pytest
import tensorflow as tf

from gnmt_tf import GNMT
from gnmt_tf.text.special_tokens import END

SMALL_SETTINGS = {"width": 8, "attention_width": 6, "dropout": 0, "product_dtype": "float32"}
ARCHITECTURES = {
    "default": {},
    "no_residuals": {"residuals_from": None},
    "paper": {
        "encoder_layers": 4, "decoder_layers": 4, "residuals_from": 3, "wide_bidirectional": True, "init_range": 0.04,
        "query_previous_step": True, "context_to_softmax": False, "share_embeddings": False, "label_smoothing": 0,
    },
}  # fmt: skip
SOURCE = np.array([[3, 4, 5, 6, 7, END], [8, 2, END, 0, 0, 0]], np.int32)
TARGET = np.array([[9, END, 0, 0], [1, 11, 3, END]], np.int32)


@pytest.fixture(params=ARCHITECTURES, scope="module")
def model(request):
    model = GNMT(12, **SMALL_SETTINGS, **ARCHITECTURES[request.param])
    reference.randomize_weights(model)
    return model


def assert_gradients_match(tape, model, actual_loss, expected_loss, tolerance):
    gradients = (tape.gradient(loss, model.trainable_weights) for loss in (actual_loss, expected_loss))
    for actual, expected in zip(*gradients, strict=True):
        np.testing.assert_allclose(*map(tf.convert_to_tensor, (actual, expected)), atol=tolerance, rtol=1e-3)


@pytest.mark.parametrize("training", [False, True])
def test_padded_batch_matches_logits_and_loss_of_each_unpadded_pair(model, training):
    model.delta.assign(1.7)  # affects only training
    logits = model((SOURCE, TARGET), training=training)
    losses = []
    for source, target, row in zip(SOURCE, TARGET, logits.numpy(), strict=True):
        source, target = source[source > 0], target[target > 0]
        expected = reference.compute_logits(model, source, target, 1.7 if training else 1)
        np.testing.assert_allclose(row[: len(target)], expected, atol=2e-3)
        losses.extend(reference.compute_cross_entropy(expected, target, model.settings.label_smoothing))
    loss = model.compute_loss((SOURCE, TARGET), TARGET, logits, training=training)
    np.testing.assert_allclose(loss, np.mean(losses), rtol=1e-4)


def test_logits_are_clipped(model):
    assert np.abs(model.compute_logits(tf.fill([1, 8], 1e3))).max() == 25


def test_stepwise_decoding_matches_teacher_forcing(model):
    expected = model((SOURCE, TARGET))
    memory, state = model.encode(tf.constant(SOURCE)), model.get_initial_state(2, 1)
    previous_ids = np.zeros((2, 1), np.int32)
    for time in range(TARGET.shape[1]):
        decoder_output, _, state = model.step(previous_ids, memory, state)
        np.testing.assert_allclose(model.compute_logits(decoder_output)[:, 0], expected[:, time], atol=1e-3)
        previous_ids = TARGET[:, time : time + 1]


def test_weighted_loss_gradient_matches_automatic_differentiation(model):
    weights = np.array([[1, 0.5, 9, 9], [0, 2, 1, 1]], "float32")
    with tf.GradientTape(persistent=True) as tape:
        logits = model((SOURCE, TARGET), training=True)
        actual_loss = model.compute_loss((SOURCE, TARGET), TARGET, logits, weights)
        losses = keras.losses.categorical_crossentropy(
            tf.one_hot(TARGET, 12), logits, from_logits=True, label_smoothing=model.settings.label_smoothing
        )
        expected_loss = tf.reduce_mean((losses * weights)[TARGET > 0])
    assert_gradients_match(tape, model, actual_loss, expected_loss, tolerance=1e-3)


def test_get_projections_returns_each_kernel_once(model):
    kernel_ids = [id(weight) for weight in model.weights if weight.name == "kernel"]
    assert [id(projection.kernel) for projection in model.get_projections()] == kernel_ids


@pytest.mark.parametrize("devices", [(), ("cpu:0", "cpu:0")])
def test_consistency_adds_gradient_of_kl_divergence(devices):
    settings = SMALL_SETTINGS | {"encoder_layers": 2, "dropout": 0.3, "consistency": 1.5, "label_smoothing": 0}
    keras.utils.set_random_seed(0)
    model = GNMT(12, devices=devices, **settings)
    seed_states = [(variable, variable.numpy()) for variable in model.non_trainable_variables]
    source, target = SOURCE.repeat(2, axis=0), TARGET.repeat(2, axis=0)
    with tf.GradientTape(persistent=True) as tape:
        actual_loss, piece_count = model.compute_loss_sum(SOURCE, TARGET, training=True)
        for variable, value in seed_states:  # repeat the dropout masks
            variable.assign(value)
        decoder_output = model.decode_sequence(model.encode(source, training=True), target, training=True)
        log_probabilities = tf.nn.log_softmax(model.compute_logits(tf.transpose(decoder_output, [1, 0, 2])))
        paired = tf.stop_gradient(tf.gather(log_probabilities, [1, 0, 3, 2]))
        cross_entropy = -tf.reduce_sum(tf.gather(log_probabilities, target, batch_dims=2)[target > 0])
        divergence = tf.reduce_sum((tf.exp(paired) * (paired - log_probabilities))[target > 0])
        expected_loss = cross_entropy + 1.5 * divergence
    assert divergence > 0.1
    assert (float(actual_loss), float(piece_count)) == (pytest.approx(float(cross_entropy)), 12)
    assert_gradients_match(tape, model, actual_loss, expected_loss, tolerance=1e-4)


def test_consistency_without_dropout_changes_neither_logits_nor_weighted_loss():
    models = [GNMT(12, **SMALL_SETTINGS, encoder_layers=2, consistency=consistency) for consistency in (0, 1)]
    models[1].set_weights(models[0].get_weights())
    logits, losses = [], []
    for model in models:
        logits.append(model((SOURCE, TARGET), training=True))
        losses.append(model.compute_loss((SOURCE, TARGET), TARGET, logits[-1], np.array([3.0, 1.0])))
    np.testing.assert_allclose(*logits, atol=1e-5)
    np.testing.assert_allclose(*losses, rtol=1e-5)
    inference_loss = models[1].compute_loss((SOURCE, TARGET), TARGET, models[1]((SOURCE, TARGET)), np.array([3.0, 1.0]))
    np.testing.assert_allclose(inference_loss, losses[0], rtol=1e-5)
