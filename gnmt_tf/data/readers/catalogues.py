"""Selection of one language pair from a message catalogue (PO, MO, XLIFF, Apple) or a directory of catalogues."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from gnmt_tf.data.readers.language_names import find_matching_names, get_language_code, is_language_name, parse_language
from gnmt_tf.data.readers.language_selection import LanguagePairReader, make_selection_error
from gnmt_tf.errors import UserError
from gnmt_tf.formats.apple import read_catalogue_entries, read_strings_entries
from gnmt_tf.formats.entries import CatalogueEntry
from gnmt_tf.formats.gettext import read_mo_entries, read_po_entries
from gnmt_tf.formats.suffixes import get_format_suffix, strip_compression_suffix
from gnmt_tf.formats.xliff import read_xliff_entries
from gnmt_tf.text.pairs import Pair

_PARSERS = {
    **dict.fromkeys([".po", ".pot"], read_po_entries),
    **dict.fromkeys([".mo", ".gmo"], read_mo_entries),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], read_xliff_entries),
    ".strings": read_strings_entries,
    ".xcstrings": read_catalogue_entries,
}
CATALOGUE_SUFFIXES = frozenset(_PARSERS)
_DEFAULT_SOURCE_LANGUAGE = "en"  # the gettext convention for `msgid`
_UNKNOWN_LANGUAGE = "unknown"


def read_catalogues(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Read the translated entries of `languages` from the file or directory `path`, or of its only language pair."""
    paths = _find_catalogues(path) if path.is_dir() else [path]
    directions_by_path = {catalogue_path: _get_directions(catalogue_path, encoding) for catalogue_path in paths}
    directions = sorted({direction for directions in directions_by_path.values() for direction in directions})
    if not directions:
        raise UserError(f"{path} contains no translated entry. Fuzzy, obsolete and empty entries are skipped.")
    if languages:
        is_reversed = _match_directions(directions, languages, path)
    else:
        unknown_count = sum(target == _UNKNOWN_LANGUAGE for pairs in directions_by_path.values() for _, target in pairs)
        if unknown_count > 1 and len(directions) == 1:
            raise UserError(
                f"{path} has {unknown_count:,} catalogues that declare no target language. "
                "If they all have the same one, confirm it with --languages SOURCE TARGET."
            )
        if len({(get_language_code(source) or source, target) for source, target in directions}) > 1:
            raise _make_direction_error(path, "contains more than one language pair", directions)
        is_reversed = dict.fromkeys(directions, False)
    skip_counts: Counter[str] = Counter()

    def iter_pairs() -> Iterator[Pair]:
        for catalogue_path, catalogue_directions in directions_by_path.items():
            if catalogue_directions and is_reversed.keys().isdisjoint(catalogue_directions):
                is_unknown = all(target == _UNKNOWN_LANGUAGE for _, target in catalogue_directions)
                skip_counts[f"catalogues of {'an unknown language' if is_unknown else 'other languages'}"] += 1
                continue
            for direction, entry in _iter_entries(catalogue_path, encoding):
                if entry.skip_reason or direction not in is_reversed:
                    skip_counts[entry.skip_reason or "entries of other languages"] += 1
                else:
                    yield (entry.target, entry.source) if is_reversed[direction] else (entry.source, entry.target)

    (source_name, target_name), is_first_reversed = next(iter(is_reversed.items()))
    direction = (target_name, source_name) if is_first_reversed else (source_name, target_name)
    if languages and _UNKNOWN_LANGUAGE in direction:
        direction = languages
    return LanguagePairReader(direction, iter_pairs(), skip_counts)


def _match_directions(directions: list[Pair], languages: Pair, path: Path) -> dict[Pair, bool]:
    """Map each of `directions` that has both `languages` to whether its source and target must be swapped."""
    is_reversed: dict[Pair, bool] = {}
    is_all_unknown = all(target == _UNKNOWN_LANGUAGE for _, target in directions)
    for swap, (source_name, target_name) in (False, languages), (True, languages[::-1]):
        candidates = [
            direction
            for direction in directions
            if source_name == "msgid" or find_matching_names(source_name, direction[:1])
        ]
        targets = list(dict.fromkeys(target for _, target in candidates))
        matches = targets if is_all_unknown else find_matching_names(target_name, targets)
        if len(matches) > 1:
            raise make_selection_error(path, f"has more than one match for {target_name}", matches)
        is_reversed |= {
            direction: swap for direction in candidates if direction[1] in matches and direction not in is_reversed
        }
    if not is_reversed:
        raise _make_direction_error(path, f"has no pair of {' and '.join(languages)}", directions)
    return is_reversed


