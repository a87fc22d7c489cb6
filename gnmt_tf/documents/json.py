"""JSON message files: nested strings, WebExtension and FormatJS message objects, and Flutter's ARB."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gnmt_tf.documents.job import Passage, TranslationJob
from gnmt_tf.documents.messages import DEFAULT_SYNTAX
from gnmt_tf.documents.parts import render_parts
from gnmt_tf.errors import UserError

_STRING_PATTERN = re.compile(r'("(?:[^"\\]++|\\.)*+")')
_MESSAGE_KEYS = {"message", "defaultMessage"}
_METADATA_KEYS = {"description", "placeholders", "id", "meaning", "file", "start", "end", "line", "col"}
_LOCALE_KEY = "@@locale"


def translate_text(text: str, job: TranslationJob) -> str:
    """Only string literals are replaced, so the layout, the numbers and duplicate keys are retained."""
    try:
        document = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        strings = list(_iter_strings(document, is_translatable=True))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{job.name} cannot be parsed as JSON: {error}. Repair it, or pass --format text.") from None
    fields = _STRING_PATTERN.split(text)  # the literals have the odd indices
    passages: dict[int, Passage] = {}
    for index, (string, is_translatable) in zip(range(1, len(fields), 2), strings, strict=True):
        if is_translatable:
            passages[index] = job.add_passage(DEFAULT_SYNTAX.parse(string), DEFAULT_SYNTAX.postprocess)
        elif job.language and fields[index - 2] == f'"{_LOCALE_KEY}"' and fields[index - 1].strip() == ":":
            fields[index] = json.dumps(job.language.replace("-", "_"))
    job.translate_passages()
    for index, passage in passages.items():
        if passage.segments and passage.is_translated:
            literal = json.dumps(render_parts(passage.get_parts()), ensure_ascii=False)
            fields[index] = literal.encode(errors="backslashreplace").decode()  # escapes lone surrogates
    return "".join(fields)


def _iter_strings(value: Any, *, is_translatable: bool) -> Iterator[tuple[str, bool]]:
    """Yield each key and string value in document order, and whether it is a message."""
    if isinstance(value, str):
        yield value, is_translatable
    elif isinstance(value, list):
        for item in value:
            yield from _iter_strings(item, is_translatable=is_translatable)
    elif isinstance(value, tuple):
        keys = {key for key, _ in value}
        is_message_object = bool(keys & _MESSAGE_KEYS) and keys <= _MESSAGE_KEYS | _METADATA_KEYS
        for key, item in value:
            yield key, False
            is_metadata = key.startswith("@") or key == "$schema" or (is_message_object and key in _METADATA_KEYS)
            yield from _iter_strings(item, is_translatable=is_translatable and not is_metadata)
