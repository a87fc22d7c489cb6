"""Decompression, decoding and line splitting of files and streams."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import webencodings
from xopen import xopen

from gnmt_tf.errors import UserError
from gnmt_tf.limits import MAX_LINE_CHARACTERS

BLOCK_BYTES = 2**18
# UTF-16 is often valid UTF-8, with a control character beside each letter. A single NUL is white space.
_UTF16_PATTERN = re.compile(r"^.?\0[^\0]\0|(?:[\0-\x06][^\0-\x06]){4}")
_UTF16_REMEDY = "For UTF-16 with no byte-order mark, pass --encoding utf-16le or utf-16be."
_UTF16_PREFIX_LENGTH = 200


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


def read_bytes(path: str | Path) -> bytes:
    with open_binary(path) as file:
        return file.read()


def read_raw_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of `path` without normalization. The CR of a CRLF terminator is retained."""
    with open_binary(path) as file:
        yield from chain.from_iterable(iter_line_batches(file, str(path), encoding))


def iter_line_batches(stream: Any, name: str, encoding: str | None = None) -> Iterator[list[str]]:
    """Yield the complete lines of each read of the binary `stream`. `name` identifies `stream` in errors."""
    fragments: list[str] = []
    pending_length, line_number = 0, 1
    for text in decode_stream(stream, name, encoding):
        fragment, *lines = text.split("\n")
        fragments.append(fragment)
        pending_length += len(fragment)
        if pending_length > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {line_number}, has more than {MAX_LINE_CHARACTERS:,} characters. "
                "Split it into lines that end with LF or CRLF."
            )
        if lines:
            complete_lines, fragments = ["".join(fragments), *lines[:-1]], lines[-1:]
            pending_length = len(lines[-1])
            line_number += len(complete_lines)
            yield [line.removeprefix("\ufeff") for line in complete_lines]  # concatenated files have interior BOMs
    if remainder := "".join(fragments).removeprefix("\ufeff"):  # in a text with no LF, CR is the terminator
        yield remainder.removesuffix("\r").split("\r") if line_number == 1 else [remainder]


def decode_bytes(content: bytes, name: str, encoding: str | None = None) -> str:
    return "".join(decode_stream(io.BytesIO(content), name, encoding))


def decode_stream(stream: Any, name: str, encoding: str | None = None) -> Iterator[str]:
    """Decode the binary `stream` incrementally. A byte-order mark overrides `encoding`, which defaults to UTF-8."""
    decoder = webencodings.IncrementalDecoder(_look_up_encoding(encoding or "utf-8"), "strict")
    line_number = 1
    for block in chain(iter(lambda: stream.read1(BLOCK_BYTES), b""), [b""]):
        # The decoder buffers its first 2 bytes, which would block an interactive client whose first line is that short.
        is_final = not block or (decoder.encoding is None and len(block) < 3 and block.endswith(b"\n"))
        try:
            text = decoder.decode(block, is_final)
        except UnicodeDecodeError as error:
            actual_encoding: Any = decoder.encoding
            line_number += actual_encoding.codec_info.decode(error.object[: error.start], "ignore")[0].count("\n")
            raise UserError(
                f"{name}, line {line_number}, is not {actual_encoding.name.upper()} text. Save it as UTF-8 text, or "
                f"pass its encoding, as in --encoding windows-1252. {_UTF16_REMEDY}"
            ) from None
        if line_number == 1 and _UTF16_PATTERN.search(text, 0, _UTF16_PREFIX_LENGTH):
            raise UserError(f"{name} has a NUL or another control byte beside each character. {_UTF16_REMEDY}")
        line_number += text.count("\n")
        yield text


def _look_up_encoding(encoding: str) -> webencodings.Encoding:
    try:
        "".encode(encoding)  # unlike `codecs.lookup`, this rejects binary codecs such as hex
    except LookupError, ValueError:
        raise UserError(f"Unknown encoding {encoding!r}. Examples: utf-8, windows-1252, shift_jis.") from None
    codec = codecs.lookup(encoding)
    return webencodings.lookup(codec.name) or webencodings.Encoding(codec.name, codec)
