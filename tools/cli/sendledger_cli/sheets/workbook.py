"""An .xlsx workbook, read as the person who has it open sees it."""

import io
import warnings
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import openpyxl
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.worksheet import Worksheet

from sendledger_cli.errors import InputError
from sendledger_cli.sheets.cells import NOT_CALCULATED
from sendledger_cli.sheets.number_formats import as_shown
from sendledger_cli.sheets.table import Fault, Table, find_header, no_header


def read_workbook(content: bytes, sheet_name: str | None, address_columns: Sequence[str]) -> Table:
    # openpyxl gives either formulas or their last results. Both are needed to tell that a result is missing.
    results, formulas = _sheets(content, data_only=True), _sheets(content, data_only=False)
    if sheet_name is None:
        names = [name for name, sheet in results.items() if sheet.sheet_state == "visible"]
    elif not (names := [name for name in results if name.casefold() == sheet_name.casefold()]):
        raise InputError(f"The workbook has no sheet named {sheet_name!r}. It has: {', '.join(results)}.")
    tables = {
        name: table for name in names if (table := _table(results[name], formulas[name], address_columns))
    }
    if not tables:
        raise no_header(address_columns)
    filled = {name: table for name, table in tables.items() if table.rows or table.faults}
    if len(filled) > 1:
        raise InputError(f"Several sheets have addresses: {', '.join(filled)}. Choose one with --sheet NAME.")
    return next(iter((filled or tables).values()))


def _sheets(content: bytes, data_only: bool) -> dict[str, Worksheet]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and features that it drops.
            workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=data_only)
    except Exception:  # A damaged or foreign archive fails with whatever its zip or XML reader raised.
        raise InputError(
            "The file is not an .xlsx workbook, or is damaged. Save it as .xlsx or CSV."
        ) from None
    return {sheet.title: sheet for sheet in workbook.worksheets}


def _table(sheet: Worksheet, formulas: Worksheet, address_columns: Sequence[str]) -> Table | None:
    rows = _rows(sheet, formulas)
    found = find_header(([cells] for cells in rows), address_columns)
    if found is None:
        return None
    start = found[0]
    table = Table(rows[start])
    table.check_title(rows[:start], address_columns)
    for line, cells in enumerate(rows[start + 1 :], start + 2):
        if not any(cells := cells[: table.width]):
            continue
        # Whoever filtered the sheet may mean only the rows that show, or may have forgotten the filter.
        if sheet.row_dimensions[line].hidden:
            table.faults.append(Fault(line, "This row is hidden or filtered out. Show it, or delete it."))
        else:
            table.add_row(line, cells)
    return table


def _rows(sheet: Worksheet, formulas: Worksheet) -> list[list[str]]:
    # `iter_rows` would make every cell up to the last formatted one, which can be a million rows down.
    stored: dict[tuple[int, int], Any] = vars(sheet)["_cells"]
    texts = {place: text for place, cell in stored.items() if (text := _text(cell, formulas))}
    for merged in sheet.merged_cells.ranges:  # A cell merged down several rows belongs to each of them.
        if shared := texts.get((merged.min_row, merged.min_col)):
            texts |= dict.fromkeys(merged.left, shared)
    rows: list[list[str]] = [[] for _ in range(max((row for row, _ in texts), default=0))]
    for (row, column), text in sorted(texts.items()):
        rows[row - 1] += [""] * (column - 1 - len(rows[row - 1])) + [text]
    return rows


def _text(cell: Any, formulas: Worksheet) -> str:
    match value := cell.value:
        case None:
            has_no_result = cell.data_type == "n" and formulas.cell(cell.row, cell.column).data_type == "f"
            return NOT_CALCULATED if has_no_result else ""
        case bool():
            return str(value).upper()
        case int() | float():
            return as_shown(value, cell.number_format)
        case datetime():
            # How Excel shows a date depends on the computer, so the file cannot say.
            shown = is_datetime(cell.number_format.lower())
            day, clock = value.date().isoformat(), _clock(value.time())
            return day if shown == "date" else clock if shown == "time" else f"{day} {clock}"
        case date():
            return value.isoformat()
        case time():
            return _clock(value)
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
        case _:
            return unescape(str(value)).replace("\r\n", "\n").replace("\r", "\n").strip()


def _clock(value: time) -> str:
    return value.isoformat("seconds" if value.second else "minutes")
