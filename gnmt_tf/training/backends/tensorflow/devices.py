"""Selecting and describing this machine's TensorFlow devices."""

from contextlib import suppress

import tensorflow as tf

from gnmt_tf.errors import UserError
from gnmt_tf.training.backends.gpu_diagnosis import log_unused_gpu

CUDA_INSTALL_COMMAND = 'pip install ".[cuda]"'


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def configure_gpus(device_count: int | None) -> None:
    """Hide all but the first `device_count` GPUs. If a GPU is present but unusable, log the cause."""
    if not tf.config.list_physical_devices("GPU"):
        log_unused_gpu(CUDA_INSTALL_COMMAND)
    elif device_count:
        with suppress(RuntimeError):  # the calling program has already initialized the devices
            tf.config.set_visible_devices(tf.config.get_visible_devices("GPU")[:device_count], "GPU")


def select_local_devices(device_count: int | None) -> list[str]:
    """Return the first `device_count` GPUs, or all. Without a GPU, split the CPU into that many logical devices."""
    device_type = "GPU" if has_gpu() else "CPU"
    if device_type == "CPU" and device_count and device_count > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * device_count)
    available_count = len(tf.config.list_logical_devices(device_type))
    if device_count and device_count > available_count:
        raise UserError(
            f"training.devices is {device_count}, but TensorFlow sees only {available_count} {device_type}. "
            f"Set training.devices={available_count}."
        )
    return [f"{device_type}:{index}" for index in range(device_count or available_count)]


def describe_devices(device_count: int) -> str:
    """Return a phrase such as "the CPU" or "2 GPUs (NVIDIA L4)"."""
    gpus = tf.config.get_visible_devices("GPU")[:device_count]
    if not gpus:
        return "the CPU" if device_count == 1 else f"{device_count} logical CPU devices"
    names = dict.fromkeys(tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus)
    return f"{device_count} GPU{'s' if device_count > 1 else ''} ({', '.join(names)})"
