"""Replacing an existing export, and only what `gnmt export` provably wrote."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from gnmt_tf.dependencies import import_tensorflow
from gnmt_tf.errors import UserError
from gnmt_tf.files import write_atomically
from gnmt_tf.inference.backends.saved_model_manifest import list_file_names, verify_manifest
from gnmt_tf.inference.backends.tflite_file import read_tflite_file

Format = Literal["tflite", "saved-model"]
_FORMAT_1_FILE_NAMES = {
    "saved_model.pb",
    "fingerprint.pb",
    "variables/variables.index",
    "variables/variables.data-00000-of-00001",
}


@contextmanager
def write_export_atomically(output: Path, format: Format) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `output` if the block raises no exception."""
    with ExitStack() as stack, write_atomically(output) as temporary_path:
        yield temporary_path
        check_replaceable(output, format)  # it may have changed during the conversion
        if output.is_dir():
            stack.enter_context(_keep_backup(output.resolve()))


def check_replaceable(output: Path, format: Format) -> None:
    """Raise `UserError` unless `output` is absent, empty, or an unmodified export in `format`."""
    if not output.exists():
        return
    if format == "tflite":
        is_replaceable = output.is_file() and (not output.stat().st_size or _is_tflite_export(output))
    elif output.is_dir() and any(output.iterdir()):
        exported_names = _get_exported_file_names(output)
        is_replaceable = bool(exported_names)
        if exported_names and (extra_names := sorted(set(list_file_names(output)) - exported_names)):
            raise UserError(
                f"--output {output} contains {extra_names[0]}, which gnmt did not write. "
                "Move that file out of the directory, or choose another --output."
            )
    else:
        is_replaceable = output.is_dir()
    if not is_replaceable:
        raise UserError(
            f"--output {output} already exists and is not an unmodified {format} export of gnmt. "
            "Choose another --output, or delete it."
        )


@contextmanager
def _keep_backup(directory: Path) -> Iterator[None]:
    """Rename `directory`, because `os.replace` fails on a non-empty directory. Restore it if the block fails."""
    backup = directory.with_name(f"{directory.name}.previous-{uuid.uuid4().hex[:8]}")
    try:
        directory.rename(backup)
        yield
    except BaseException:
        if not directory.exists():
            backup.rename(directory)
        raise
    shutil.rmtree(backup)


def _is_tflite_export(path: Path) -> bool:
    try:
        read_tflite_file(path)
    except UserError:
        return False
    return True


def _get_exported_file_names(directory: Path) -> set[str]:
    """Return the names of the files of gnmt's SavedModel in `directory`, or an empty set if it holds none."""
    try:
        if file_names := verify_manifest(directory):
            return file_names
    except UserError:
        return set()
    import_tensorflow()
    import tensorflow as tf

    # Format 1 has no manifest, and is identified by a variable of the root object.
    try:
        version = tf.train.load_variable(
            str(directory / "variables/variables"), "gnmt_format/.ATTRIBUTES/VARIABLE_VALUE"
        )
    except ValueError, RuntimeError, IndexError, tf.errors.OpError:
        return set()
    return _FORMAT_1_FILE_NAMES if version == 1 else set()
