import json
import socket

import numpy as np
import pytest
from processes import MAIN_SCRIPT, Process, start_cluster
from toy import compute_accuracy, make_train_arguments

from gnmt_tf import Translator, UserError
from gnmt_tf.cli import main
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.cluster import Cluster
from gnmt_tf.training.checkpoint import load_training_state

pytestmark = pytest.mark.usefixtures("shared_traces")

EXIT_TIMEOUT_SECONDS = 60  # for the remaining processes, after a required one is killed


@pytest.mark.slow
def test_run_resumes_under_another_strategy_after_a_worker_is_killed(toy_files, tmp_path):
    def make_arguments(name, *settings):
        common_settings = (
            "training.max_steps=60",
            "training.dev_interval=20",
            "model.product_dtype=float32",
            "model.width=16",
        )
        return make_train_arguments(toy_files, tmp_path / name, *common_settings, *settings)

    run = RunDirectory(tmp_path / "resumed")
    with start_cluster(tmp_path, {"worker": 2}, make_arguments("resumed", "training.strategy=multi_worker")) as workers:
        chief, worker = workers.values()
        chief.wait_until(run.checkpoint_path.exists)
        worker.kill()
        assert chief.wait_for_exit_code(EXIT_TIMEOUT_SECONDS) == 2
    assert "Restart every process" in chief.read_output()
    assert "model.encoder_layers" not in worker.read_output()
    assert "pair 2 of every 2" in worker.read_output()
    assert len(list(run.logs_path.iterdir())) == 1
    assert load_training_state(run.checkpoint_path).step in (20, 40)

    with Process(tmp_path / "mirrored.log", MAIN_SCRIPT, make_arguments("resumed", "training.devices=2")) as mirrored:
        assert mirrored.wait_for_exit_code() == 0, mirrored.read_output()
    assert "mirrored on 2 logical CPU devices" in mirrored.read_output()
    assert "resuming after step" in mirrored.read_output()
    assert main(make_arguments("single", "training.micro_batches=3")) == 0
    with np.load(run.checkpoint_path) as resumed, np.load(tmp_path / "single" / "checkpoint.npz") as single:
        for index in range(len(load_model(run.model_path).trainable_weights)):
            np.testing.assert_allclose(resumed[f"arr_{index}"], single[f"arr_{index}"], atol=1e-3)

    with start_cluster(
        tmp_path, {"chief": 1, "worker": 1}, make_arguments("resumed", "training.strategy=multi_worker")
    ) as workers:
        assert [worker.wait_for_exit_code() for worker in workers.values()] == [0, 0]
    assert "has finished its 60 steps" in workers["chief0"].read_output()


@pytest.mark.slow
def test_parameter_servers_converge_when_a_worker_is_killed(toy_files, unseen_pairs, tmp_path):
    settings = "training.strategy=parameter_server", "training.max_steps=260", "training.dev_interval=130"
    run = RunDirectory(tmp_path / "run")
    jobs, arguments = {"chief": 1, "ps": 1, "worker": 2}, make_train_arguments(toy_files, run.path, *settings)
    with start_cluster(tmp_path, jobs, arguments, TF_NUM_INTEROP_THREADS="1") as tasks:  # as on machines with one core
        tasks["chief0"].wait_until(run.checkpoint_path.exists)
        tasks.pop("worker1").kill()
        assert [task.wait_for_exit_code() for task in tasks.values()] == [0, 0, 0], tasks["chief0"].read_output()
    assert tasks["chief0"].read_output().count("Lost /job:worker/replica:0/task:1") == 1
    assert load_training_state(run.checkpoint_path).step == 260
    assert (
        compute_accuracy(Translator.load(run.path).translate(source for source, _ in unseen_pairs), unseen_pairs) > 0.8
    )


@pytest.mark.parametrize(
    ("strategy", "jobs"), [("multi_worker", {"worker": 2}), ("parameter_server", {"chief": 1, "worker": 1, "ps": 1})]
)
@pytest.mark.slow
def test_join_timeout_names_the_missing_address(toy_files, tmp_path, strategy, jobs):
    arguments = make_train_arguments(
        toy_files, tmp_path / "run", f"training.strategy={strategy}", "training.peer_timeout=1"
    )
    with start_cluster(tmp_path, jobs, arguments, absent={"worker1", "ps0"}) as tasks:
        chief = next(iter(tasks.values()))
        assert chief.wait_for_exit_code(EXIT_TIMEOUT_SECONDS) == 2
    assert "(training.peer_timeout) for 127.0.0.1:" in chief.read_output()
    assert not (tmp_path / "run").exists()


def test_port_conflict_names_the_address(toy_files, tmp_path, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as server:
        config = {"cluster": {"worker": [f"127.0.0.1:{server.getsockname()[1]}"]}, "task": FIRST_TASK}
        monkeypatch.setenv("TF_CONFIG", json.dumps(config))
        assert main(make_train_arguments(toy_files, tmp_path / "run", "training.strategy=multi_worker")) == 2
    assert "TF_CONFIG.cluster.worker.0 is 127.0.0.1" in capsys.readouterr().err


TWO_WORKERS = {"worker": ["127.0.0.1:7001", "127.0.0.1:7002"]}
FIRST_TASK = {"type": "worker", "index": 0}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "TF_CONFIG is not set"),
        ("{'cluster'", "TF_CONFIG: Invalid JSON"),
        ({"task": FIRST_TASK}, "TF_CONFIG.cluster: Field required"),
        ({"cluster": TWO_WORKERS}, "TF_CONFIG.task: Field required"),
        ({"cluster": {"workers": ["127.0.0.1:1"]}, "task": FIRST_TASK}, "TF_CONFIG.cluster.workers: Input should be"),
        (
            {"cluster": {"worker": ["127.0.0.1"]}, "task": FIRST_TASK},
            "TF_CONFIG.cluster.worker.0: '127.0.0.1' is not host",
        ),
        (
            {"cluster": {"worker": ["127.0.0.1:1"] * 2}, "task": FIRST_TASK},
            "TF_CONFIG.cluster lists 127.0.0.1:1 more than",
        ),
        ({"cluster": TWO_WORKERS | {"ps": ["127.0.0.1:1"]}, "task": FIRST_TASK}, "TF_CONFIG.cluster.ps lists"),
        ({"cluster": TWO_WORKERS, "task": {"type": "chief", "index": 0}}, "TF_CONFIG.task.type is chief"),
        ({"cluster": TWO_WORKERS, "task": {"type": "worker", "index": 2}}, "TF_CONFIG.task.index is 2"),
    ],
)
def test_invalid_tf_config_names_the_field(monkeypatch, config, message):
    monkeypatch.setenv("TF_CONFIG", config if isinstance(config, str) else json.dumps(config))
    with pytest.raises(UserError, match=message):
        Cluster.from_environment("multi_worker")
