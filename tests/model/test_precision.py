"""`select_matmul_dtype` on mocked devices."""

from types import SimpleNamespace

import jax
import keras
import pytest
import tensorflow as tf

from gnmt_tf import GNMT
from gnmt_tf.model import precision


@pytest.fixture
def set_cpu_flags(monkeypatch, tmp_path):
    monkeypatch.setattr(precision, "CPUINFO_PATH", tmp_path / "cpuinfo")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    return precision.CPUINFO_PATH.write_text


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
@pytest.mark.parametrize(
    ("device_type", "capability", "cpu_flags", "expected"),
    [
        ("cpu", None, "avx2", "float32"),
        ("cpu", None, "avx2 avx512_bf16", "bfloat16"),
        ("gpu", (7, 5), "avx2 avx512_bf16", "float32"),
        ("gpu", (8, 0), "avx2", "bfloat16"),
        ("gpu", (10, 0), "avx2", "bfloat16"),
        ("tpu", None, "avx2", "bfloat16"),
    ],
)
def test_dtype_follows_the_training_device(
    monkeypatch, set_cpu_flags, backend, device_type, capability, cpu_flags, expected
):
    set_cpu_flags(cpu_flags)
    monkeypatch.setattr(keras.backend, "backend", lambda: backend)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] if kind == device_type.upper() else [])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: {"compute_capability": capability})
    monkeypatch.setattr(tf.config, "list_logical_devices", None)  # would fix the device configuration
    device = SimpleNamespace(platform=device_type, compute_capability=".".join(map(str, capability or ())))
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    assert precision.select_matmul_dtype() == expected


def test_model_resolves_only_auto_and_saves_it_unresolved(set_cpu_flags, monkeypatch):
    set_cpu_flags("avx512_bf16")
    automatic, explicit = (GNMT(12, width=2, product_dtype=dtype) for dtype in ("auto", "float32"))
    assert [model.output_projection.product_dtype for model in (automatic, explicit)] == ["bfloat16", "float32"]
    assert automatic.get_config()["product_dtype"] == "auto"
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    assert precision.select_matmul_dtype() == "float32"
