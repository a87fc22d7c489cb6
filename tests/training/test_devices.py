"""Device selection and its messages. The GPUs and TPUs here are mocks."""

import os
from unittest import mock

import pytest
import tensorflow as tf

from gnmt_tf import UserError
from gnmt_tf.config import TrainingSettings
from gnmt_tf.training.backends import gpu_diagnosis
from gnmt_tf.training.backends.tensorflow.strategy_selection import create_strategy

PCI_GPU = {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}
NATIVE_DRIVER = PCI_GPU | {"dev/nvidia0": ""}
WSL_DRIVER = {"usr/lib/wsl/lib/libcuda.so.1": ""}


@pytest.mark.parametrize(
    ("files", "visible_devices", "message"),
    [
        ({}, "", None),
        (PCI_GPU | {"sys/bus/pci/devices/0/vendor": "0x8086\n"}, None, None),
        (PCI_GPU, None, "Install the NVIDIA driver"),
        (NATIVE_DRIVER, None, 'Run `pip install ".[cuda]"`'),
        (WSL_DRIVER, None, 'Run `pip install ".[cuda]"`'),
        (NATIVE_DRIVER, "", "CUDA_VISIBLE_DEVICES='' hides it"),
        (WSL_DRIVER, "-1", "CUDA_VISIBLE_DEVICES='-1' hides it"),
        (NATIVE_DRIVER, "3", "CUDA_VISIBLE_DEVICES='3' names no GPU of this machine, or the CUDA libraries"),
    ],
)
def test_unused_gpu_is_explained(tmp_path, monkeypatch, capsys, files, visible_devices, message):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(gpu_diagnosis, "ROOT_PATH", tmp_path)
    monkeypatch.setattr(os, "environ", {} if visible_devices is None else {"CUDA_VISIBLE_DEVICES": visible_devices})
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    strategy = create_strategy(TrainingSettings(), None)
    assert (strategy.description, strategy.use_xla) == ("on the CPU", False)
    log = capsys.readouterr().err
    assert message in log if message else not log


def test_training_takes_only_the_requested_gpus_with_memory_growth_and_xla(monkeypatch):
    gpus = [tf.config.PhysicalDevice(f"/physical_device:GPU:{index}", "GPU") for index in range(4)]
    visible = list(gpus)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: gpus)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: visible)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda _: visible)
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda devices, _: visible.__setitem__(slice(None), devices))
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: {"device_name": "NVIDIA L4"})
    with pytest.raises(UserError, match=r"training\.devices is 5, but TensorFlow sees only 4 GPU"):
        create_strategy(TrainingSettings(devices=5), None)
    strategy = create_strategy(TrainingSettings(devices=1), None)
    assert (strategy.description, strategy.use_xla) == ("on 1 GPU (NVIDIA L4)", True)
    assert visible == gpus[:1]
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def test_tpu_lookup_is_local_and_its_failure_gives_an_install_route(monkeypatch):
    resolver = mock.create_autospec(tf.distribute.cluster_resolver.TPUClusterResolver)
    strategy = mock.create_autospec(tf.distribute.TPUStrategy)
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", strategy)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    with pytest.raises(UserError, match=r"sees no TPU.*jax\[tpu\].*KERAS_BACKEND=jax"):
        create_strategy(TrainingSettings(strategy="tpu"), None)
    assert not resolver.mock_calls

    monkeypatch.setattr(tf.config, "list_physical_devices", lambda device_type: [device_type])
    assert create_strategy(TrainingSettings(strategy="tpu"), None).tf_strategy is strategy.return_value
    resolver.connect.assert_called_once_with("local")
    strategy.assert_called_once_with(resolver.connect.return_value)
