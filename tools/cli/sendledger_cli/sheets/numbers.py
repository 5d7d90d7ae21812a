"""Numbers in cells, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Self

from sendledger_cli.sheets.cells import BadCell, undamaged

# By decimal mark. Thousands are in threes, or in India in twos and a three.
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=.*\d)(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+|[1-9]\d?({other}\d\d)+{other}\d{{3}})"
        rf"({re.escape(mark)}\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}


class FormattedNumber(str):
    """A workbook's cell, such as $1,234.50, whose number is known and need not be read from the text."""

    number: Decimal

    def __new__(cls, text: str, number: Decimal) -> Self:
        cell = super().__new__(cls, text)
        cell.number = number
        return cell


def evident_decimal_marks(cells: Iterable[str]) -> set[str]:
    """A 19,90 in a column says how to read its 1.200."""
    return {mark for cell in cells if len(readings := _readings(cell)) == 1 for mark in readings}


def read_number(cell: str, evident_marks: set[str], point_is_usual: bool) -> Decimal:
    """With no evidence, 1.200 has a decimal point if `point_is_usual`. 1,200 always needs evidence."""
    if isinstance(cell, FormattedNumber):
        return cell.number
    if re.fullmatch(r"-?\d([.,]\d+)?[eE][-+]\d\d?", cell):
        number = Decimal(cell.replace(",", "."))
        if int(number.as_tuple().exponent) <= -2:  # 1.990E+01 shows its cents. 1.23E+03 has been rounded.
            return number
    readings = _readings(undamaged(cell))
    if not readings:
        raise BadCell(f"{cell!r} is not a number such as 1234.5. Leave out any unit or currency sign.")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    marks = evident_marks or ({"."} if point_is_usual and "." in cell else set())
    if len(marks) != 1:
        small, large = sorted(readings.values(), key=abs)
        raise BadCell(f"{cell!r} could be a whole number or have decimals. Write {large} or {small}0.")
    return readings[min(marks)]


def _readings(cell: str) -> dict[str, Decimal]:
    """The number, for each decimal mark with which the cell is one."""
    if any(character.isnumeric() and not character.isdecimal() for character in cell):
        return {}  # NFKC would make 102 of 10².
    text = re.sub("^[\u2212\u2013]", "-", unicodedata.normalize("NFKC", cell))
    return {
        mark: Decimal(re.sub(rf"[^-\d{mark}]", "", text).replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
