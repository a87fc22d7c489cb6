"""Atomic writes, the directory lock, and validation of output paths."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gnmt_tf.errors import FileError, UserError

TEMPORARY_PREFIX = ".partial-gnmt-"  # only directories with this prefix are ever cleaned up
LOCK_NAME = ".lock"
# pathlib collapses `gs://` to `gs:/`. A scheme has at least two characters, unlike a Windows drive.
_URL_PATTERN = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?:[/\\]|$)")


def check_local_path(path: str | Path) -> None:
    """Raise `UserError` if the output `path` is a URL, which would be created as a local directory such as `gs:`."""
    if match := _URL_PATTERN.match(str(path)):
        url = f"{match[1]}://{str(path)[match.end() :].lstrip('/')}"
        raise UserError(f"The output path {url} is a URL. Pass a local or mounted path, and upload the result.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception. A file keeps its mode."""
    check_local_path(path)
    path = path.resolve()  # write through a symbolic link instead of replacing it
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=path.parent) as directory:
        temporary_path = Path(directory) / path.name
        yield temporary_path
        for file_path in _list_files(temporary_path):
            with file_path.open("rb+") as file:
                os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and exclusively lock `directory`, and delete the temporary directories of killed processes in it.

    Raises `FileError` if another process holds the lock, or if the disk fills up inside the block.
    """
    from filelock import FileLock, Timeout  # imports asyncio, which would slow the start of `gnmt translate`

    check_local_path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / LOCK_NAME, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise FileError(f"Another process is writing to {directory}. Stop it, or wait until it exits.") from None
    try:
        for path in filter(_is_temporary_directory, list(directory.iterdir())):
            shutil.rmtree(path)
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FileError(
            f"Cannot write to {directory}: {os.strerror(error.errno)}. The last saved state is intact. "
            "Free disk space, and run the same command again."
        ) from None
    finally:
        lock.release()


def is_unused_directory(path: Path) -> bool:
    """Return whether `path` is absent, or a directory with nothing but gnmt's lock file and temporary directories."""
    if not path.is_dir():
        return not path.exists()
    return all(_is_lock_file(entry) or _is_temporary_directory(entry) for entry in path.iterdir())


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_size_in_bytes(path: Path) -> int:
    """Return the size of `path` in bytes, summed recursively if `path` is a directory."""
    return sum(file_path.stat().st_size for file_path in _list_files(path))


def _list_files(path: Path) -> list[Path]:
    return [entry for entry in [path, *path.rglob("*")] if entry.is_file()]


def _is_temporary_directory(path: Path) -> bool:
    return path.name.startswith(TEMPORARY_PREFIX) and path.is_dir() and not path.is_symlink()


def _is_lock_file(path: Path) -> bool:
    # Locking truncates the file, so another program's non-empty `.lock` does not qualify.
    return path.name == LOCK_NAME and path.is_file() and not path.stat().st_size
