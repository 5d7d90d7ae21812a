"""Dates and times in cells."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Literal

from dateutil import parser

from sendledger_cli.sheets.cells import BadCell

DateOrder = Literal["dmy", "mdy"]

# The names that RFC 2822 allows, in hours from UTC.
_ZONES = {"UT": 0, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}


def evident_order(cells: Iterable[str]) -> DateOrder | None:
    """A 31/01/2027 in a column says how to read its 01/02/2027."""
    dates = [found for cell in cells if (found := re.match(r"(\d\d?)[-/.](\d\d?)[-/.]", cell))]
    day_first, month_first = (any(int(date[place]) > 12 for date in dates) for place in (1, 2))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def read_time(cell: str, order: DateOrder | None) -> datetime:
    """A time with no zone is UTC."""
    moment = _read(cell, order)
    if moment.year < 1970:
        raise _not_a_date(cell)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def as_iso(cell: str, order: DateOrder | None) -> str:
    """With no time or zone that the cell does not have, since either could move it to another day."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+(Z|[-+][\d:]+)?)?|\d\d(:\d\d){1,2}", cell):
        return cell
    if re.fullmatch(r"\d\d?(:\d\d){1,2}( ?[ap]m)?", cell, re.IGNORECASE):
        with suppress(ValueError):
            return parser.parse(cell).time().isoformat()
    if re.fullmatch(r"\d{6}", cell):  # 270131 may have its year first or last.
        raise _not_a_date(cell)
    moment = _read(cell, order)
    has_time = moment.tzinfo or moment.time() != time() or ":" in cell
    return (moment if has_time else moment.date()).isoformat()


def _read(cell: str, order: DateOrder | None) -> datetime:
    if epoch := re.fullmatch(r"(\d{9,10})(\d{3}|\.\d+)?", cell):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    if re.fullmatch(r"\d{5}([.,]\d+)?|\d[.,]\d+[eE]\+?\d+", cell):
        raise BadCell(f"{cell!r} is a spreadsheet's number. Format the column as dates, and save it again.")
    if order and (shown := evident_order([cell])) not in (None, order):
        raise BadCell(f"{cell!r} is in the order {shown}, and the file's dates are read as {order}.")
    day_first = [False] if re.match(r"\d{4}", cell) else [order == "dmy"] if order else [True, False]
    try:
        readings = {_parse(cell, each) for each in day_first}
    except (ValueError, OverflowError):
        raise _not_a_date(cell) from None
    if len(readings) > 1:
        raise BadCell(
            f"{cell!r} could be day first or month first. Add --date-order dmy or --date-order mdy."
        )
    return readings.pop()


def _not_a_date(cell: str) -> BadCell:
    return BadCell(f"{cell!r} is not a date. Write it as 2027-01-31 or 2027-01-31T09:00:00Z.")


def _parse(cell: str, day_first: bool) -> datetime:
    # dateutil reads GMT+2 as POSIX does, two hours behind. JavaScript adds the zone's name in brackets.
    cell = re.sub(r"(?:GMT|UTC?) ?([-+][\d:]+)( \(.*\))?", r" \1", cell, flags=re.IGNORECASE)
    # dateutil takes what is missing from its default, so two defaults show whether anything is.
    first, second = (
        parser.parse(cell, dayfirst=day_first, default=default, tzinfos=_offset)
        for default in map(datetime.fromisoformat, ("2000-01-01", "2004-03-03"))
    )
    if first != second:
        raise ValueError
    return first


def _offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONES:
        raise ValueError
    return _ZONES[name] * 3600
