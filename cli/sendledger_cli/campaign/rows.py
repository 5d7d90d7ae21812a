"""A file's rows, each as a recipient and the template's variables."""

from dataclasses import dataclass, field

from sendledger.domain.addresses import Address
from sendledger.domain.states import Channel
from sendledger_cli.campaign.options import CampaignOptions
from sendledger_cli.campaign.template_uses import TemplateUses
from sendledger_cli.campaign.variables import Value, Variable
from sendledger_cli.errors import InputError
from sendledger_cli.sheets.addresses import EMAIL_COLUMNS, PHONE_COLUMNS, read_address
from sendledger_cli.sheets.cells import BadCell
from sendledger_cli.sheets.table import Fault, Table

_INSTEAD_OF_TO: dict[Channel, tuple[str, ...]] = {"email": EMAIL_COLUMNS, "sms": PHONE_COLUMNS}


@dataclass(frozen=True)
class Row:
    line: int
    to: Address
    variables: dict[str, Value]  # By the template's names for them.
    empty_variables: list[str]  # Left out of `variables`, because their cell is empty.
    cells: dict[str, str]  # Every column, by `column_name`.
    used_columns: list[str]  # Those that shape the message, apart from the recipient's.


@dataclass
class Rows:
    header: list[str]
    variables_with_no_column: list[str]
    notes: list[str]
    faults: list[Fault]
    good: list[Row] = field(default_factory=list)


def read_rows(options: CampaignOptions, channel: Channel, uses: TemplateUses) -> Rows:
    source = options.source
    table = source.table(("to", *_INSTEAD_OF_TO[channel]))
    if not table.rows and not table.faults:
        raise InputError(f"{source.path} has a header, and no rows.")
    to_column = _recipient_column(table, channel)
    columns = {name: to_column if name == "to" else table.column(name) for name in uses.names}
    names_for_recipient = [name for name, column in columns.items() if column == to_column]
    variables = [
        Variable(name, uses.of(name), table, column, source.date_order)
        for name, column in columns.items()
        if column and column != to_column
    ]
    used_columns = sorted({each.column for each in variables})
    no_column = [name for name, column in columns.items() if not column]
    notes = _notes(table, to_column, used_columns, no_column)
    rows = Rows(list(table.header.values()), no_column, notes, list(table.faults))
    for line, cells in table.rows.items():
        try:
            to = read_address(cells[to_column], channel, source.assume_plus)
            # An empty cell is a missing variable, so the template's default holds and "Hi ," is never sent.
            values = {
                each.name: each.value(cells[each.column])
                for each in variables
                if cells[each.column] or options.allow_empty or each.name in uses.may_be_empty
            }
        except BadCell as fault:
            rows.faults.append(Fault(line, str(fault)))
            continue
        empty = [each.name for each in variables if each.name not in values]
        values |= dict.fromkeys(names_for_recipient, to.value)
        rows.good.append(Row(line, to, values, empty, cells, used_columns))
    return rows


def _recipient_column(table: Table, channel: Channel) -> str:
    """`to`, or else the one column of the channel's kind, such as Email."""
    if column := table.column("to"):
        return column
    found = table.columns_named(_INSTEAD_OF_TO[channel])
    if len(found) > 1:
        names = " and ".join(table.header[column] for column in found)
        raise InputError(f"The columns {names} could each be the recipient. Rename the right one to `to`.")
    return found[0]


def _notes(table: Table, to_column: str, used_columns: list[str], no_column: list[str]) -> list[str]:
    unused = [typed for column, typed in table.header.items() if column not in (to_column, *used_columns)]
    lists = {
        "Recipients are from the column": [] if to_column == "to" else [table.header[to_column]],
        "Columns that the template does not use": unused,
        "Variables with no column": no_column,
    }
    return [f"{label}: {', '.join(names)}." for label, names in lists.items() if names]
