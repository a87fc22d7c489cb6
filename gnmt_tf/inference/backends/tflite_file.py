"""The metadata entries that `gnmt export` adds to a `.tflite` file."""

import json
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from gnmt_tf.errors import UserError
from gnmt_tf.inference.backends.formats import TFLITE_FORMAT, make_corruption_error
from gnmt_tf.limits import check_format

DESCRIPTION_KEY = "gnmt"
SEARCH_SIZES_KEY = "gnmt_search_sizes"  # its buffer is also the graph's constant int32 [beam_size, n_best]
CHECKSUM_KEY = "gnmt_checksum"  # the CRC-32 of all the other bytes of the file, little-endian
CHECKSUM_BYTES = 4
SEARCH_SIZES = struct.Struct("<2i")
_BUFFER_DATA_FIELD = 4  # the vtable offset of `Buffer.data`


class TFLiteFile(NamedTuple):
    content: bytes
    description: dict[str, Any]
    search_sizes_span: slice
    has_checksum: bool


def read_tflite_file(path: Path) -> TFLiteFile:
    """Read `path` into memory. Raise `UserError` unless it is an intact export in a supported format."""
    with path.open("rb", buffering=0) as file:
        is_tflite = file.read(8)[4:] == b"TFL3"
        file.seek(0)
        content = file.readall() if is_tflite else b""
    try:
        spans = find_metadata_spans(content)
        description = dict(json.loads(content[spans[DESCRIPTION_KEY]]))
        SEARCH_SIZES.unpack(content[spans[SEARCH_SIZES_KEY]])
    except ValueError, KeyError, IndexError, TypeError, struct.error:
        raise UserError(
            f"{path} is not a complete .tflite file written by `gnmt export`. Pass another file, or export again."
        ) from None
    check_format(description.get("format"), TFLITE_FORMAT, path)
    if (span := spans.get(CHECKSUM_KEY)) and content[span] != compute_checksum(content, span):
        raise make_corruption_error(path, "its checksum does not match")
    return TFLiteFile(content, description, spans[SEARCH_SIZES_KEY], has_checksum=span is not None)


def find_metadata_spans(content: bytes | bytearray) -> dict[str, slice]:
    """Return the byte range in `content` of each metadata entry, by name."""
    model = schema.Model.GetRootAs(content)
    spans = {}
    for entry in map(model.Metadata, range(model.MetadataLength())):
        buffer = model.Buffers(entry.Buffer())
        start = buffer._tab.Vector(buffer._tab.Offset(_BUFFER_DATA_FIELD))
        spans[str(entry.Name(), "utf-8")] = slice(start, start + buffer.DataLength())
    return spans


def compute_checksum(content: bytes | bytearray, excluded_span: slice) -> bytes:
    view = memoryview(content)
    checksum = zlib.crc32(view[excluded_span.stop :], zlib.crc32(view[: excluded_span.start]))
    return checksum.to_bytes(CHECKSUM_BYTES, "little")


def update_checksum(content: bytearray) -> None:
    """Recompute the checksum entry of `content` in place, if it has one."""
    if span := find_metadata_spans(content).get(CHECKSUM_KEY):
        content[span] = compute_checksum(content, span)
