"""Text files with one sentence on each line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.formats.streams import read_raw_lines
from gnmt_tf.text.normalization import normalize


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the normalized lines of the optionally compressed file `path`."""
    return map(normalize, read_raw_lines(path, encoding))


def reject_pipes(paths: Iterable[str | Path]) -> None:
    """Raise `UserError` if any of `paths` cannot be read more than once."""
    for path in map(Path, paths):
        if path.is_fifo() or path.is_char_device():
            raise UserError(f"{path} is a pipe or a device, and can be read only once. Write its text to a file.")
