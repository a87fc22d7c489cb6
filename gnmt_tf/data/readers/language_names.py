"""Interpretation of field names (column headers, JSON keys, locale names) as languages, roles or metadata."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langcodes import Language

SOURCE_WORDS = frozenset({"source", "src"})
TARGET_WORDS = frozenset({"target", "tgt", "trg", "reference", "ref"})
_TEXT_WORDS = SOURCE_WORDS | TARGET_WORDS | {"text", "sentence", "original", "translation", "input", "output"}
_TEXT_WORD = f"(?:{'|'.join(sorted(_TEXT_WORDS))})s?"
_TEXT_AFFIX_PATTERN = re.compile(rf"^{_TEXT_WORD}[-_: ]+|[-_ ]+(?:{_TEXT_WORD}|\({_TEXT_WORD}\))$", re.IGNORECASE)
_METADATA_PATTERN = re.compile(
    r"(?:^|[-_. ])(?:lang|language|locale|code|id|uu?id|guid|idx|index|key|url|file|note|comment|context|domain|"
    r"category|tag|author|date|score|split|dataset|license)s?$|^meta(?:data)?\."
)
_LANGUAGE_TAG_PATTERN = re.compile(r"([a-z]{2,3}(?:[-_][a-z0-9]{2,8})*)(?:@\w+)?", re.IGNORECASE | re.ASCII)
_QUALIFIED_NAME_PATTERN = re.compile(r"(.*?) ?[(\[（](.+)[)\]）]")
_MAX_NAME_LENGTH = 80


def parse_language(name: str) -> Language | None:
    """Return the language of a `name` such as `de-CH`, `deu_Latn`, `Deutsch`, `text_de` or `German (Austria)`."""
    return _parse_field_name(name) if len(name) <= _MAX_NAME_LENGTH else None


def get_language_code(name: str) -> str | None:
    """Return the primary language subtag for `name`: `de` for both `de-CH` and `German`."""
    language = parse_language(name)
    return language.language if language else None


def is_language_name(name: str) -> bool:
    """Like `parse_language`, but exclude the codes that are more probably words, such as `No`, `yes` and `dog`."""
    language = parse_language(name)
    if language is None:
        return False
    word = name.strip()
    if len(word) > 3 or not word.isascii() or language.language == "en":
        return True
    has_two_letter_code = len(language.language or "") == 2
    if word.istitle():  # a short name such as Lao
        return has_two_letter_code and len(word) == 3 and _look_up_code("language", word) == language.language
    return has_two_letter_code or language.speaking_population() > 0


def is_metadata_name(name: str) -> bool:
    """Return whether `name` is like `id`, `note` or `source_lang`. The caller decides whether `id` is Indonesian."""
    return bool(_METADATA_PATTERN.search(name.strip().casefold())) and not name.endswith(("-ID", "_ID"))


def is_header_pair(source_name: str, target_name: str) -> bool:
    """Return whether two cells are column names rather than a sentence and its translation."""
    names = source_name, target_name
    source_language, target_language = map(parse_language, names)
    if source_language and target_language:
        if source_language == target_language:  # `English`, `Englisch` is a glossary entry
            return get_role_word(source_name) in SOURCE_WORDS and get_role_word(target_name) in TARGET_WORDS
        if "en" in (source_language.language, target_language.language):
            return True
    return _normalize_name(source_name) != _normalize_name(target_name) and all(map(is_column_name, names))


def is_column_name(cell: str) -> bool:
    """Return whether `cell` names a column of text, as `de-CH`, `English` and `source_text` do."""
    if len(cell) > _MAX_NAME_LENGTH:
        return False
    is_single_term = re.fullmatch(r"[\w.-]*\w( text| sentence| \(.*\))?", cell.strip(), re.IGNORECASE)
    return bool(is_single_term and get_role_word(cell) in _TEXT_WORDS) or is_language_name(cell)


def get_role_word(name: str) -> str:
    """Return the first word of the last dotted component of `name`: `source` for `data.source_text`."""
    return re.split(r"[- ]", _normalize_name(name).rpartition(".")[2])[0]


def find_matching_names(requested_name: str, names: Sequence[str]) -> list[str]:
    """Return the `names` that `requested_name` matches, under the strictest rule that yields any.

    For `en` the rules give, in order: `EN`; `English` and `translation.en`; `en-US`; `en_tokenized`.
    """
    normalized_name = _normalize_name(requested_name)
    if exact_matches := [name for name in names if _normalize_name(name) == normalized_name]:
        return exact_matches
    if requested := parse_language(requested_name):
        languages = [(name, language) for name in names if (language := parse_language(name))]
        matches = [name for name, language in languages if language == requested] or [
            name for name, language in languages if requested.to_dict().items() <= language.to_dict().items()
        ]
        if matches:
            return matches
    return [name for name in names if f"{_normalize_name(name).rpartition('.')[2]}-".startswith(f"{normalized_name}-")]


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold().replace("_", "-")


@lru_cache(4096)
def _parse_field_name(name: str) -> Language | None:
    name = unicodedata.normalize("NFC", " ".join(name.split())).rpartition(".")[2]
    name = _TEXT_AFFIX_PATTERN.sub("", name)
    if name.casefold() in _TEXT_WORDS or (name.casefold() != "id" and is_metadata_name(name)):
        return None  # `src`, `key` and `url` are also ISO 639-3 codes
    if language := _parse_tag_or_name(name):
        return language
    match = _QUALIFIED_NAME_PATTERN.fullmatch(name)
    if match is None:
        return None
    base_name, qualifier = match.groups()
    if not base_name:  # `Source (English)` without its affix
        return _parse_tag_or_name(qualifier)
    language = _parse_tag_or_name(base_name)
    if language is None:
        return None
    qualified_language = _parse_language_tag(qualifier)
    if qualified_language and qualified_language.language == language.language:  # `English (en-US)`
        return qualified_language
    for category in "territory", "script":
        if code := _look_up_code(category, qualifier):
            return language.update_dict({category: code})
    return _parse_language_tag(f"{language}-{qualifier}") or language


def _parse_tag_or_name(name: str) -> Language | None:
    return _parse_language_tag(name) or _parse_language_tag(_look_up_code("language", name.replace("_", " ")) or "")


def _parse_language_tag(tag: str) -> Language | None:
    from langcodes import Language, LanguageTagError

    match = _LANGUAGE_TAG_PATTERN.fullmatch(tag)
    if match is None:
        return None
    try:
        language = Language.get(match[1])
    except LanguageTagError:
        return None
    return language.prefer_macrolanguage() if language.language and language.is_valid() else None


def _look_up_code(category: str, name: str) -> str | None:
    """Look up `name` in any language. `langcodes.find` matches prefixes, so it accepts `German is hard`."""
    from language_data.names import normalize_name  # type: ignore[import-untyped]

    # The multilingual index omits names whose meaning differs between languages, such as Hindi.
    for name_language in "en", "und":
        if values := _load_name_index(category, name_language).get(normalize_name(name)):
            return values[0].decode()
    return None


@cache
def _load_name_index(category: str, name_language: str) -> Any:
    from language_data.names import data_filename, load_trie

    return load_trie(data_filename(f"trie/{name_language}/name_to_{category}.marisa"))
