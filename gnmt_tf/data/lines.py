"""Decompression, decoding and line splitting of files and streams."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import webencodings
from xopen import xopen

from gnmt_tf.errors import UserError
from gnmt_tf.limits import MAX_LINE_CHARACTERS
from gnmt_tf.text.normalization import normalize

BLOCK_BYTES = 2**18
_SNIFF_LENGTH = 1024
_ERROR_MARKER = "\udcff"  # no decoder emits a lone surrogate, so it can mark the offset of a decoding error
codecs.register_error("gnmt-mark", lambda error: (_ERROR_MARKER, error.end))
_UTF16_PATTERN = re.compile(r"\0?(?:[^\0]\0){4}")
_CONTROL_PATTERN = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_WORKBOOK_REMEDY = "A workbook of sentence pairs goes to --corpus, named .xlsx, .xls or .ods."
_BINARY_FORMATS = {  # signature: (description, additional remedy)
    b"PK\x03\x04": ("a workbook, an office document or a ZIP archive", _WORKBOOK_REMEDY),
    b"\xd0\xcf\x11\xe0": ("a workbook or another Microsoft Office document", _WORKBOOK_REMEDY),
    b"\xde\x12\x04\x95": ("a compiled gettext catalogue", "To train on it, pass it to --corpus, named .mo."),
    b"%PDF-": ("a PDF document", ""),
    b"\x89PNG": ("a PNG image", ""),
    b"\xff\xd8\xff": ("a JPEG image", ""),
}


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the normalized lines of the optionally compressed file `path`."""
    return map(normalize, read_raw_lines(path, encoding))


def read_raw_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of `path` without normalization. The CR of a CRLF terminator is retained."""
    with open_binary(path) as file:
        for lines in iter_line_batches(file, str(path), encoding, read_ahead=True):
            yield from lines


def reject_pipes(paths: Iterable[str | Path]) -> None:
    """Raise `UserError` if any of `paths` cannot be read more than once."""
    for path in map(Path, paths):
        if path.is_fifo() or path.is_char_device():
            raise UserError(f"{path} is a pipe or a device, and can be read only once. Write its text to a file.")


@contextmanager
def open_binary(path: str | Path) -> Iterator[Any]:
    """Open `path` as a decompressed binary stream. Any failure inside the context is raised as `UserError`."""
    try:
        with open(path, "rb") as raw_file, xopen(raw_file, "rb", threads=0) as file:
            yield file
    except UserError:
        raise
    except Exception as error:  # xopen's decompressors have no common exception class
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def iter_line_batches(
    stream: Any, name: str, encoding: str | None = None, *, read_ahead: bool = False
) -> Iterator[list[str]]:
    """Yield the complete lines that are available on the binary `stream`, one list per read.

    Unless `read_ahead` is set, it never blocks once a line is complete. `name` identifies `stream` in errors.
    """
    fragments: list[str] = []
    pending_length, line_number = 0, 1
    for text in _translate_carriage_returns(decode_stream(stream, name, encoding), read_ahead):
        fragment, *lines = text.split("\n")
        fragments.append(fragment)
        pending_length += len(fragment)
        if pending_length > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {line_number}, has more than {MAX_LINE_CHARACTERS:,} characters. Split it into lines."
            )
        if lines:
            complete_lines, fragments = ["".join(fragments), *lines[:-1]], lines[-1:]
            pending_length = len(lines[-1])
            line_number += len(complete_lines)
            yield [line.removeprefix("\ufeff") for line in complete_lines]  # concatenated files have interior BOMs
    if last_line := "".join(fragments).removeprefix("\ufeff"):
        yield [last_line]


def decode_stream(stream: Any, name: str, encoding: str | None = None) -> Iterator[str]:
    """Decode the binary `stream` incrementally. A byte-order mark overrides `encoding`, which defaults to UTF-8."""
    first_block = stream.readline(_SNIFF_LENGTH)
    for signature, (description, remedy) in _BINARY_FORMATS.items():
        if first_block.startswith(signature):
            raise UserError(f"{name} is {description}, not plain text. Export its text as UTF-8. {remedy}".strip())
    _, actual_encoding = webencodings.decode(first_block, _look_up_encoding(encoding or "utf-8"), "ignore")
    decoder = actual_encoding.codec_info.incrementaldecoder("gnmt-mark")
    prefix = ""
    line_feed_count = carriage_return_count = 0
    for block in chain([first_block], iter(lambda: stream.read1(BLOCK_BYTES), b""), [None]):
        try:
            decoded_text = decoder.decode(block or b"", block is None)
        except UnicodeError as error:  # a missing byte-order mark bypasses the error handler
            raise UserError(
                f"{name} is not {actual_encoding.name.upper()} ({error}). Pass another --encoding."
            ) from None
        if len(prefix) < _SNIFF_LENGTH:
            if _ERROR_MARKER in decoded_text and stream.seekable():  # more context for the diagnosis, without blocking
                decoded_text += decoder.decode(stream.read(_SNIFF_LENGTH))
            prefix = (prefix + decoded_text)[:_SNIFF_LENGTH]
            _reject_binary_data(prefix, name)
        text, error_marker, _ = decoded_text.partition(_ERROR_MARKER)
        yield text
        line_feed_count += text.count("\n")
        carriage_return_count += text.count("\r")
        if error_marker:
            raise UserError(
                f"{name}, line {(line_feed_count or carriage_return_count) + 1}, is not "
                f"{actual_encoding.name.upper()}. Save it as UTF-8, or pass its encoding, as in "
                "--encoding windows-1252."
            )


def _translate_carriage_returns(texts: Iterator[str], read_ahead: bool) -> Iterator[str]:
    """Convert CR to LF if CR is the line terminator of `texts`. Otherwise a lone CR remains white space."""
    prefix = ""
    for text in texts:
        prefix += text
        if len(prefix) >= BLOCK_BYTES or (not read_ahead and "\n" in text):
            break
    line_feed_count = prefix.count("\n")
    lone_return_count = prefix.count("\r") - prefix.count("\r\n")
    texts = chain([prefix], texts)
    # Without `read_ahead` the counts depend on the timing of the reads, so any LF decides.
    if lone_return_count <= line_feed_count or (line_feed_count and not read_ahead):
        yield from texts
        return
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(decoder.decode, texts)
    yield decoder.decode("", final=True)


def _reject_binary_data(prefix: str, name: str) -> None:
    if _UTF16_PATTERN.match(prefix):
        raise UserError(
            f"{name}, line 1, has a zero byte beside each character, like UTF-16 with no byte-order mark. "
            "Save it as UTF-8, or pass --encoding utf-16le or utf-16be."
        )
    max_control_count = 3 if _ERROR_MARKER in prefix else _SNIFF_LENGTH // 16
    if len(_CONTROL_PATTERN.findall(prefix)) > max_control_count:
        raise UserError(
            f"{name} contains binary data, not plain text. Export its text as UTF-8. "
            "If it is UTF-16 with no byte-order mark, pass --encoding utf-16le or utf-16be."
        )


def _look_up_encoding(encoding: str) -> webencodings.Encoding:
    try:
        "".encode(encoding)  # unlike `codecs.lookup`, this rejects binary codecs such as hex
    except LookupError, ValueError:
        raise UserError(f"Unknown encoding {encoding!r}. Examples: utf-8, windows-1252, shift_jis.") from None
    codec = codecs.lookup(encoding)
    return webencodings.lookup(codec.name) or webencodings.Encoding(codec.name, codec)
