from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate import gleu_score

from gnmt_tf import GNMT, UserError
from gnmt_tf.config import RefinementSettings, Settings
from gnmt_tf.text.special_tokens import END
from gnmt_tf.training.objectives.gleu import compute_sentence_gleu
from gnmt_tf.training.objectives.likelihood import RunProgress
from gnmt_tf.training.objectives.reward import RewardObjective, compute_max_sample_length
from gnmt_tf.training.objectives.selection import create_objective

SENTENCE = st.lists(st.integers(0, 2), max_size=9)
SOURCE, REFERENCE, WORDS = [3, 4, 5, END], [3, 4], [3, 4]


def compute_nltk_gleu(translation, reference):
    return gleu_score.sentence_gleu([reference], translation)


def pad_rows(rows, width, fill_value=0):
    return np.array([[*row, *[fill_value] * (width - len(row))] for row in rows], np.int32)


@given(st.lists(st.tuples(SENTENCE, SENTENCE, SENTENCE), min_size=1, max_size=3))
def test_graph_gleu_matches_nltk(cases):
    references, samples = [case[0] for case in cases], [case[1:] for case in cases]
    width = max(len(sample) for pair in samples for sample in pair) + 1
    rewards = compute_sentence_gleu(
        tf.constant(np.stack([pad_rows(pair, width, fill_value=1) for pair in samples])),
        tf.constant([list(map(len, pair)) for pair in samples]),
        tf.constant(pad_rows(references, 9, fill_value=1)),
        tf.constant(list(map(len, references))),
    )
    expected = [[compute_nltk_gleu(sample, reference) for sample in pair] for reference, *pair in cases]
    np.testing.assert_allclose(rewards, expected, atol=1e-6)


@pytest.fixture(scope="module")
def model():
    """Only two words and END have a significant probability, so all translations can be enumerated."""
    keras.utils.set_random_seed(0)
    model = GNMT(END + 1, width=8, encoder_layers=2, attention_width=4, dropout=0, product_dtype="float32")
    model.output_projection.bias.assign(np.where(np.isin(np.arange(END + 1), [*WORDS, END]), 0.0, -20.0))
    return model


def flatten_gradients(gradients):
    return tf.concat([tf.reshape(tf.convert_to_tensor(gradient), [-1]) for gradient in gradients], 0)


def compute_loss_and_gradient(objective, source, target, step):
    with tf.GradientTape() as tape:
        loss, pieces = objective.compute_loss_sum(source, target, RunProgress(step))
    return loss, pieces, flatten_gradients(tape.gradient(loss, objective.model.trainable_variables))


def compute_exact_loss_and_gradient(model, likelihood_weight):
    """Enumerate all translations, with the Keras model's logits and NLTK's GLEU."""
    max_length = compute_max_sample_length(len(REFERENCE) + 1).numpy()
    texts = [list(words) for length in range(max_length + 1) for words in product(WORDS, repeat=length)]
    rows = [[*text, END][:max_length] for text in texts]
    ids = pad_rows(rows, max_length)
    with tf.GradientTape() as tape:
        logits = model((np.tile(SOURCE, (len(ids), 1)), ids), training=True)
        pieces = tf.gather(tf.nn.log_softmax(logits), ids, batch_dims=2)
        log_probabilities = tf.reduce_sum(pieces * (ids > 0), axis=1)
        reward = tf.reduce_sum(tf.exp(log_probabilities) * [compute_nltk_gleu(text, REFERENCE) for text in texts])
        loss = 1 - reward - likelihood_weight * log_probabilities[texts.index(REFERENCE)]
    assert np.exp(log_probabilities).sum() == pytest.approx(1, abs=1e-5)
    return loss, flatten_gradients(tape.gradient(loss, model.trainable_variables))


def test_sampled_estimate_matches_exact_enumeration(model):
    """With three samples, a baseline that biased the estimate would shrink it by a third."""
    sentence_count, objective = 20_000, RewardObjective(model, RefinementSettings(samples=3), seed=1)
    source, target = (tf.constant(np.tile(row, (sentence_count, 1)), tf.int32) for row in (SOURCE, [*REFERENCE, END]))
    loss, pieces, gradient = compute_loss_and_gradient(objective, source, target, tf.constant(0))
    exact_loss, exact_gradient = compute_exact_loss_and_gradient(model, 0.017)
    assert pieces == 3 * sentence_count
    assert float(loss) / sentence_count == pytest.approx(float(exact_loss), abs=0.005)
    assert np.linalg.norm(gradient / sentence_count - exact_gradient) < 0.03 * np.linalg.norm(exact_gradient)


def test_equal_rewards_and_padding_rows_add_no_gradient(model):
    """No sample can match this reference, so the baseline leaves only the likelihood term."""
    source, target = tf.constant([SOURCE, [0] * 4]), tf.constant([[7, 8, END], [0] * 3])
    loss, pieces, gradient = compute_loss_and_gradient(
        RewardObjective(model, RefinementSettings(), 1), source, target, tf.constant(0)
    )
    with tf.GradientTape() as tape:
        logits = model((source[:1], target[:1]), training=True)
        expected = 1 + 0.017 * tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(target[:1], logits))
    assert pieces == 3
    assert float(loss) == pytest.approx(float(expected), rel=1e-5)
    np.testing.assert_allclose(
        gradient, flatten_gradients(tape.gradient(expected, model.trainable_variables)), atol=1e-6
    )


@pytest.mark.slow
def test_xla_compiles_refinement_of_a_compressed_model(model):
    values = {"refinement.enabled": True, "model.dropout": 0, "training.initial_delta": 1}
    values |= {"compression.precision": "int4", "compression.sparsity": 0.5}
    objective = create_objective(model, Settings.from_flat_dict(values))
    batch = tf.constant([SOURCE]), tf.constant([[7, 8, END]]), tf.constant(900, tf.int64)
    compiled = tf.function(
        lambda *batch: compute_loss_and_gradient(objective, *batch), jit_compile=True, autograph=False
    )
    for actual, expected in zip(compiled(*batch), compute_loss_and_gradient(objective, *batch), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_refinement_with_dropout_is_rejected(model):
    with pytest.raises(UserError, match=r"requires model\.dropout=0"):
        create_objective(model, Settings.from_flat_dict({"refinement.enabled": True}))
