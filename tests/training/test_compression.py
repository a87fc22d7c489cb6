import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from toy import compute_accuracy, run_python

from gnmt_tf import GNMT, Translator
from gnmt_tf.cli import main
from gnmt_tf.config import Settings, TrainingSettings
from gnmt_tf.model.saving import load_model
from gnmt_tf.quantization import quantize_matrix
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.equivalence import create_small_context, generate_batches
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective, RunProgress
from gnmt_tf.training.objectives.selection import create_objective
from gnmt_tf.training.schedules import compute_step_parameters

pytestmark = pytest.mark.usefixtures("shared_traces")

BATCH = tf.constant([[3, 4, 10], [5, 10, 0]]), tf.constant([[6, 10, 0], [7, 8, 10]])


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    return GNMT(700, width=16, encoder_layers=2, attention_width=8, dropout=0, product_dtype="float32")


def make_objective(model, **compression):
    return create_objective(model, Settings(compression=compression))


def get_kernels(model):
    return [weight for weight in model.get_weights() if weight.ndim == 2]


def round_to_grid(kernel, max_level):
    scales = np.maximum(np.abs(kernel).max(axis=1, keepdims=True), 1e-12) / max_level
    return np.rint(kernel / scales) * scales


def compute_loss_and_gradients(objective):
    with tf.GradientTape() as tape:
        loss, _ = objective.compute_loss_sum(*BATCH, RunProgress(0))
    return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, objective.model.trainable_variables))]


@pytest.mark.parametrize(("precision", "max_level"), [("int8", 127), ("int4", 7)])
def test_final_weights_are_on_the_export_grid_within_the_block(model, precision, max_level):
    dense = get_kernels(model)
    with make_objective(model, precision=precision).use_final_weights():
        final = get_kernels(model)
    for before, during, after in zip(dense, final, get_kernels(model), strict=True):
        assert (
            np.isclose(during, round_to_grid(before, max_level), atol=1e-6).mean() > 0.999
        )  # a tie may round either way
        np.testing.assert_array_equal(after, before)
        values, scales = quantize_matrix(during, precision)
        np.testing.assert_allclose(values * scales[:, None], during, atol=1e-6)


def test_step_has_the_loss_and_gradient_of_the_quantized_model(model):
    objective = make_objective(model, precision="int4")
    actual = compute_loss_and_gradients(objective)
    assert abs(actual[0] - compute_loss_and_gradients(LikelihoodObjective(model))[0]) > 1e-3
    with objective.use_final_weights():
        for part, expected in zip(actual, compute_loss_and_gradients(LikelihoodObjective(model)), strict=True):
            np.testing.assert_allclose(part, expected, rtol=1e-5, atol=1e-5)


def test_final_weights_are_pruned_to_the_target_sparsity(model):
    dense = get_kernels(model)
    with make_objective(model, sparsity=0.75).use_final_weights():
        for before, pruned in zip(dense, get_kernels(model), strict=True):
            np.testing.assert_array_equal(pruned, before * (np.abs(before) > np.quantile(np.abs(before), 0.75)))


@pytest.mark.parametrize(
    ("total_steps", "step", "expected"), [(0, 0, 0), (0, 500, 0.7), (5000, 500, 0.7), (200, 50, 0.7), (9, 5, 0.8)]
)
def test_sparsity_follows_the_cubic_schedule_and_reaches_its_target_by_half_the_run(model, total_steps, step, expected):
    from gnmt_tf.training.objectives.compression import CompressionAwareObjective

    class SparsityProbe(LikelihoodObjective):
        def compute_loss_sum(self, source, target, progress):
            return np.mean(self.model.output_projection.kernel.numpy() == 0), None

    objective = CompressionAwareObjective(SparsityProbe(model), Settings(compression={"sparsity": 0.8}).compression)
    assert objective.compute_loss_sum(*BATCH, RunProgress(step, total_steps))[0] == pytest.approx(expected, abs=0.02)


def test_run_length_reaches_the_sparsity_schedule_without_max_steps():
    context = create_small_context({"compression.sparsity": 0.8})
    batch = next(generate_batches())

    def compute_loss(step, total_steps):
        parameters = compute_step_parameters(step, total_steps, TrainingSettings(initial_delta=1))
        return context.step(*batch, parameters._replace(learning_rate=0.0)).loss

    assert compute_loss(151, total_steps=300) == compute_loss(1000, None) != compute_loss(151, None)


@pytest.mark.slow
def test_fine_tuning_recovers_accuracy_after_compression(toy_run, toy_files, unseen_pairs, tmp_path):
    sources = [source for source, _ in unseen_pairs]
    settings = ["compression.precision=int4", "compression.sparsity=0.8", "training.max_steps=150"]
    settings += ["training.batch_pieces=256", "training.learning_rate=0.005"]
    arguments = ["--source", str(toy_files[0]), "--target", str(toy_files[1]), "--output", str(tmp_path / "run")]
    assert main(["train", "--init-from", str(toy_run), *arguments, *(f"--set={value}" for value in settings)]) == 0
    assert compute_accuracy(Translator.load(tmp_path / "run").translate(sources), unseen_pairs) >= 0.9
    tuned, untuned = (
        load_model(RunDirectory.open(tmp_path / "run").model_path),
        load_model(RunDirectory.open(toy_run).model_path),
    )
    for kernel in get_kernels(tuned):
        assert np.mean(kernel == 0) == pytest.approx(0.8, abs=0.01)
        np.testing.assert_allclose(kernel, round_to_grid(kernel, 7), atol=1e-6)
    vocabulary = RunDirectory.open(toy_run).load_vocabulary()
    batch = [vocabulary.segment(side).to_tensor() for side in zip(*unseen_pairs, strict=True)]
    with make_objective(untuned, precision="int4", sparsity=0.8).use_final_weights():
        assert tuned.compute_loss_sum(*batch)[0] < 0.8 * untuned.compute_loss_sum(*batch)[0]


@pytest.mark.slow
def test_model_optimization_import_preserves_keras_3_and_the_environment():
    script = """
import os, gnmt_tf, tensorflow as tf
before = dict(os.environ)
import gnmt_tf.training.objectives.model_optimization
import keras
assert dict(os.environ) == before
assert tf.keras.Model is keras.Model and tf.keras.version().startswith("3.")
assert tf.optimizers.Adam is keras.optimizers.Adam and tf.losses.Huber is keras.losses.Huber
assert tf.metrics.Mean is keras.metrics.Mean and tf.initializers.Ones is keras.initializers.Ones
"""
    result = run_python("-c", script, env={k: v for k, v in os.environ.items() if k != "TF_USE_LEGACY_KERAS"})
    assert result.returncode == 0, result.stderr
