"""A file's rows, each as a recipient, a template and its variables."""

from dataclasses import dataclass
from statistics import multimode

from sendledger.suppression.unsubscribe_links import VARIABLE
from sendledger_cli.campaign.options import CampaignOptions
from sendledger_cli.campaign.translations import Translations
from sendledger_cli.campaign.variable_uses import VariableUses
from sendledger_cli.campaign.variables import Value, Variable
from sendledger_cli.errors import InputError
from sendledger_cli.sheets.addresses import EMAIL_COLUMNS, PHONE_COLUMNS, check_not_national, read_address
from sendledger_cli.sheets.cells import BadCell, undamaged
from sendledger_cli.sheets.table import Fault, Table
from sendledger_contract.addresses import Address
from sendledger_contract.locales import language_tag
from sendledger_contract.responses import Template
from sendledger_contract.states import Channel

_INSTEAD_OF_TO: dict[Channel, tuple[str, ...]] = {"email": EMAIL_COLUMNS, "sms": PHONE_COLUMNS}


@dataclass(frozen=True)
class Columns:
    """How the file's columns meet one template's variables."""

    variables: list[Variable]
    for_recipient: list[str]  # Variables such as `to`, which get the recipient's address.
    missing: list[str]  # Variables with no column.
    used: list[str]  # The columns that shape the message, apart from the recipient's.


@dataclass(frozen=True)
class Row:
    line: int
    to: Address
    locale: str | None
    template: Template
    variables: dict[str, Value]  # By the template's names for them.
    cells: dict[str, str]  # Every column, by `column_name`.
    columns: Columns


class RowReader:
    def __init__(self, options: CampaignOptions, translations: Translations) -> None:
        self._options, self._translations = options, translations
        self._table = options.source.table(("to", *_INSTEAD_OF_TO[translations.channel]))
        if not self._table.rows and not self._table.faults:
            raise InputError(f"{options.source.path} has a header, and no rows.")
        self._to_column = _recipient_column(self._table, translations.channel)
        self._locale_column = self._table.column("locale")
        self._columns_by_template: dict[str, Columns] = {}

    @property
    def header(self) -> list[str]:
        return list(self._table.header.values())

    def read(self) -> tuple[list[Row], list[Fault]]:
        rows, faults = [], list(self._table.faults)
        for line, cells in self._table.rows.items():
            try:
                rows.append(self._row(line, cells))
            except BadCell as fault:
                faults.append(Fault(line, str(fault)))
        return rows, faults + self._national_numbers(rows)

    def notes(self) -> list[str]:
        """After `read`: what may show that a column is misnamed."""
        header, met = self._table.header, self._columns_by_template.values()
        used = {self._to_column, *(column for each in met for column in each.used)}
        lists = {
            "Recipients are from the column": [header[self._to_column]] if self._to_column != "to" else [],
            "Columns that the template does not use": [header[c] for c in header if met and c not in used],
            "Variables with no column": sorted({name for each in met for name in each.missing}),
        }
        return [f"{label}: {', '.join(names)}." for label, names in lists.items() if names]

    def _national_numbers(self, rows: list[Row]) -> list[Fault]:
        """Rows that --assume-plus sends abroad, though they are numbers in the file's main country too."""
        main_regions, faults = multimode(row.to.region for row in rows if row.to.region), []
        for row in rows:
            try:
                others = [region for region in main_regions if region != row.to.region]
                check_not_national(row.cells[self._to_column], row.to, others)
            except BadCell as fault:
                faults.append(Fault(row.line, str(fault)))
        return faults

    def _row(self, line: int, cells: dict[str, str]) -> Row:
        to = read_address(
            cells[self._to_column], self._translations.channel, self._options.source.assume_plus
        )
        locale = _read_locale(cells.get("locale", "")) or self._translations.default_locale
        template = self._translations.template_for(locale)
        if template.name not in self._columns_by_template:
            self._columns_by_template[template.name] = self._match_columns(template)
        columns = self._columns_by_template[template.name]
        # An empty cell is a missing variable, so the template's default holds and "Hi ," is never sent.
        values = {
            each.name: each.value(cells[each.column])
            for each in columns.variables
            if cells[each.column] or each.may_be_empty or self._options.allow_empty
        }
        values |= dict.fromkeys(columns.for_recipient, to.value)
        return Row(line, to, locale, template, values, cells, columns)

    def _match_columns(self, template: Template) -> Columns:
        uses = VariableUses(template)
        column_of = {
            name: self._to_column if name == "to" else self._table.column(name) for name in uses.names
        }
        variables = [
            Variable(name, uses, self._table, column, self._options.source.date_order)
            for name, column in column_of.items()
            if column and column != self._to_column
        ]
        has_link = template.channel == "email" and self._options.shared_fields.get("topic") is not None
        set_elsewhere = {*uses.set_for_parts, *([VARIABLE] if has_link else [])}
        if self._translations.default_locale:
            set_elsewhere.add("locale")
        return Columns(
            variables,
            for_recipient=[name for name, column in column_of.items() if column == self._to_column],
            missing=[name for name, column in column_of.items() if not column and name not in set_elsewhere],
            used=sorted(filter(None, {self._locale_column, *(each.column for each in variables)})),
        )


def _recipient_column(table: Table, channel: Channel) -> str:
    """`to`, or else the one column of the channel's kind, such as Email."""
    found = table.columns_named(["to"]) or table.columns_named(_INSTEAD_OF_TO[channel])
    if len(found) > 1:
        names = " and ".join(table.header[column] for column in found)
        raise InputError(f"The columns {names} could each be the recipient. Rename the right one to `to`.")
    return found[0]


def _read_locale(cell: str) -> str | None:
    try:
        return language_tag(undamaged(cell))
    except ValueError as error:
        raise BadCell(
            f"The locale is {cell!r}: {error}. If the column means something else, rename it."
        ) from None
