"""The JAX backend. It runs in child processes in which TensorFlow cannot be imported."""

import json
import os

import numpy as np
import pytest
from toy import make_toy_pairs, make_train_arguments, run_python, write_pairs

from gnmt_tf.cli import main
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.selection import create_backend
from gnmt_tf.training.schedules import StepParameters

pytestmark = pytest.mark.usefixtures("shared_traces")

PREAMBLE = """
import sys
sys.modules["tensorflow"] = None
from gnmt_tf.cli import main
from gnmt_tf.data import buckets
buckets.MAX_BUCKET_COUNT = 2
"""


def run_with_jax(script, *arguments):
    environment = os.environ | {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # compiles faster
    result = run_python("-c", PREAMBLE + script, *arguments, env=environment)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture
def stored_run(stored_directory):
    """A run that TensorFlow has trained for 330 steps."""
    return RunDirectory.open(stored_directory / "unfinished")


DISTRIBUTED_STEPS = """
import json, numpy as np
from gnmt_tf.config import Settings
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.selection import create_backend
from gnmt_tf.training.schedules import StepParameters
run, (source, target, steps) = RunDirectory.open(sys.argv[1]), json.loads(sys.argv[2])
values = run.load_settings().to_flat_dict() | {"training.devices": 3, "training.micro_batches": 2}
run.update_metadata(settings=Settings.from_flat_dict(values))
backend = create_backend(run.load_settings(), None)
backend.build(run, None, shards_key=0)
backend.max_pending_steps = 0
results = [backend.train_step((np.int32(source), np.int32(target)), StepParameters(*step)) for step in steps]
np.savez(run.path.parent / "variables.npz", *backend.get_variables())
print(json.dumps([backend.description, results]))
"""


@pytest.mark.slow
def test_three_jax_devices_take_the_update_of_one_tensorflow_device(stored_run):
    """With 8 rows padded to 12, the devices get different piece counts, and the last gets none."""
    stored = json.loads(stored_run.path.with_name("expected.json").read_bytes())["unfinished_steps"]
    batch = np.int32(stored["source"]), np.int32(stored["target"])
    steps = [StepParameters(stored["first_step"] + index, stored["learning_rate"], 1.0, False) for index in range(3)]
    steps.append(StepParameters(333, 0.01, 1.0, use_sgd=False, loss_scale=3e38))  # overflows, so it is skipped
    steps.append(StepParameters(334, 0.5, 4.0, use_sgd=True, loss_scale=256.0))
    backend = create_backend(stored_run.load_settings(), None)
    backend.build(stored_run, None, shards_key=0)
    initial_variables = backend.get_variables()
    expected_results = [backend.train_step(batch, parameters) for parameters in steps]

    output = run_with_jax(DISTRIBUTED_STEPS, stored_run.path, json.dumps([stored["source"], stored["target"], steps]))
    description, results = json.loads(output.stdout)
    assert description == "with JAX on 3 logical CPU devices"
    assert [loss for loss, _ in results[:3]] == pytest.approx(stored["losses"], rel=1e-4)
    assert not np.isfinite([results.pop(3)[1], expected_results.pop(3)[1]]).any()
    np.testing.assert_allclose(results, expected_results, rtol=1e-3)
    with np.load(stored_run.path.with_name("variables.npz")) as variables:
        for actual, expected, initial in zip(
            variables.values(), backend.get_variables(), initial_variables, strict=True
        ):
            assert np.linalg.norm(actual - expected) <= 1e-3 * np.linalg.norm(expected - initial) + 1e-7


@pytest.mark.slow
def test_run_moves_from_tensorflow_to_jax_and_back(stored_run, tmp_path, capsys):
    source, target = write_pairs(tmp_path, make_toy_pairs(600, seed=0))
    arguments = ["train", f"--source={source}", f"--target={target}", f"--output={stored_run.path}"]
    log = run_with_jax("sys.exit(main(sys.argv[1:]))", *arguments, "--set=training.max_steps=340").stderr
    assert "with JAX on the CPU" in log
    assert "resuming after step 330" in log
    assert stored_run.load_metadata().dev_scores[-1] == (340, pytest.approx(100))  # by greedy search
    assert stored_run.load_model_score().step == 340

    assert main([*arguments, "--set=training.max_steps=343"]) == 0
    assert "resuming after step 340" in capsys.readouterr().err
    assert stored_run.load_metadata().dev_scores[-1] == (343, pytest.approx(100))


INTERRUPTED_AND_UNINTERRUPTED_RUNS = """
import jax, json, os, signal
from gnmt_tf.training.backends.jax import JaxTrainingBackend
buckets.MAX_BUCKET_COUNT = 1
uninterrupted, interrupted, unsupported = json.loads(sys.argv[1])
jax.config.update("jax_compilation_cache_dir", sys.argv[2])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
JaxTrainingBackend.translate = lambda _, sources: sources
train_step = JaxTrainingBackend.train_step

def interrupt_once(backend, batch, parameters):
    if parameters.step == 3:
        os.kill(os.getpid(), signal.SIGTERM)
    return train_step(backend, batch, parameters)

assert main(uninterrupted) == 0
JaxTrainingBackend.train_step = interrupt_once
assert [main(interrupted), main(interrupted)] == [130, 0]
assert [main(arguments) for arguments in unsupported] == [2, 2, 2]
"""


@pytest.mark.slow
def test_jax_run_resumes_exactly_and_rejects_tensorflow_only_settings(tmp_path):
    files = write_pairs(tmp_path, make_toy_pairs(200, seed=0))

    def make_arguments(name, *settings):
        common_settings = "training.max_steps=8", "model.dropout=0.2", "model.width=16", "model.encoder_layers=2"
        return make_train_arguments(files, tmp_path / name, *common_settings, *settings)

    unsupported = ["compression.sparsity=0.5", "training.strategy=model_parallel", "training.strategy=tpu"]
    commands = [make_arguments("first"), make_arguments("second"), [make_arguments("x", item) for item in unsupported]]
    log = run_with_jax(INTERRUPTED_AND_UNINTERRUPTED_RUNS, json.dumps(commands), tmp_path / "cache").stderr
    assert "resuming after step 4" in log
    with (
        np.load(tmp_path / "first" / "checkpoint.npz") as first,
        np.load(tmp_path / "second" / "checkpoint.npz") as second,
    ):
        np.testing.assert_equal(
            *({key: arrays[key] for key in arrays if key != "progress"} for arrays in (first, second))
        )
        seed_counters = [array[1] for array in first.values() if array.dtype == np.uint32]
    assert min(seed_counters) >= 8  # each step drew new dropout masks
    assert "only TensorFlow implements compression.sparsity=0.5" in log
    assert "only TensorFlow implements training.strategy=model_parallel" in log
    assert 'pip install "jax[tpu]"' in log
    assert not (tmp_path / "x").exists()
