"""Readers of files that contain both languages. Each selects a language pair from what its format's parser yields."""

from collections import Counter
from itertools import chain
from pathlib import Path

from gnmt_tf.data.readers.catalogues import CATALOGUE_SUFFIXES, read_catalogues
from gnmt_tf.data.readers.language_names import find_matching_names, get_language_code
from gnmt_tf.data.readers.language_selection import (
    LanguagePairReader,
    make_selection_error,
    read_record_fields,
    sample_records,
    select_record_fields,
)
from gnmt_tf.data.readers.tables import is_header_row, select_table_columns
from gnmt_tf.data.readers.workbooks import read_workbook
from gnmt_tf.errors import UserError
from gnmt_tf.formats import delimited, json, tmx
from gnmt_tf.formats.entries import Row
from gnmt_tf.formats.suffixes import get_format_suffix
from gnmt_tf.text.pairs import Pair


def open_corpus_file(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Open `path` with the reader for its suffix, and select `languages`, or the only two languages if None."""
    suffix = get_format_suffix(path)
    if path.is_dir() or suffix in CATALOGUE_SUFFIXES:
        return read_catalogues(path, languages, encoding)
    match suffix:
        case ".docx" | ".parquet" | ".zip" | ".tar" | ".tgz" | ".sdltm":
            raise UserError(f"{path} has the unsupported format {suffix}. Extract it, or export it as TSV, CSV or TMX.")
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return read_workbook(path, languages)
        case ".tmx" | ".xml":
            return _read_tmx(path, languages, encoding)
        case ".json" if not json.is_json_lines(path, encoding):
            return _read_json_array(path, languages, encoding)
        case ".json" | ".jsonl" | ".ndjson":
            return select_record_fields(path, json.iter_line_records(path, encoding), languages)
    delimiter, rows = delimited.read_rows(path, encoding, is_header_row, is_csv=suffix == ".csv")
    return select_table_columns(str(path), rows, languages, allow_trailing_empty_cells=delimiter == "\t")


def _read_json_array(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Read one array of objects or of rows, which may be wrapped in an object."""
    items = json.iter_array_items(path, encoding)
    first_item = next(items, None)
    if first_item is None:
        raise UserError(f"{path} contains no array of records. Expected a document like [{json.EXAMPLE_RECORD}].")
    items = chain([first_item], items)
    if isinstance(first_item, list):
        rows = (
            Row(number, [cell if isinstance(cell, str) else "" for cell in item])
            for number, item in enumerate(items, 1)
        )
        return select_table_columns(str(path), rows, languages)
    return select_record_fields(path, map(json.flatten_object, items), languages)


def _read_tmx(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Read `languages`. If None, the source is the most frequent `srclang` of the first units."""
    source_language_counts: Counter[str] = Counter()
    samples, records = sample_records(path, tmx.iter_units(path, encoding, source_language_counts))
    if languages:
        return read_record_fields(path, records, languages, known_names=None)
    if len(samples) != 2:
        raise make_selection_error(path, "does not contain exactly two languages", samples)
    names = list(samples)
    for language, _ in source_language_counts.most_common():
        # `srclang` may be more or less specific than `xml:lang`.
        matches = find_matching_names(language, names) or find_matching_names(get_language_code(language) or "", names)
        if len(matches) == 1:
            names.sort(key=lambda name: name not in matches)
            break
    return read_record_fields(path, records, (names[0], names[1]), known_names=names)
