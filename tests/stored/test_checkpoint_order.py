"""The order of `arr_N` in checkpoint.npz is a stored format."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.selection import create_backend
from gnmt_tf.training.schedules import StepParameters


def test_stored_checkpoint_reproduces_its_next_losses(tmp_path):
    with tarfile.open(Path(__file__).with_name("release-0.3.0.tar.xz")) as archive:
        archive.extractall(tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_bytes())["unfinished_steps"]
    run = RunDirectory.open(tmp_path / "unfinished")
    backend = create_backend(run.load_settings(), None)
    backend.build(run, None, shards_key=0)
    with np.load(run.checkpoint_path) as stored:
        np.testing.assert_equal(backend.get_variables(), [stored[f"arr_{index}"] for index in range(len(stored) - 1)])

    batch = np.array(expected["source"], np.int32), np.array(expected["target"], np.int32)
    parameters = StepParameters(0, expected["learning_rate"], expected["delta"], use_sgd=False)
    steps = range(expected["first_step"], expected["first_step"] + 3)
    losses = [backend.train_step(batch, parameters._replace(step=step)).loss for step in steps]
    assert losses == pytest.approx(expected["losses"], rel=1e-5)
