"""From a cell, which is always text, to the value that the template needs."""

import re
import unicodedata
from decimal import Decimal

from sendledger_cli.campaign.template_uses import Use
from sendledger_cli.sheets.cells import BadCell, undamaged
from sendledger_cli.sheets.dates import DateOrder, as_iso, evident_order
from sendledger_cli.sheets.numbers import FormattedNumber, evident_decimal_marks, read_number
from sendledger_cli.sheets.table import Table

Value = str | bool | int | Decimal

_FALSE = re.compile(r"false|no|0+([.,]0+)?", re.IGNORECASE)


class Variable:
    """One of the template's variables, and the column that fills it."""

    def __init__(self, name: str, uses: set[Use], table: Table, column: str, date_order: DateOrder | None):
        self.name, self.column, self._uses = name, column, uses
        cells = table.cells_of(column)
        self._date_order = date_order or evident_order(cells)
        self._decimal_marks = evident_decimal_marks(cells) if uses & {"calculated", "converted"} else set()
        # Spreadsheets part cells with semicolons where the comma is the decimal mark.
        self._point_is_usual = table.delimiter != ";"
        self._all_end_in_point_zero = all(re.fullmatch(r"\d+\.0", cell) for cell in cells)

    def value(self, cell: str) -> Value:
        """Text wherever text will do, so that 01234 keeps its zero. But as text, 3 * 2 would be 33."""
        name, uses = self.name, self._uses
        text = unicodedata.normalize("NFC", undamaged(cell))  # macOS writes é as two characters.
        if not text:
            return ""
        value: Value
        if uses & {"calculated", "converted"}:
            value, kind = self._number(cell), "a number"
            mend = f"Where it prints it, write `{name} | number`, or give the text a column of its own."
            if "calculated" not in uses and _is_plain_number(text, value) and (value or "tested" not in uses):
                return text  # The template converts it, so it can still print as it is spelled.
        elif "dated" in uses:
            value, kind = as_iso(text, self._date_order), "a date"
            mend = f"Where it prints it, write `{name} | date`."
        elif "tested" in uses and _FALSE.fullmatch(text):
            value, kind = 0 if text == "0" else False, "false"
            mend = f'Empty the cell to mean false, or test `{name} != ""` to mean text.'
        else:
            self._check_not_a_float(cell)
            return text
        if value != text and ("compared" in uses or ("printed" in uses and str(value) != text)):
            raise BadCell(f"{name} is {text!r}, which the template uses both as text and as {kind}. {mend}")
        return value

    def _number(self, cell: str) -> int | Decimal:
        try:
            number = read_number(cell, self._decimal_marks, self._point_is_usual)
        except BadCell as fault:
            raise BadCell(f"The template uses {self.name} as a number. {fault}") from None
        return int(number) if number.as_tuple().exponent == 0 else number

    def _check_not_a_float(self, cell: str) -> None:
        """Order 10042.0 is what pandas writes for order 10042. A short 2.0 may well be meant."""
        is_long = len(cell) >= len("1000.0")
        if self._all_end_in_point_zero and is_long and not isinstance(cell, FormattedNumber):
            raise BadCell(
                f"{self.name} is {cell!r}, as programs write {cell[:-2]} when they take it for a float. "
                f"Save the column as text, or write `{self.name} | int` or `{self.name} | float`."
            )


def _is_plain_number(text: str, number: int | Decimal) -> bool:
    return re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", text) is not None and Decimal(text) == number
