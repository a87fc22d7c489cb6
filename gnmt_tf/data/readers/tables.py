"""Header detection and column selection for rows of cells, independent of the file format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

from gnmt_tf.data.readers.language_names import find_matching_names, is_column_name, is_header_pair
from gnmt_tf.data.readers.language_selection import (
    LanguagePairReader,
    has_letters,
    infer_direction,
    make_selection_error,
)
from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import MAX_TITLE_ROW_COUNT, SNIFF_ROW_COUNT, Row
from gnmt_tf.text.pairs import Pair

_MIN_UNIFORM_ROW_COUNT = 3  # fewer rows with a trailing delimiter could all contain a stray delimiter instead


class _Layout(NamedTuple):
    source_index: int
    target_index: int
    has_header: bool


def is_header_row(cells: Sequence[str]) -> bool:
    """Return whether two of `cells` are names of different text columns."""
    return any(is_header_pair(*names) for names in combinations(filter(is_column_name, cells), 2))


def has_positional_direction(reader: LanguagePairReader) -> bool:
    """Return whether `reader` came from a table with no header."""
    return all(name.removeprefix("column ").isdecimal() for name in reader.direction)


def select_table_columns(
    location: str, rows: Iterable[Row], languages: Pair | None, *, allow_trailing_empty_cells: bool = False
) -> LanguagePairReader:
    """Read the columns `languages` (names or 1-based numbers) from `rows`, or else the two columns of text.

    `location` identifies the table in errors. `allow_trailing_empty_cells` permits them in individual rows.
    """
    rows = (row for row in rows if any(map(str.strip, row.cells)))
    sample = list(islice(rows, SNIFF_ROW_COUNT))
    if not sample:
        raise UserError(f"{location} contains no text.")
    title_row_count = _count_title_rows(sample, languages)
    sample = sample[title_row_count:]
    first_cells = sample[0].cells
    if len(first_cells) < 2:
        raise UserError(
            f"{location}, line {sample[0].line_number}, has one column, but a source and a target column are required. "
            "Remove any title above the table. A text file that is not tab-separated needs the suffix of its format, "
            "such as .csv. Pass monolingual text files to --source and --target."
        )
    layout = _resolve_layout(location, sample, languages) if languages else _infer_layout(location, sample)
    source_index, target_index, has_header = layout
    if has_header:
        direction = first_cells[source_index].strip(), first_cells[target_index].strip()
    else:
        direction = f"column {source_index + 1}", f"column {target_index + 1}"
    reference_row = _find_reference_row(sample, layout)
    column_count = len(reference_row.cells)
    text_column_count = min(column_count, len(first_cells))
    # If the last column is not selected, a stray delimiter before an empty last cell looks like a trailing one.
    allow_trailing_empty_cells &= max(source_index, target_index) == column_count - 1
    skip_counts = Counter({"rows above the header": title_row_count})

    def iter_pairs() -> Iterator[Pair]:
        for line_number, cells in chain(sample[has_header:], rows):
            if has_header and cells == first_cells:
                skip_counts["repeated header rows"] += 1
                continue
            has_valid_length = len(cells) == column_count or (allow_trailing_empty_cells and len(cells) > column_count)
            if not has_valid_length or any(map(str.strip, cells[text_column_count:])):
                expected_row = reference_row if len(cells) != column_count else sample[0]
                raise UserError(
                    f"{location}, line {line_number}, has {len(cells)} column{'s' * (len(cells) > 1)}, but line "
                    f"{expected_row.line_number} has {len(expected_row.cells)}. Quote or remove any delimiter or line "
                    "break inside a cell, and write the delimiters of empty cells."
                )
            yield cells[source_index], cells[target_index]

    return LanguagePairReader(direction, iter_pairs(), skip_counts)


def _count_title_rows(sample: list[Row], languages: Pair | None) -> int:
    """Return the index of the header row, or 0 if no header is recognized."""
    is_named = languages is not None and not any(map(str.isdecimal, languages))
    for index, (_, cells) in enumerate(sample[: MAX_TITLE_ROW_COUNT + 1]):
        if is_header_row(cells) or (is_named and all(find_matching_names(name, cells) for name in languages or ())):
            return index
        if index == 0 and len(cells) == 2 and is_header_pair(*cells):
            break
    return 0


def _infer_layout(location: str, sample: list[Row]) -> _Layout:
    first_cells = sample[0].cells
    columns = [_get_column(sample[1:] or sample, index) for index in range(len(first_cells))]
    text_indices = [index for index, column in enumerate(columns) if any(map(has_letters, column))]
    named_indices = [index for index, cell in enumerate(first_cells) if cell.strip()]
    samples = {first_cells[index]: columns[index] for index in named_indices}
    if len(samples) == len(named_indices) and (direction := infer_direction(samples)):
        source_index, target_index = map(first_cells.index, direction)
        if _has_header(sample, source_index, target_index):
            return _Layout(source_index, target_index, True)
    indices = [0, 1] if len(first_cells) == 2 else text_indices
    if len(indices) != 2:
        raise _make_column_error(location, "does not contain exactly two columns of text", first_cells)
    return _Layout(indices[0], indices[1], _has_header(sample, *indices))


def _resolve_layout(location: str, sample: list[Row], languages: Pair) -> _Layout:
    first_cells = sample[0].cells
    indices = []
    for name in languages:
        if name.isdecimal():
            matches = [index for index in range(len(first_cells)) if name == str(index + 1)]
        else:
            matches = _find_named_columns(name, sample)
        if len(matches) != 1:
            raise _make_column_error(location, f"has {'more than one' if matches else 'no'} column {name}", first_cells)
        indices += matches
    source_index, target_index = indices
    if source_index == target_index:
        raise _make_column_error(location, f"has one column for both {' and '.join(languages)}", first_cells)
    has_header = not all(map(str.isdecimal, languages)) or _has_header(sample, source_index, target_index)
    return _Layout(source_index, target_index, has_header)


def _find_named_columns(name: str, sample: list[Row]) -> list[int]:
    """Return the indices of the columns that match `name`. Text takes precedence over a numeric `id` or `No`."""
    header = dict(enumerate(sample[0].cells))
    text_header = {
        index: cell for index, cell in header.items() if any(map(has_letters, _get_column(sample[1:], index)))
    }
    for candidates in text_header, header:
        if matches := find_matching_names(name, list(candidates.values())):
            return [index for index, cell in candidates.items() if cell in matches]
    return []


def _has_header(sample: list[Row], source_index: int, target_index: int) -> bool:
    first_cells = sample[0].cells
    if is_header_pair(first_cells[source_index], first_cells[target_index]):
        return True
    # A word at the top of a column of integers identifies a header with arbitrary names.
    return len(sample) > 2 and any(
        has_letters(cell)
        and index not in (source_index, target_index)
        and all(index < len(cells) and cells[index].strip().isdecimal() for _, cells in sample[1:])
        for index, cell in enumerate(first_cells)
    )


def _find_reference_row(sample: list[Row], layout: _Layout) -> Row:
    """Return a row with the column count that all data rows must have. Any other count could shift a pair."""
    min_column_count = max(layout.source_index, layout.target_index) + 1
    rows = [row for row in sample[layout.has_header :] if len(row.cells) >= min_column_count]
    frequencies = Counter(len(row.cells) for row in rows)
    if not layout.has_header:
        return max(rows, key=lambda row: (frequencies[len(row.cells)], -len(row.cells)))
    # The data rows may uniformly omit the last columns of the header, or uniformly end with a delimiter.
    if len(frequencies) == 1 and (len(rows[0].cells) < len(sample[0].cells) or len(rows) >= _MIN_UNIFORM_ROW_COUNT):
        return rows[0]
    return sample[0]


def _get_column(rows: list[Row], index: int) -> list[str]:
    return [cells[index] for _, cells in rows if index < len(cells)]


def _make_column_error(location: str, problem: str, first_cells: list[str]) -> UserError:
    choices = [f"{number} ({cell.strip()})" for number, cell in enumerate(first_cells, 1)]
    return make_selection_error(location, problem, choices)
