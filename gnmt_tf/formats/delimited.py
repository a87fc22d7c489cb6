"""TSV and CSV files: delimiter detection and quoting."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import MAX_TITLE_ROW_COUNT, SNIFF_ROW_COUNT, Row
from gnmt_tf.formats.streams import read_raw_lines
from gnmt_tf.limits import MAX_LINE_CHARACTERS

HeaderPredicate = Callable[[Sequence[str]], bool]
_DELIMITERS = ",;\t|"
_MIN_SPLIT_FRACTION = 0.75  # of the rows that the most frequent delimiter splits
_MIN_QUOTED_ROW_COUNT = 3
_DELIMITER_HINT_PATTERN = re.compile(r'sep=([^"\r])\r?')  # Excel's first line
_CELL_CONTENT = r'(?:[^"\t]++|"")*+'
_ESCAPED_CELL_PATTERN = re.compile(r'"[^"]*+(?:""[^"]*+)++"')
_UNCLOSED_CELL_PATTERN = re.compile(rf'(?:^|\t)"{_CELL_CONTENT}$')
_CELL_CONTINUATION_PATTERN = re.compile(rf'{_CELL_CONTENT}(?:(?P<closing_quote>")(?=\t|$)|$)')
_QUOTED_ROW_PATTERN = re.compile(rf'"{_CELL_CONTENT}"(?:\t"{_CELL_CONTENT}")+\r?')


def read_rows(
    path: Path, encoding: str | None, is_header_row: HeaderPredicate, *, is_csv: bool
) -> tuple[str, Iterator[Row]]:
    """Return the delimiter and the rows. In TSV, quotes are literal text unless they are evidently CSV quoting."""
    lines = read_raw_lines(path, encoding)
    sample = list(islice(lines, SNIFF_ROW_COUNT))
    if is_csv and sample and (hint := _DELIMITER_HINT_PATTERN.fullmatch(sample[0])):
        delimiter, sample[0] = hint[1], ""
    else:
        delimiter = _detect_delimiter(path, sample, is_header_row) if is_csv else "\t"
    if is_csv or _is_fully_quoted(sample, is_header_row):
        return delimiter, _parse_csv_rows(path, chain(sample, lines), delimiter)
    return delimiter, _parse_tsv_rows(chain(sample, lines), max((line.count("\t") for line in sample), default=0))


def _detect_delimiter(path: Path, lines: list[str], is_header_row: HeaderPredicate) -> str:
    split_counts = {}
    for delimiter in _DELIMITERS:
        rows: list[list[str]] = []
        with suppress(UserError):  # a syntax error ends the sample for this delimiter
            rows.extend(cells for _, cells in _parse_csv_rows(path, lines, delimiter) if len(cells) > 1)
        if any(map(is_header_row, rows[:1])):
            return delimiter
        split_counts[delimiter] = len(rows)
    max_split_count = max(split_counts.values())
    if not max_split_count:
        return ","
    min_count = _MIN_SPLIT_FRACTION * max_split_count
    candidates = [delimiter for delimiter, count in split_counts.items() if count >= min_count]
    if len(candidates) == 1 or "\t" in candidates:
        return "\t" if "\t" in candidates else candidates[0]
    # As punctuation, a comma or a semicolon is followed by a space.
    unspaced_candidates = [
        delimiter
        for delimiter in candidates
        if sum(line.count(delimiter) > line.count(f"{delimiter} ") for line in lines) >= min_count
    ]
    if len(unspaced_candidates) == 1:
        return unspaced_candidates[0]
    raise UserError(
        f"The delimiter of {path} is ambiguous: {' and '.join(map(repr, candidates))} each split its rows. "
        f"Insert a first line that declares it, such as sep={candidates[-1]}"
    )


def _parse_csv_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    terminated_lines = (line.rstrip("\r").replace("\r", " ") + "\n" for line in lines)  # csv ends a row at a lone CR
    reader = csv.reader(terminated_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line_number}, is not valid CSV: {error}. A quoted cell must end with a quote, "
            "and the quotes inside it must be doubled."
        ) from None


def _is_fully_quoted(lines: list[str], is_header_row: HeaderPredicate) -> bool:
    """Return whether the header of a TSV sample is quoted, or else every cell."""
    for line in lines[: MAX_TITLE_ROW_COUNT + 1]:
        if is_header_row(re.findall(r'(?:^|\t)"([^"\t]*)"(?=\t|\r?$)', line)):
            return True
    lines = [line for line in lines if line.strip()]
    return len(lines) >= _MIN_QUOTED_ROW_COUNT and all(map(_QUOTED_ROW_PATTERN.fullmatch, lines))


def _parse_tsv_rows(lines: Iterable[str], max_tab_count: int) -> Iterator[Row]:
    """Split `lines` at tabs, and join the lines of a quoted cell unless they are valid rows by themselves."""
    pending: list[tuple[int, str]] = []  # the lines of a row whose last cell has an unclosed quote
    pending_length = 0
    for line_number, line in enumerate(lines, 1):
        line = line.rstrip("\r")
        if pending:
            match = _CELL_CONTINUATION_PATTERN.match(line)
            if match and pending_length <= MAX_LINE_CHARACTERS:
                pending.append((line_number, line))
                pending_length += len(line) + 1
                if match["closing_quote"] and not _UNCLOSED_CELL_PATTERN.search(line, match.end()):
                    yield from _join_quoted_lines(pending, max_tab_count)
                    pending = []
                continue
            yield from (_split_tsv_row(*numbered_line) for numbered_line in pending)
            pending = []
        if '"' not in line:
            yield Row(line_number, line.split("\t"))
        elif _UNCLOSED_CELL_PATTERN.search(line):
            pending, pending_length = [(line_number, line)], len(line)
        else:
            yield _split_tsv_row(line_number, line)
    yield from (_split_tsv_row(*numbered_line) for numbered_line in pending)


def _join_quoted_lines(numbered_lines: list[tuple[int, str]], max_tab_count: int) -> list[Row]:
    line_numbers, lines = zip(*numbered_lines, strict=True)
    text = "\n".join(lines)
    if text.count("\t") > max_tab_count and all("\t" in line for line in lines if line.strip()):
        return [_split_tsv_row(*numbered_line) for numbered_line in numbered_lines]
    return [_split_tsv_row(line_numbers[0], text)]


def _split_tsv_row(line_number: int, text: str) -> Row:
    return Row(line_number, [_unquote_cell(cell) for cell in text.split("\t")])


def _unquote_cell(cell: str) -> str:
    """Remove the quoting that a spreadsheet adds to a cell with a quote or a line break."""
    is_quoted = _ESCAPED_CELL_PATTERN.fullmatch(cell) or ("\n" in cell and cell[0] == cell[-1] == '"')
    return cell[1:-1].replace('""', '"') if is_quoted else cell
