"""Resolution of `model.product_dtype=auto` for the active Keras backend."""

import os
from pathlib import Path

import keras

MIN_BFLOAT16_COMPUTE_CAPABILITY = 8  # NVIDIA Ampere
CPUINFO_PATH = Path("/proc/cpuinfo")


def select_matmul_dtype() -> str:
    """Return "bfloat16" if the device that will train has bfloat16 instructions, and "float32" otherwise.

    Emulated bfloat16 is far slower than float32. TensorFlow's logical devices stay uninitialized, so the caller can
    still configure them.
    """
    match keras.backend.backend():
        case "tensorflow":
            has_bfloat16 = _has_tensorflow_bfloat16()
        case "jax":
            has_bfloat16 = _has_jax_bfloat16()
        case _:
            has_bfloat16 = False
    return "bfloat16" if has_bfloat16 else "float32"


def _has_tensorflow_bfloat16() -> bool:
    import tensorflow as tf

    if tf.config.get_visible_devices("TPU"):
        return True
    if gpus := tf.config.get_visible_devices("GPU"):
        capabilities = [tf.config.experimental.get_device_details(gpu).get("compute_capability", (0,)) for gpu in gpus]
        return min(capabilities)[0] >= MIN_BFLOAT16_COMPUTE_CAPABILITY
    # Only the oneDNN kernels use the CPU's bfloat16 instructions.
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0" and _has_cpu_bfloat16()


def _has_jax_bfloat16() -> bool:
    import jax

    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return _has_cpu_bfloat16()
    major_version = str(getattr(device, "compute_capability", "")).partition(".")[0]  # such as "9.0" on NVIDIA
    return device.platform == "tpu" or (
        major_version.isdecimal() and int(major_version) >= MIN_BFLOAT16_COMPUTE_CAPABILITY
    )


def _has_cpu_bfloat16() -> bool:
    return CPUINFO_PATH.exists() and "avx512_bf16" in CPUINFO_PATH.read_text()
