"""Excel workbooks, whose cells each have a type of their own. Both directions go cell by cell."""

import datetime
import decimal
import functools
import math
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .layout import HEAD_ROWS, Record, find_layout
from .limits import check_size
from .options import Reading
from .table import Table
from .values import EXCEL_ERRORS, Spelling, shared_decimal

_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def _check_sizes(path: Path) -> None:
    """A sheet is loaded as one rectangle, so a stray cell far from the rest can exhaust memory."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    with zipfile.ZipFile(path) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), "bytes of unpacked workbook", 2)
        for name in archive.namelist():
            with archive.open(name) as part:
                if corner := re.search(rb'dimension ref="\w+:([A-Z]+\d+)"', part.read(4096)):
                    row, column = xl_cell_to_rowcol(corner[1].decode())
                    check_size((row + 1) * (column + 1), "cells in a sheet", 100)


def _sheet(path: Path, wanted: str | None) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
        if wanted is None:
            shown = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            filled = [sheet for sheet in map(load, shown) if sheet.height]
            if len(filled) > 1:
                raise ValueError(
                    f"the sheets {[s.name for s in filled]} all hold data: choose one with --sheet."
                )
            return filled[0].to_python(skip_empty_area=False, preserve_errors=True) if filled else []
        if wanted not in book.sheet_names:
            raise ValueError(f"--sheet must be one of {book.sheet_names}, not {wanted!r}.")
        return load(wanted).to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise ValueError(f"it is damaged or not a workbook ({error}).") from error


def _error(cell: Any) -> str:
    """Return the code of an error cell, such as #DIV/0!. No other kind of cell has both attributes."""
    return cell.value if hasattr(cell, "type") and hasattr(cell, "value") else ""


def _text(cell: Any, mark: str = ".") -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return "" if cell is None else _error(cell) or str(cell)


def _column(cells: list[Any]) -> Any:
    """Return the cells as an Arrow column of one type, or None if they have several."""
    from python_calamine import CellError

    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {datetime.date, datetime.datetime}:
        cells = [datetime.datetime.fromisoformat(str(cell)) if cell else None for cell in cells]
    elif CellError in kinds or (len(kinds) > 1 and kinds != {int, float}):
        return None
    elif kinds == {float} and all(not cell or (cell.is_integer() and abs(cell) < 1e15) for cell in cells):
        return pa.chunked_array([cells]).cast(pa.int64())
    return pa.chunked_array([cells])


def read_workbook(path: Path, reading: Reading) -> Table:
    _check_sizes(path)
    grid = _sheet(path, reading.sheet)
    kept = [i for i in range(reading.skip or 0, len(grid)) if any(str(cell).strip() for cell in grid[i])]
    head = [Record(i + 1, [_text(cell) for cell in grid[i]]) for i in kept[:HEAD_ROWS]]
    start, has_header, notes = find_layout(head, reading)
    header, kept = head[start].fields, kept[start + has_header :]
    margin = next(j for j in range(len(header)) if header[j] or any(grid[i][j] != "" for i in kept))
    columns, mixed, mark = [], {}, reading.decimal
    for j in range(margin, len(header)):
        cells = [None if grid[i][j] == "" else grid[i][j] for i in kept]
        if (column := _column(cells)) is None:
            mixed[j - margin] = cells
            mark = mark or ("." if any(isinstance(cell, float) and cell % 1 for cell in cells) else None)
            column = pa.chunked_array([[_text(cell, mark or ".") for cell in cells]])
        columns.append(column)
    errors = {_error(cell) for cells in mixed.values() for cell in cells} - {""}
    spelling = Spelling(mark or shared_decimal(columns), (*reading.na, *errors))
    names = header[margin:] if has_header else None
    table = Table(path, columns, names, spelling, notes, lambda row: f"row {kept[row] + 1}")
    table.mixed = {table.names[j]: cells for j, cells in mixed.items()}
    return table


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    """Whatever Excel's numbers and dates would change is written as text."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, float) and not math.isinf(cell):
        if not math.isnan(cell):
            sheet.write_number(row, column, cell)
    elif isinstance(cell, int | decimal.Decimal) and len(str(cell).lstrip("-").replace(".", "")) <= 15:
        sheet.write_number(row, column, cell)
    elif (kind := next((kind for kind in formats if isinstance(cell, kind)), None)) and not (
        getattr(cell, "tzinfo", None) or getattr(cell, "year", 1900) < 1900
    ):
        sheet.write_datetime(row, column, cell, formats[kind])
    elif (code := _error(cell)) in EXCEL_ERRORS:
        sheet.write_formula(row, column, f"={code}", None, code)
    elif (text := _text(cell)).startswith("<r>") and text.endswith("</r>"):  # else copied into the XML as is
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    elif text and sheet.write_string(row, column, text):
        raise ValueError(f"row {row + 1} has a text longer than the 32,767 characters that Excel allows.")


def write_workbook(file: IO[bytes], header: list[str], columns: list[list[Any]]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"use_zip64": True}) as book:
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for j, (name, cells) in enumerate(zip(header, columns, strict=True)):
            sheet.set_column(
                j, j, 19 if isinstance(cells[0], datetime.date) else min(max(len(name) + 2, 11), 40)
            )
            for i, cell in enumerate([name, *cells]):
                _write_cell(sheet, i, j, cell, formats)
