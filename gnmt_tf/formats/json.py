"""JSON documents, and streams of records. A record is an object, flat or nested as in `{"translation": {"en": …}}`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import Record
from gnmt_tf.formats.streams import decode_stream, open_binary, read_raw_lines
from gnmt_tf.limits import MAX_LINE_CHARACTERS, MAX_NESTING

_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")
_OBJECT_ARRAY_PATTERN = re.compile(r"\[\s*\{")
_DECODER = json.JSONDecoder(strict=False)  # an unescaped tab or CR in a string is white space
EXAMPLE_RECORD = '{"en": "Yes.", "de": "Ja."}'
_NESTING_ERROR = f"it is nested more than {MAX_NESTING} levels deep"
_SNIFF_LENGTH = 2**20


def parse_json(text: str, name: str, **options: Any) -> Any:
    """Return the whole document `text`. `options` are those of `json.loads`."""
    try:
        document = json.loads(text, **options)
        values = [document]
        for _ in range(MAX_NESTING + 1):
            containers = [value for value in values if isinstance(value, dict | list | tuple)]
            values = [item for value in containers for item in _get_items(value)]
        if containers:
            raise RecursionError
    except (ValueError, RecursionError) as error:
        cause = _NESTING_ERROR if isinstance(error, RecursionError) else error
        raise UserError(f"{name} cannot be parsed as JSON: {cause}. Repair it, or pass --format text.") from None
    return document


def _get_items(container: Any) -> Iterable[Any]:
    """Return the values of an array, a dict, or a tuple of an object's pairs."""
    if isinstance(container, tuple):
        return (value for _, value in container)
    return container.values() if isinstance(container, dict) else container


def is_json_lines(path: Path, encoding: str | None) -> bool:
    prefix = ""
    for text in _iter_text_blocks(path, encoding):
        prefix += text
        if len(prefix) >= _SNIFF_LENGTH:
            break
    first_line, *other_lines = re.split(r"\n|(?<=\})\r", prefix.strip(), maxsplit=1)
    is_object = first_line.startswith("{") and first_line.rstrip().endswith("}")
    return is_object and bool(other_lines or not _OBJECT_ARRAY_PATTERN.search(first_line))


def iter_line_records(path: Path, encoding: str | None) -> Iterator[Record]:
    for line_number, line in enumerate(read_raw_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            value = _DECODER.decode(line)
            if not isinstance(value, dict):
                raise ValueError("it is not an object")
            yield flatten_object(value)
        except (ValueError, RecursionError) as error:
            cause = _NESTING_ERROR if isinstance(error, RecursionError) else getattr(error, "msg", error)
            remedy = " A file with one JSON array needs the suffix .json." if line.lstrip().startswith("[") else ""
            raise UserError(
                f"{path}, line {line_number}, cannot be parsed: {cause}. "
                f"Each line must be an object like {EXAMPLE_RECORD}.{remedy}"
            ) from None


def iter_array_items(path: Path, encoding: str | None) -> Iterator[Any]:
    """Yield the items of the outermost array of objects or arrays, one at a time."""
    import ijson  # type: ignore[import-untyped]

    builder = item_event = None
    depth = item_count = 0
    array_depth = None  # of the open outermost array
    is_array_consumed = False
    try:
        for event, value in _iter_parser_events(path, encoding):
            is_start = event in ("start_map", "start_array")
            if depth == array_depth and event != "end_array":
                if is_start and is_array_consumed:
                    raise ValueError("the document has more than one array of records")
                item_event = item_event or (event if is_start else None)
                if item_event and not is_array_consumed and event != item_event:
                    raise ValueError("its type differs from that of the first item")
                builder = ijson.ObjectBuilder() if is_start else None
            if builder is not None:
                builder.event(event, value)
            if is_start:
                depth += 1
                if depth > MAX_NESTING:
                    raise ValueError(_NESTING_ERROR)
                if event == "start_array" and array_depth is None:
                    array_depth = depth
            elif event in ("end_map", "end_array"):
                depth -= 1
                if builder is not None and depth == array_depth:
                    yield builder.value
                    builder, item_count = None, item_count + 1
                elif array_depth is not None and depth < array_depth:
                    array_depth, is_array_consumed = None, item_count > 0
    except UserError:
        raise
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise UserError(
            f"{path}, item {item_count + 1}, cannot be parsed: {message.partition('\n')[0].rstrip('. ')}. "
            f"Expected one array like [{EXAMPLE_RECORD}], or one such object per line."
        ) from None


def _iter_parser_events(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    token_length = 0
    for text in chain(_iter_text_blocks(path, encoding), [None]):
        try:
            parser.close() if text is None else parser.send(text.encode())
        finally:
            yield from events  # including those before a syntax error, so that the caller can locate it
        token_length = 0 if events else token_length + len(text or "")
        if token_length > MAX_LINE_CHARACTERS:
            raise ValueError(f"it has a value of more than {MAX_LINE_CHARACTERS:,} characters")
        events.clear()


def _iter_text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    with open_binary(path) as file:
        yield from filter(None, decode_stream(file, str(path), encoding))


def flatten_object(value: dict[str, Any], prefix: str = "", depth: int = 1) -> Record:
    """Return the strings in `value` with their dotted keys."""
    if depth > MAX_NESTING:
        raise ValueError(_NESTING_ERROR)
    record = []
    for key, item in value.items():
        if isinstance(item, dict):
            record += flatten_object(item, f"{prefix}{key}.", depth + 1)
        elif isinstance(item, str):
            if _SURROGATE_PATTERN.search(item):
                raise ValueError("it has an unpaired surrogate")
            record.append((prefix + key, item))
    return record
