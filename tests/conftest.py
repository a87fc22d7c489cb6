import os
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from toy import ROOT, make_toy_pairs, make_train_arguments, write_pairs

from gnmt_tf.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


@contextmanager
def use_grappler(is_enabled):
    """Switch TensorFlow's graph optimizer within the block, if a test module has imported TensorFlow."""
    if not (tf := sys.modules.get("tensorflow")):
        yield
        return
    was_disabled = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not is_enabled})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": was_disabled})


@pytest.fixture(scope="session", autouse=True)
def disable_grappler():
    """It takes seconds for each graph. The cached artifacts and all subprocesses still use it."""
    with use_grappler(False):
        yield


@pytest.fixture
def grappler():
    """For a test that compares with a subprocess bit for bit. The optimized graph rounds differently."""
    with use_grappler(True):
        yield


@pytest.fixture
def shared_traces(monkeypatch):
    from shared_traces import install_shared_traces

    install_shared_traces(monkeypatch.setattr)


@pytest.fixture
def stored_directory(tmp_path):
    """The runs and exports that version 0.3.0 wrote."""
    with tarfile.open(ROOT / "tests" / "stored" / "release-0.3.0.tar.xz") as archive:
        archive.extractall(tmp_path / "stored")
    return tmp_path / "stored"


@pytest.fixture(scope="session")
def get_cached_artifact(tmp_path_factory):
    """Return a function that runs a `gnmt` command once for all of pytest's workers, and returns its output path."""
    directory = tmp_path_factory.getbasetemp()
    directory = directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory
    directory = Path(os.environ.get("GNMT_TEST_CACHE", directory))  # set it to reuse the artifacts between test runs

    def get_artifact(name, make_arguments):
        with FileLock(directory / f"{name}.lock"), use_grappler(True):
            if not (directory / name).exists():
                assert main(make_arguments(directory / name)) == 0
        return directory / name

    return get_artifact


@pytest.fixture(scope="session")
def toy_files(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("corpus"), make_toy_pairs(3000, seed=0))


@pytest.fixture(scope="session")
def small_files(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("small"), make_toy_pairs(60, seed=0))


@pytest.fixture
def fake_backend(monkeypatch):
    from fake_backend import FakeBackend

    return FakeBackend().install(monkeypatch.setattr)


@pytest.fixture(scope="session")
def unseen_pairs():
    training_pairs = set(make_toy_pairs(3000, seed=0))
    return [pair for pair in dict.fromkeys(make_toy_pairs(200, seed=1)) if pair not in training_pairs][:50]


@pytest.fixture(scope="session")
def toy_run(get_cached_artifact, toy_files):
    return get_cached_artifact(
        "toy", lambda run: make_train_arguments(toy_files, run, "training.max_steps=500", "search.beta=0.2")
    )


@pytest.fixture(scope="session")
def toy_tflite(get_cached_artifact, toy_run):
    return get_cached_artifact(
        "toy.tflite", lambda path: ["export", str(toy_run), "--format", "tflite", "--output", str(path)]
    )


@pytest.fixture(scope="session")
def toy_saved_model(get_cached_artifact, toy_run):
    return get_cached_artifact(
        "saved", lambda path: ["export", str(toy_run), "--format", "saved-model", "--output", str(path)]
    )
