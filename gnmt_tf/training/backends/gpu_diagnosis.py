"""Explaining why training does not use an NVIDIA GPU that the machine has."""

import os
from pathlib import Path

from gnmt_tf.console import log_message

ROOT_PATH = Path("/")
DRIVER_PATTERNS = ["dev/nvidia[0-9]*", "usr/lib/wsl/lib/libcuda.so*"]  # WSL has no NVIDIA device files
NVIDIA_PCI_VENDOR = "0x10de"
DISPLAY_PCI_CLASS = "0x03"


def log_unused_gpu(install_command: str, platform_variable: str | None = None) -> None:
    """Log the cause if a GPU is present. Call this when the framework sees no GPU.

    Args:
        install_command: Installs the framework's CUDA libraries.
        platform_variable: The environment variable, if any, that restricts the framework to some platforms.
    """
    has_driver = any(any(ROOT_PATH.glob(pattern)) for pattern in DRIVER_PATTERNS)
    if not (has_driver or any(map(_is_nvidia_gpu, ROOT_PATH.glob("sys/bus/pci/devices/*")))):
        return
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    library_cause = f"the CUDA libraries are missing or do not match the driver. Run `{install_command}`."
    if not has_driver:
        cause = "its driver is not available. Install the NVIDIA driver, or give this container access to the GPU."
    elif platform_variable and os.environ.get(platform_variable) == "cpu":
        cause = f"{platform_variable}=cpu excludes it. Unset that variable to use it."
    elif visible_devices is None:
        cause = library_cause
    elif not visible_devices or visible_devices.startswith("-"):
        cause = f"CUDA_VISIBLE_DEVICES={visible_devices!r} hides it. Unset that variable to use it."
    else:
        cause = f"either CUDA_VISIBLE_DEVICES={visible_devices!r} names no GPU of this machine, or {library_cause}"
    log_message(f"This machine has an NVIDIA GPU, but training uses the CPU: {cause}")


def _is_nvidia_gpu(pci_device_path: Path) -> bool:
    try:
        vendor, device_class = ((pci_device_path / name).read_text() for name in ("vendor", "class"))
    except OSError:  # sandboxes may list devices without these files
        return False
    return vendor.startswith(NVIDIA_PCI_VENDOR) and device_class.startswith(DISPLAY_PCI_CLASS)