def _make_direction_error(path: Path, problem: str, directions: list[Pair]) -> UserError:
    return make_selection_error(path, problem, map(" to ".join, directions))


def _find_catalogues(directory: Path) -> list[Path]:
    """Return the catalogues under `directory` in sorted order, without hidden paths, templates and duplicates."""
    paths: dict[Path, Path] = {}
    for path in sorted(directory.rglob("*"), key=Path.as_posix):
        suffix = get_format_suffix(path)
        if suffix not in CATALOGUE_SUFFIXES or suffix == ".pot" or not path.is_file():
            continue
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        is_compiled_copy = _PARSERS[suffix] is read_mo_entries and path.with_suffix(".po").is_file()
        if not (is_hidden or is_compiled_copy):
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise UserError(
            f"The directory {directory} contains no PO, MO, XLIFF or Apple catalogue. Pass other files individually."
        )
    return list(paths.values())


def _get_directions(path: Path, encoding: str | None) -> frozenset[Pair]:
    """Return the (source, target) language names of the translated entries in `path`."""
    if not path.exists():
        raise UserError(f"Cannot read {path}: No such file or directory.")
    if locale := _get_locale_directory_name(path):  # avoids parsing the catalogues of all other languages
        return frozenset({(_DEFAULT_SOURCE_LANGUAGE, _canonicalize_language(locale))})
    status = path.stat()
    return _scan_directions(path.absolute(), encoding, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


@lru_cache(2**16)
def _scan_directions(path: Path, encoding: str | None, file_version: tuple[int, ...]) -> frozenset[Pair]:
    """Parse `path`. The result is cached across epochs until `file_version` changes."""
    return frozenset(direction for direction, entry in _iter_entries(path, encoding) if not entry.skip_reason)


def _iter_entries(path: Path, encoding: str | None) -> Iterator[tuple[Pair, CatalogueEntry]]:
    locale = _get_locale_directory_name(path)
    default_target_language = _infer_language_from_path(path)
    for entry in _PARSERS[get_format_suffix(path)](path, encoding):
        if locale:
            source_language, target_language = _DEFAULT_SOURCE_LANGUAGE, locale
        else:
            source_language = entry.source_language or _DEFAULT_SOURCE_LANGUAGE
            target_language = entry.target_language or default_target_language
        yield (_canonicalize_language(source_language), _canonicalize_language(target_language)), entry


def _get_locale_directory_name(path: Path) -> str | None:
    """Return `de` for `de/LC_MESSAGES/app.mo`. gettext selects a catalogue by this name, regardless of its header."""
    directory = path.absolute().parent
    is_gettext = _PARSERS[get_format_suffix(path)] in (read_po_entries, read_mo_entries)
    return directory.parent.name if is_gettext and directory.name.startswith("LC_") else None


def _infer_language_from_path(path: Path) -> str:
    """Return the language in a path such as `pt_BR.po`, `messages.de.xlf`, `messages_de.po` or `de/app.po`."""
    stem = strip_compression_suffix(path).stem.rpartition(".")[2]
    stem_suffix = re.search(r"[-_]([a-z]{2}(?:[-_][A-Z]\w+)?)$", stem)
    names = [stem, stem_suffix[1] if stem_suffix else "", path.absolute().parent.name]
    # Names of domains and directories, such as `app` and `tmp`, are often three-letter codes of rare languages.
    return next(filter(is_language_name, names), _UNKNOWN_LANGUAGE)


@lru_cache(1024)
def _canonicalize_language(name: str) -> str:
    """Return one spelling for `pt_BR`, `pt-br` and `Brazilian Portuguese`, retaining a modifier such as `@latin`."""
    language_name, separator, modifier = name.strip().partition("@")
    return f"{parse_language(language_name) or language_name}{separator}{modifier}"
