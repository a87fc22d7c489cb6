import numpy as np
import pytest
import tensorflow as tf

from gnmt_tf import GNMT
from gnmt_tf.model.growth import copy_into_larger_model

SOURCE, TARGET = np.array([[3, 7, 5, 10], [4, 10, 0, 0]]), np.array([[8, 2, 10], [6, 10, 0]])
SMALL = {"width": 6, "encoder_layers": 3, "decoder_layers": 3, "attention_width": 3, "dropout": 0}
LARGE = {"width": 10, "encoder_layers": 4, "decoder_layers": 4, "attention_width": 5, "dropout": 0}
PAPER = {
    "residuals_from": 3,
    "wide_bidirectional": True,
    "query_previous_step": True,
    "context_to_softmax": False,
    "share_embeddings": False,
    "init_range": 0.04,
}


def create_grown_models(settings):
    parent, model = GNMT(12, **SMALL, **settings), GNMT(13, **LARGE, **settings)
    rng = np.random.default_rng(0)
    for weight in parent.trainable_variables:
        weight.assign(rng.normal(0, 0.7, weight.shape))
    copy_into_larger_model(parent, model, [[3, 5]])
    return parent, model


@pytest.mark.parametrize("settings", [{}, PAPER], ids=["default", "paper"])
def test_grown_model_computes_the_logits_of_its_parent(settings):
    expected, actual = (model((SOURCE, TARGET)).numpy() for model in create_grown_models(settings))
    np.testing.assert_allclose(actual[..., :12], expected, atol=1e-5)
    np.testing.assert_allclose(actual[..., 12], expected[..., [3, 5]].mean(axis=-1), atol=1e-5)


def test_every_weight_of_a_grown_model_learns():
    _, model = create_grown_models({})
    initial_values = [weight.numpy() for weight in model.trainable_variables]

    @tf.function(autograph=False)
    def run_step():
        loss, _ = model.compute_loss_sum(SOURCE, TARGET, training=True)
        weights = [weight.value for weight in model.trainable_variables]
        for weight, gradient in zip(weights, tf.gradients(loss, weights), strict=True):
            weight.assign_sub(0.02 * tf.sign(tf.convert_to_tensor(gradient)))

    for _ in range(5):  # an odd count, so that the updates cannot cancel
        run_step()
    for weight, initial_value in zip(model.trainable_variables, initial_values, strict=True):
        assert np.mean(weight.numpy() != initial_value) > 0.5, weight.path
