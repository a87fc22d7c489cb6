"""JSON message files: nested strings, WebExtension and FormatJS message objects, and Flutter's ARB."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import Message
from gnmt_tf.formats.json import parse_json

_STRING_PATTERN = re.compile(r'("(?:[^"\\]++|\\.)*+")')
_MESSAGE_KEYS = {"message", "defaultMessage", "string"}
_METADATA_KEYS = {"description", "placeholders", "id", "meaning", "file", "start", "end", "line", "col"}
_METADATA_KEYS |= {"comment", "context", "developer_comment", "character_limit"}
_LOCALE_KEY = "@@locale"


def translate_text(text: str, job: TranslationJob) -> str:
    """Only string literals are replaced, so the layout, the numbers and duplicate keys are retained."""
    document = parse_json(text, job.name, object_pairs_hook=tuple, parse_int=float)
    fields = _STRING_PATTERN.split(text)  # the literals have the odd indices
    # Elsewhere, a `description` beside a `message` can be text for users.
    has_notes = Path(job.name).name.startswith("messages.json") or bool(
        {'"defaultMessage"', '"placeholders"'} & {*fields}
    )
    messages: dict[int, Message] = {}
    is_arb = f'"{_LOCALE_KEY}"' in fields or Path(job.name).suffix == ".arb"  # which has only messages
    for index, (string, key) in zip(range(1, len(fields), 2), _iter_strings(document, "", has_notes), strict=True):
        if key is not None:
            messages[index] = Message(string, job, key="" if is_arb else key)
        elif job.language and fields[index - 2] == f'"{_LOCALE_KEY}"' and fields[index - 1].strip() == ":":
            fields[index] = json.dumps(job.language.replace("-", "_"))
    job.translate_passages()
    for index, message in messages.items():
        if message.is_changed:
            literal = json.dumps(message.render(), ensure_ascii=False)
            fields[index] = literal.encode(errors="backslashreplace").decode()  # escapes lone surrogates
    return "".join(fields)


def _iter_strings(value: Any, key: str | None, has_notes: bool) -> Iterator[tuple[str, str | None]]:
    """Yield each key and string value in document order, with the key of a value that is not metadata, or else None."""
    if isinstance(value, str):
        yield value, key
    elif isinstance(value, list):
        for item in value:
            yield from _iter_strings(item, key, has_notes)
    elif isinstance(value, tuple):
        names = {name for name, _ in value}
        is_message_object = names & _MESSAGE_KEYS and names <= _MESSAGE_KEYS | _METADATA_KEYS
        metadata_names = _METADATA_KEYS - (set() if has_notes else {"description"}) if is_message_object else set()
        for name, item in value:
            yield name, None
            is_metadata = key is None or name.startswith(("@", "$schema", "$comment", "_comment", "//"))
            yield from _iter_strings(item, None if is_metadata or name in metadata_names else name, has_notes)
