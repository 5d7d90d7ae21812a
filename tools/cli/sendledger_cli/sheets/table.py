"""A header and rows of text, whichever kind of file they came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sendledger_cli.errors import InputError
from sendledger_cli.sheets.addresses import looks_like_address


@dataclass(frozen=True, order=True)
class Fault:
    line: int
    detail: str


@dataclass
class Table:
    typed_header: list[str]
    rows: dict[int, dict[str, str]] = field(default_factory=dict)  # By line, then by `column_name`.
    faults: list[Fault] = field(default_factory=list)
    delimiter: str | None = None  # Of a CSV file.

    def __post_init__(self) -> None:
        self.columns = [column_name(typed) for typed in self.typed_header]
        self.header = {column_name(typed): typed.strip() for typed in self.typed_header if column_name(typed)}
        # Up to the last column that has a name.
        self.width = max((place for place, name in enumerate(self.columns, 1) if name), default=0)

    def column(self, *names: str) -> str | None:
        """The first of these that the header has."""
        found = next((name for name in map(column_name, names) if name in self.header), None)
        if found and self.columns.count(found) > 1:
            raise InputError(f"The header has two columns named {found!r}. Rename or remove one.")
        return found

    def columns_named(self, names: Iterable[str]) -> list[str]:
        return [column for name in names if (column := self.column(name))]

    def cells_of(self, column: str) -> list[str]:
        return [cell for row in self.rows.values() if (cell := row.get(column))]

    def add_row(self, line: int, cells: list[str]) -> None:
        """Leaves out an empty row, and the header again, as where two files were joined."""
        if any(cells) and [column_name(cell) for cell in cells[: self.width]] != self.columns[: self.width]:
            # Spreadsheets leave out the empty cells at the end of a row.
            self.rows[line] = dict(zip(self.columns, cells + [""] * len(self.columns), strict=False))

    def has_address(self, cells: list[str], address_columns: Sequence[str]) -> bool:
        """Whether these cells would be a row with an address in its place."""
        wanted = set(map(column_name, address_columns))
        return any(
            column in wanted and looks_like_address(cell)
            for column, cell in zip(self.columns, cells, strict=False)
        )

    def check_title(self, rows_above: Iterable[list[str]], address_columns: Sequence[str]) -> None:
        """What is above the header is ignored as a title, unless sorting has put a person's row there."""
        detail = "This row is above the header. Move the header up."
        for line, cells in enumerate(rows_above, 1):
            if self.has_address(cells, address_columns):
                self.faults.append(Fault(line, detail))


def column_name(typed: str) -> str:
    """`First Name`, `first_name` and `FirstName` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", typed).casefold())


def find_header(
    rows: Iterable[Sequence[list[str]]], address_columns: Sequence[str]
) -> tuple[int, int] | None:
    """Each row is given in every way that it could be split. Gives the places of the row and of the way."""
    wanted = set(map(column_name, address_columns))
    names_in: dict[tuple[int, int], int] = {}
    for index, splits in enumerate(rows):
        if names_in and any(looks_like_address(cell) for cells in splits for cell in cells):
            break
        for way, cells in enumerate(splits):
            if wanted & set(map(column_name, cells)):
                names_in[index, way] = sum(map(bool, cells))
    # A title may hold the same word, but it has fewer cells.
    return max(names_in, key=names_in.__getitem__, default=None)


def no_header(address_columns: Sequence[str], advice: str = "") -> InputError:
    names = " or ".join(map(repr, address_columns[:3]))
    return InputError(
        f"The file has no header with a column named {names}. Name the column of addresses so.{advice}"
    )
