from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gnmt_tf import GNMT
from gnmt_tf.training.objectives.weight_transforms import transform_kernels

IDS = np.array([[3, 4, 10]], np.int32)
SETTINGS = {"width": 4, "encoder_layers": 2, "dropout": 0, "share_embeddings": False, "product_dtype": "float32"}


@pytest.fixture(scope="module")
def model():
    return GNMT(12, **SETTINGS)


@pytest.mark.parametrize("training", [False, True])
def test_nested_replacements_compose_for_every_kernel(model, training):
    scaled = GNMT(12, **SETTINGS)
    scaled.set_weights([weight.numpy() * (6 if weight.name == "kernel" else 1) for weight in model.weights])
    with transform_kernels(model, lambda kernel: 2 * kernel), transform_kernels(model, lambda kernel: 3 * kernel):
        logits, (loss, _) = model((IDS, IDS), training=training), model.compute_loss_sum(IDS, IDS, training)
    np.testing.assert_allclose(logits, scaled((IDS, IDS)), atol=1e-4)
    np.testing.assert_allclose(loss, scaled.compute_loss_sum(IDS, IDS)[0], rtol=1e-4)


def test_replacement_affects_no_other_thread_and_ends_on_an_exception(model):
    expected = model((IDS, IDS))

    def fail_inside_replacement():
        with transform_kernels(model, lambda kernel: 0 * kernel), ThreadPoolExecutor(1) as executor:
            np.testing.assert_array_equal(model((IDS, IDS)), 0)
            np.testing.assert_array_equal(executor.submit(model, (IDS, IDS)).result(), expected)
            raise KeyError

    with pytest.raises(KeyError):
        fail_inside_replacement()
    np.testing.assert_array_equal(model((IDS, IDS)), expected)
