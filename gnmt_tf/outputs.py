"""The files that `--output` and `output_path` name: which may be written, and how."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gnmt_tf.errors import UserError
from gnmt_tf.files import check_local_path, write_atomically
from gnmt_tf.run_layout import check_not_run_file


def check_output(path: Path, *, overwrite: bool) -> None:
    """Raise `UserError` unless `path` is new, a device or a pipe, or else a writable file and `overwrite` is set."""
    check_local_path(path)
    check_not_run_file(path)
    if path.is_dir():
        raise UserError(f"--output ({path}) is a directory. Pass the path of a file.")
    if path.is_file() and not os.access(path, os.W_OK):  # an atomic rename would ignore the file's permissions
        raise UserError(f"--output ({path}) is read-only. Choose another --output.")
    if path.is_file() and not overwrite:
        raise _make_exists_error(path)


@contextmanager
def open_output(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a stream whose content becomes the file `path` if the block raises no exception."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    with write_atomically(path) as temporary_path:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            try:
                path.resolve().touch(exist_ok=False)  # of several processes, only one can create it
            except FileExistsError:
                raise _make_exists_error(path) from None


def _make_exists_error(path: Path) -> UserError:
    return UserError(f"--output ({path}) exists. Choose another, or pass --overwrite (overwrite=True in Python).")
