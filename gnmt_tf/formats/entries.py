"""The types that the parsers yield."""

from typing import NamedTuple

UNTRANSLATED = "untranslated entries"
FUZZY = "fuzzy entries"
SNIFF_ROW_COUNT = 1000  # rows or records from which the layout of a file is inferred
MAX_TITLE_ROW_COUNT = 10

Record = list[tuple[str, str]]  # (field name, text); a TMX unit may repeat a name


class Row(NamedTuple):
    line_number: int
    cells: list[str]


class CatalogueEntry(NamedTuple):
    source_language: str | None  # None if the file does not declare it
    target_language: str | None
    source: str
    target: str
    skip_reason: str | None = None
