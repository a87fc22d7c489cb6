"""Apple's .strings files, and Xcode's string catalogues (.xcstrings)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import FUZZY, UNTRANSLATED, CatalogueEntry
from gnmt_tf.formats.json import parse_json
from gnmt_tf.formats.plurals import GENERAL_NUMBER, get_plural_numbers
from gnmt_tf.formats.streams import decode_bytes, read_bytes

_GAP = r"(?:\s++|//[^\n]*+|/\*(?>.*?\*/))*+"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$/:.-]++"""
_ENTRY_PATTERN = re.compile(rf"(?s){_GAP}(?:\Z|(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?;)")
_ESCAPE_PATTERN = re.compile(r"(?s)\\(?:[Uu]([\da-fA-F]{1,4})|([0-7]{1,3})|(.))")
_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPES = {"\\": "\\\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_SOURCE_DIRECTORY_NAMES = "en.lproj", "Base.lproj", "English.lproj"


class StringsEntry(NamedTuple):
    key: str
    value: str
    span: tuple[int, int]  # of the value's literal; empty for `"key";`, whose value is the key


def iter_strings(text: str, name: str) -> Iterator[StringsEntry]:
    offset = 0
    while match := _ENTRY_PATTERN.match(text, offset):
        if not match["key"]:
            return
        span = match.span("value") if match["value"] else (match.end("key"),) * 2
        yield StringsEntry(_decode_literal(match["key"]), _decode_literal(match["value"] or match["key"]), span)
        offset = match.end()
    line_number = text.count("\n", 0, re.compile(f"(?s){_GAP}").match(text, offset).end()) + 1  # type: ignore[union-attr]
    raise UserError(f'{name}, line {line_number}, cannot be parsed as a .strings entry. Expected "key" = "value";')


def encode_literal(text: str) -> str:
    escaped = re.sub(
        r'[\\"\0-\x1f\ud800-\udfff]', lambda match: _ESCAPES.get(match[0], rf"\U{ord(match[0]):04x}"), text
    )
    return f'"{escaped}"'


def read_strings_entries(path: Path, encoding: str | None) -> Iterator[CatalogueEntry]:
    """Pair the values of `de.lproj/NAME` with those of `en.lproj/NAME`, or else with their keys."""

    def read_values(file_path: Path) -> dict[str, str]:
        text = decode_bytes(read_bytes(file_path), str(file_path), encoding)
        return {key: value for key, value, _ in iter_strings(text, str(file_path))}

    directory = path.absolute().parent
    if directory.name in _SOURCE_DIRECTORY_NAMES:
        return
    source_path = next(
        filter(Path.is_file, (directory.parent / name / path.name for name in _SOURCE_DIRECTORY_NAMES)), None
    )
    sources = read_values(source_path) if source_path else {}
    language = directory.stem if directory.suffix == ".lproj" else None
    for key, target in read_values(path).items():
        is_identifier = key not in sources and re.fullmatch(r"\S*?(?:[a-z][A-Z]|\w[_.]\w)\S*|[a-z]+", key[:200])
        skip_reason = "keys with no English value" if is_identifier else None if target.strip() else UNTRANSLATED
        yield CatalogueEntry(None, language, sources.get(key, key), target, skip_reason)


class StringCatalogue:
    """A localization is a tree of `variations` and `substitutions`, with a `stringUnit` or a `stringSet` at a leaf."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._document = text, parse_json(text, name)
        try:
            self.source_language: str = self._document["sourceLanguage"].strip()
            self.entries: dict[str, Any] = self._document["strings"]
            for entry in self.entries.values():
                for localization in entry.get("localizations", {}).values():
                    find_units(localization)
        except AttributeError, KeyError, TypeError:
            raise UserError(
                f"{name} does not have the sourceLanguage and the strings of an Xcode string catalogue. "
                "Save it again in Xcode, or pass --format json."
            ) from None

    def get_source(self, key: str) -> dict[str, Any]:
        """Return the localization of the source language, which by default is the `key`."""
        localization = self.entries[key].get("localizations", {}).get(self.source_language, {})
        return localization if find_units(localization) else {"stringUnit": {"value": key}}

    def get_skip_reason(self, key: str) -> str | None:
        if self.entries[key].get("shouldTranslate") is False:
            return "entries that must not be translated"
        return "obsolete entries" if self.entries[key].get("extractionState") == "stale" else None

    def iter_entries(self) -> Iterator[CatalogueEntry]:
        for key, entry in self.entries.items():
            sources = find_units(self.get_source(key))
            for language, localization in entry.get("localizations", {}).items():
                targets = find_units(localization) if language != self.source_language else {}
                for path, (source, _) in sources.items() if targets else ():
                    target, state = _find_target(targets, path, language)
                    state_reason = {"translated": None, "new": UNTRANSLATED}.get(state if target else "new", FUZZY)
                    skip_reason = self.get_skip_reason(key) or state_reason
                    yield CatalogueEntry(self.source_language, language, source, target, skip_reason)

    def serialize(self) -> str:
        """Return the catalogue in Xcode's layout."""
        text = json.dumps(self._document, ensure_ascii=False, indent=2, separators=(",", " : "))
        text = re.sub(r"(?m)^( +)(.* : )\{\}(,?)$", r"\1\2{\n\n\1}\3", text) + "\n" * self._text.endswith("\n")
        return text.encode(errors="backslashreplace").decode()  # escapes lone surrogates


def read_catalogue_entries(path: Path, encoding: str | None) -> Iterator[CatalogueEntry]:
    return StringCatalogue(decode_bytes(read_bytes(path), str(path), encoding), str(path)).iter_entries()


def find_units(node: dict[str, Any], path: tuple[str, ...] = ()) -> dict[tuple[str, ...], tuple[str, str]]:
    """Map the path of each string in the localization `node` to its text and its state."""
    units = {}
    for key, child in node.items():
        if key in ("stringUnit", "stringSet"):
            values = [child.get("value", "")] if key == "stringUnit" else child["values"]
            for index, value in enumerate(values):
                units[*path, key, str(index)] = "" + value, "" + child.get("state", "")  # rejects other types
        elif isinstance(child, dict):
            units |= find_units(child, (*path, key))
    return units


def _find_target(
    targets: dict[tuple[str, ...], tuple[str, str]], path: tuple[str, ...], language: str
) -> tuple[str, str]:
    """Return the unit at `path`. The source's `other`, or its only form, corresponds to the general plural form."""
    if path[-4:-2] == ("plural", "other") or path not in targets:
        numbers = get_plural_numbers(language)
        category = next((name for name, values in numbers.items() if GENERAL_NUMBER in values), "other")
        prefix = path[:-3] if path[-4:-2] == ("plural", "other") else (*path[:-2], "variations", "plural")
        return targets.get((*prefix, category, *path[-2:])) or targets.get(path, ("", "new"))
    return targets[path]


def _decode_literal(literal: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        return _CHARACTERS.get(match[3], match[3]) or chr(int(match[1], 16) if match[1] else int(match[2], 8))

    text = _ESCAPE_PATTERN.sub(decode_escape, literal[1:-1]) if literal[0] in "\"'" else literal
    return text.encode("utf-16le", "surrogatepass").decode("utf-16le", "replace")  # joins escaped surrogate pairs
