"""Deferred imports of TensorFlow, and the errors for installations and processes that cannot use it."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from gnmt_tf.errors import UserError

_standard_error_lock = threading.Lock()


def require_tensorflow() -> None:
    if not find_spec("tensorflow"):
        raise _make_missing_module_error("tensorflow")


def import_tensorflow() -> None:
    """Import TensorFlow without its startup messages. Call this before the first TensorFlow operation."""
    if "tensorflow" not in sys.modules:
        require_tensorflow()
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        with suppress_startup_logs():
            import_module("tensorflow")
    check_tensorflow_process()


def check_tensorflow_process() -> None:
    """Raise `UserError` in a child that was forked after TensorFlow was used, where operations would deadlock."""
    if _get_tensorflow_process_id() != os.getpid():
        raise UserError(
            "This process was forked after its parent had used TensorFlow, whose threads do not survive a fork. "
            'Use the "spawn" or "forkserver" start method of multiprocessing, load models only after forking, '
            "or use a .tflite file."
        )


@contextmanager
def report_missing_modules() -> Iterator[None]:
    """Convert the failed import of a third-party package into a `UserError` with the install command."""
    try:
        yield
    except ImportError as error:
        cause = error.__cause__ or error  # cyclopts wraps the errors of a command's lazy import
        if not isinstance(cause, ModuleNotFoundError) or not cause.name or cause.name.startswith("gnmt_tf"):
            raise
        raise _make_missing_module_error(cause.name) from None


@contextmanager
def suppress_startup_logs() -> Iterator[None]:
    """Discard standard error, to which both runtimes log at any TF_CPP_MIN_LOG_LEVEL. The level 0 disables this."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
        yield
        return
    with _standard_error_lock, open(os.devnull, "wb") as null_device:
        standard_error = os.dup(2)
        os.dup2(null_device.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)


@cache
def _get_tensorflow_process_id() -> int:
    """Return the id of the first process that called this. A forked child inherits the cached value."""
    return os.getpid()


def _make_missing_module_error(module_name: str) -> UserError:
    return UserError(
        f"This operation requires the module {module_name}, which is not installed. Translating with a .tflite file "
        "does not. For the complete installation, run `pip install .` in the root of a clone of gnmt-tf. "
        "On Windows, do that in WSL."
    )
