"""Excel and OpenDocument workbooks, parsed by calamine."""

import io
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import Row
from gnmt_tf.formats.streams import read_bytes


def load_sheets(path: Path) -> tuple[dict[str, list[Row]], list[str]]:
    """Return the non-empty rows of each visible sheet that has any, and the names of the hidden sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = io.BytesIO(read_bytes(path))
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
