"""The layers against NumPy, and the custom gradient against automatic differentiation."""

import keras
import numpy as np
import numpy_reference as reference
import pytest
import tensorflow as tf

from gnmt_tf.layers import AdditiveAttention, ClippedLSTM, ClippedLSTMCell
from gnmt_tf.layers.cell import apply_lstm_cell
from gnmt_tf.layers.dropout import MaskPoolDropout
from gnmt_tf.layers.time_loop import BLOCK_SIZE

SEQUENCES = np.random.default_rng(0).normal(size=(3, 7, 5)).astype("float32")
MASK = np.array([[1, 1, 1, 1, 0, 0, 0], [0, 1, 0, 1, 1, 0, 1], [0] * 7], bool)


def test_cell_function_matches_numpy():
    gates, c = np.random.default_rng(0).normal(0, 3, 80), np.linspace(-2, 2, 20)
    cell = apply_lstm_cell(tf.constant(gates), tf.constant(c), 1.5)
    assert np.abs(cell.c).max() == 1.5
    np.testing.assert_allclose([cell.m, cell.c], reference.apply_cell(gates, c, 1.5), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*does not support masking")  # Keras's RNN applies the mask, but drops it
def test_bidirectional_cell_matches_numpy():
    layer = keras.layers.Bidirectional(keras.layers.RNN(ClippedLSTMCell(4, delta=0.6), return_sequences=True))
    layer.build(SEQUENCES.shape)
    reference.randomize_weights(layer)
    sequence = SEQUENCES[1, MASK[1]]
    forward = reference.apply_lstm(layer.forward_layer.cell, sequence, 0.6)
    backward = reference.apply_lstm(layer.backward_layer.cell, sequence[::-1], 0.6)[::-1]
    np.testing.assert_allclose(layer(SEQUENCES, mask=MASK)[1][MASK[1]], np.hstack([forward, backward]), atol=1e-5)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_residual_lstm_matches_numpy_and_zeroes_masked_steps(time_major, training):
    layer = ClippedLSTM(5, delta=0.6, residual=True, time_major=time_major)
    layer.build(SEQUENCES.shape)
    reference.randomize_weights(layer)
    axes = (1, 0) if time_major else (0, 1)
    outputs = layer(SEQUENCES.transpose(*axes, 2), mask=MASK.transpose(axes), training=training)
    expected = np.zeros_like(SEQUENCES)
    for row in range(2):
        expected[row, MASK[row]] = reference.apply_lstm(layer, SEQUENCES[row, MASK[row]], 0.6, residual=True)
    np.testing.assert_allclose(outputs, expected.transpose(*axes, 2), atol=1e-5)


@pytest.mark.parametrize("step_count", [1, BLOCK_SIZE - 1, BLOCK_SIZE, BLOCK_SIZE + 1, 3 * BLOCK_SIZE - 2])
def test_inference_loop_matches_numpy_for_complete_and_incomplete_blocks(step_count):
    layer, sequence = ClippedLSTM(4, delta=0.6), np.random.default_rng(0).normal(size=(1, step_count, 5))
    layer.build(sequence.shape)
    reference.randomize_weights(layer)
    np.testing.assert_allclose(layer(sequence)[0], reference.apply_lstm(layer, sequence[0], 0.6), atol=1e-5)


@pytest.mark.parametrize(("product_dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.1)])
def test_custom_gradient_matches_automatic_differentiation_of_the_cell(product_dtype, tolerance):
    layer = ClippedLSTM(4, delta=0.8, product_dtype=product_dtype)
    rnn = keras.layers.RNN(ClippedLSTMCell(4, delta=0.8), return_sequences=True, zero_output_for_mask=True)
    rnn.supports_masking = True
    layer.build(SEQUENCES.shape)
    rnn.build(SEQUENCES.shape)
    reference.randomize_weights(layer)
    rnn.set_weights(layer.get_weights())
    assert not np.allclose(*(reference.apply_lstm(layer, SEQUENCES[0, :4], delta) for delta in (0.8, np.inf)))
    inputs, upstream = tf.Variable(SEQUENCES), np.random.default_rng(1).normal(size=(3, 7, 4))
    gradients = []
    for implementation in layer, rnn:
        with tf.GradientTape() as tape:
            outputs = implementation(inputs, mask=MASK, training=True) * upstream
        gradients.append(tape.gradient(outputs, [inputs, *implementation.weights]))
    for actual, expected in zip(*gradients, strict=True):
        assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


def test_training_loops_keep_no_time_index_in_a_tensor_list():
    """On a GPU, reading an int32 from a list copies it to the host."""
    layer = ClippedLSTM(4)
    layer.build(SEQUENCES.shape)

    @tf.function(input_signature=[tf.TensorSpec([None, None, 5])], autograph=False)
    def compute_gradients(inputs):
        return tf.gradients(layer(inputs, training=True), [weight.value for weight in layer.weights])

    functions = compute_gradients.get_concrete_function().graph.as_graph_def().library.function
    nodes = [node for function in functions for node in function.node_def if node.op.startswith("TensorList")]
    # Six activations in the forward loop, and the gates' gradient in the backward loop.
    assert [node.attr["element_dtype"].type for node in nodes] == [tf.float32.as_datatype_enum] * 7


def test_residual_requires_equal_widths():
    with pytest.raises(ValueError, match=r"units=4.*input_shape=\(3, 7, 5\)"):
        ClippedLSTM(4, residual=True)(SEQUENCES)


def test_attention_matches_numpy_and_ignores_padding():
    layer, queries = AdditiveAttention(6, return_attention_scores=True), SEQUENCES[:, :2, :3]
    layer.build(queries.shape, SEQUENCES.shape)
    reference.randomize_weights(layer)
    contexts, weights = layer(queries, SEQUENCES, value_mask=MASK)
    expected_context, expected_weights = reference.apply_attention(layer, queries[0, 1], SEQUENCES[0, :4])
    np.testing.assert_allclose(contexts[0, 1], expected_context, atol=1e-5)
    np.testing.assert_allclose(weights[0, 1], [*expected_weights, 0, 0, 0], atol=1e-5)


def test_dropout_is_unbiased_and_differs_between_positions_and_calls():
    layer, ones = MaskPoolDropout(0.25, seed=0), np.ones((20, 10, 64), "float32")
    first, second = (layer(ones, training=True).numpy() for _ in range(2))
    assert np.unique(first) == pytest.approx([0, 4 / 3])
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert len(np.unique(first.reshape(200, 64), axis=0)) > 100
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(layer(ones), ones)
