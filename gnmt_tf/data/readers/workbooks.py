"""Excel and OpenDocument workbooks."""

import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gnmt_tf.data.lines import open_binary
from gnmt_tf.data.readers.language_names import parse_language
from gnmt_tf.data.readers.language_selection import LanguagePairReader, make_selection_error
from gnmt_tf.data.readers.tables import (
    MAX_TITLE_ROW_COUNT,
    Row,
    has_positional_direction,
    is_header_row,
    select_table_columns,
)
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair


def read_workbook(path: Path, languages: Pair | None, encoding: str | None) -> LanguagePairReader:
    """Read every visible sheet that contains the language pair. A workbook defines its own `encoding`."""
    sheets, hidden_sheet_names = _load_sheets(path)
    readers: dict[str, LanguagePairReader] = {}
    errors = []
    for name, rows in sheets.items():
        try:
            readers[name] = select_table_columns(f"{path}, sheet {name!r}", rows, languages)
        except UserError as error:
            if languages is None and any(is_header_row(row.cells) for row in rows[: MAX_TITLE_ROW_COUNT + 1]):
                raise  # this sheet contains translations, so skipping it would lose them
            errors.append(error)
    if not readers:
        raise errors[0] if errors else UserError(f"{path} contains no text in a visible sheet.")
    # Next to a sheet with a header, a sheet with none is more probably notes than translations.
    readers = {name: reader for name, reader in readers.items() if not has_positional_direction(reader)} or readers
    _validate_sheet_directions(path, readers, languages)
    skip_counts = Counter({f"hidden sheet {name!r}": 1 for name in hidden_sheet_names})
    skip_counts.update({f"rows of sheet {name!r}": len(rows) for name, rows in sheets.items() if name not in readers})

    def iter_pairs() -> Iterator[Pair]:
        for reader in readers.values():
            yield from reader.pairs
            skip_counts.update(reader.skip_counts)

    return LanguagePairReader(next(iter(readers.values())).direction, iter_pairs(), skip_counts)


def _validate_sheet_directions(path: Path, readers: dict[str, LanguagePairReader], languages: Pair | None) -> None:
    if len(readers) == 1:
        return
    if languages is None and all(map(has_positional_direction, readers.values())):
        raise UserError(
            f"{path} has several sheets with no header: {', '.join(map(repr, readers))}. Add a header such as "
            "`en`, `de` to the sheets to read, or pass column numbers, as in --columns 1 2, to read them all."
        )
    directions = {
        tuple(parse_language(name) or name.casefold() for name in reader.direction) for reader in readers.values()
    }
    if len(directions) > 1 and (languages is None or any(map(str.isdecimal, languages))):
        choices = [f"{' to '.join(reader.direction)} ({name})" for name, reader in readers.items()]
        raise make_selection_error(path, "has sheets with different languages or directions", choices)


def _load_sheets(path: Path) -> tuple[dict[str, list[Row]], list[str]]:
    """Return the non-empty rows of each visible sheet that has any, and the names of the hidden sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with open_binary(path) as file:
        content = io.BytesIO(file.read())
    sheets, hidden_sheet_names = {}, []
    try:
        workbook = CalamineWorkbook.from_filelike(content)
        for metadata in workbook.sheets_metadata:
            if metadata.visible != SheetVisibleEnum.Visible:
                hidden_sheet_names.append(metadata.name)
            elif metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                values = sheet.to_python(skip_empty_area=False)
                rows = (Row(number, list(map(_format_cell, cells))) for number, cells in enumerate(values, 1))
                sheets[metadata.name] = [row for row in rows if any(map(str.strip, row.cells))]
    except (CalamineError, OSError) as error:
        raise UserError(
            f"{path} cannot be read as a workbook: {error}. Save it again as .xlsx with no password. "
            "If it is a text file, rename it to .csv or .tsv."
        ) from None
    return {name: rows for name, rows in sheets.items() if rows}, hidden_sheet_names


def _format_cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision, with no ".0" after an integer
    return str(value)
