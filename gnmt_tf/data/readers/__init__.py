"""Readers of files that contain both languages. Each imports its parser library on first use."""

from pathlib import Path

from gnmt_tf.data.readers.catalogues import CATALOGUE_SUFFIXES, read_catalogues
from gnmt_tf.data.readers.delimited import read_csv, read_tsv
from gnmt_tf.data.readers.json_records import read_json, read_json_lines
from gnmt_tf.data.readers.language_selection import LanguagePairReader
from gnmt_tf.data.readers.tmx import read_tmx
from gnmt_tf.data.readers.workbooks import read_workbook
from gnmt_tf.data.suffixes import get_format_suffix
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair

_READERS = {
    ".csv": read_csv,
    ".json": read_json,
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".tmx", ".xml"], read_tmx),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys(CATALOGUE_SUFFIXES, read_catalogues),
}
_UNSUPPORTED_SUFFIXES = {".docx", ".parquet", ".zip", ".tar", ".tgz", ".sdltm"}


def open_corpus_file(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Open `path` with the reader for its suffix, and select `languages`, or the only two languages if None."""
    if path.is_dir():
        return read_catalogues(path, languages, encoding)
    suffix = get_format_suffix(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise UserError(f"{path} has the unsupported format {suffix}. Extract it, or export it as TSV, CSV or TMX.")
    return _READERS.get(suffix, read_tsv)(path, languages, encoding)
