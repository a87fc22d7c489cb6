"""Selection of the sheets of a workbook."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gnmt_tf.data.readers.language_names import parse_language
from gnmt_tf.data.readers.language_selection import LanguagePairReader, make_selection_error
from gnmt_tf.data.readers.tables import has_positional_direction, is_header_row, select_table_columns
from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import MAX_TITLE_ROW_COUNT
from gnmt_tf.formats.workbooks import load_sheets
from gnmt_tf.text.pairs import Pair


def read_workbook(path: Path, languages: Pair | None) -> LanguagePairReader:
    """Read every visible sheet that contains the language pair."""
    sheets, hidden_sheet_names = load_sheets(path)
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
