"""Suppression lists as files: ours, and those that providers export as CSV or JSON."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sendledger.api.responses import Suppression
from sendledger_cli.errors import InputError
from sendledger_cli.sheets.addresses import (
    EMAIL_COLUMNS,
    PHONE_COLUMNS,
    as_cell,
    looks_like_address,
    read_address,
)
from sendledger_cli.sheets.cells import BadCell, is_null
from sendledger_cli.sheets.csv_text import write_csv
from sendledger_cli.sheets.dates import evident_order, read_time
from sendledger_cli.sheets.source import Source
from sendledger_cli.sheets.table import Fault, Table, column_name

_ADDRESS = ("address", *EMAIL_COLUMNS, "recipient", "recipient email", "to", "phone", "phone number")
_MAY_HOLD_OTHER_THINGS = ("address", "recipient", "to")  # A street, or a person's name.
# Best first: Postmark has both a reason and an origin, and Resend calls its reason the origin.
_REASON = (
    *("suppression reason", "reason", "bounce reason", "unsubscribe reason"),
    *("type", "bounce type", "origin", "error", "event", "status"),
)
_DATE = (
    *("created at", "created", "created on", "date created", "date added", "added", "added at", "added on"),
    *("last update time", "suppressed at", "bounced at", "bounce date", "unsubscribed at"),
    *("unsubscribe date", "date", "timestamp", "updated at"),
)
_REASONS = {
    **dict.fromkeys(("bounce", "bounced", "hardbounce", "hardbounced"), "hard_bounce"),
    **dict.fromkeys(("complaint", "complained", "spam", "spamcomplaint", "spamreport"), "complaint"),
    **dict.fromkeys(("unsubscribe", "unsubscribed", "optout", "optedout"), "opt_out"),
    "manualsuppression": "manual",
}
# Any other words count 2.
_STRENGTH = {None: 0, "manual": 1, "provider_list": 3, "hard_bounce": 4, "opt_out": 5, "complaint": 6}
_LONGEST_REASON = 200


@dataclass(frozen=True)
class Entry:
    address: str
    reason: str | None
    created_at: datetime | None


@dataclass
class SuppressionFile:
    unit: str  # What a fault's number counts.
    faults: list[Fault]
    notes: list[str]
    entries: dict[str, Entry] = field(default_factory=dict)
    repeats: int = 0

    def add(self, entry: Entry) -> None:
        if earlier := self.entries.get(entry.address):
            self.repeats += 1
            since = min(filter(None, (earlier.created_at, entry.created_at)), default=None)
            entry = Entry(entry.address, max(earlier.reason, entry.reason, key=strength), since)
        self.entries[entry.address] = entry


def strength(reason: str | None) -> int:
    return _STRENGTH.get(reason, 2)


def export_csv(suppressions: Iterable[Suppression]) -> str:
    rows = [
        (as_cell(each.address), each.channel, each.reason, each.created_at.isoformat())
        for each in suppressions
    ]
    return write_csv([("address", "channel", "reason", "created_at"), *rows])


def read_suppressions(source: Source, default_reason: str) -> SuppressionFile:
    is_json = not source.is_workbook and re.match(r'\s*(\{|\[\s*[]{"])', source.text) is not None
    table, has_more = _read_json(source.text) if is_json else (source.table(_ADDRESS + PHONE_COLUMNS), False)
    for cells in table.rows.values():  # A database's export has NULL where there is no phone, or no date.
        cells |= {column: "" for column, cell in cells.items() if is_null(cell)}
    reason_column, date_column = table.column(*_REASON) or "", table.column(*_DATE) or ""
    address_columns = _address_columns(table)
    used = {"addresses": address_columns, "reasons": [reason_column], "dates": [date_column]}
    sources = "; ".join(
        f"{what} from {', '.join(table.header[name] for name in names if name) or 'no column'}"
        for what, names in used.items()
    )
    found = SuppressionFile("entry" if is_json else "line", list(table.faults), [f"Reading {sources}."])
    date_order = source.date_order or evident_order(table.cells_of(date_column))
    still_active = 0
    for line, cells in table.rows.items():
        words = " ".join(cells.get(reason_column, "").split())
        # Postmark's list of bounces also holds full mailboxes and out-of-office replies.
        if cells.get("inactive", "").lower() == "false" and column_name(words) not in _REASONS:
            still_active += 1
            continue
        words = words or " ".join(default_reason.split())
        reason = _REASONS.get(column_name(words), words[:_LONGEST_REASON]) or None
        addresses, bad_cells, created_at = set(), [], None
        # A row with both an email address and a number suppresses both.
        for cell in [cell for column in address_columns if (cell := cells.get(column))] or [""]:
            try:
                addresses.add(read_address(cell, None, source.assume_plus).value)
            except BadCell as fault:
                bad_cells.append(str(fault))
        try:
            created_at = read_time(cells[date_column], date_order) if cells.get(date_column) else None
        except BadCell as fault:
            bad_cells.append(str(fault))
        if bad_cells:
            rest = ["--skip-bad-rows imports the rest of this row."] if addresses else []
            found.faults.append(Fault(line, " ".join(bad_cells + rest)))
        for address in sorted(addresses):
            found.add(Entry(address, reason, created_at))
    found.faults.sort()
    if still_active:
        found.notes.append(f"Left out {still_active} with Inactive false, such as soft bounces.")
    if has_more:
        found.notes.append("This file looks like one page of a longer list. Import the other pages too.")
    return found


def _address_columns(table: Table) -> list[str]:
    # A list of email addresses may have a Mobile column that is only a contact detail.
    named = table.columns_named(_ADDRESS) or table.columns_named(PHONE_COLUMNS)
    return [
        column
        for column in named
        if column not in _MAY_HOLD_OTHER_THINGS or any(map(looks_like_address, table.cells_of(column)))
    ] or named


def _read_json(text: str) -> tuple[Table, bool]:
    """A list of entries, bare or inside the object that an API answered with."""
    try:
        document = json.loads(text, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(f"The file is not valid JSON: {error}.") from None
    wrapper = document if isinstance(document, dict) else {"": document}
    lists = [value for value in wrapper.values() if isinstance(value, list)]
    if len(lists) != 1:
        raise InputError(f"The JSON must hold one list of entries, and it holds {len(lists)}.")
    entries = [entry if isinstance(entry, dict) else {"address": entry} for entry in lists[0]]
    rows = {
        number: {
            column_name(name): "" if value is None else str(value).strip() for name, value in entry.items()
        }
        for number, entry in enumerate(entries, 1)
    }
    header = {column_name(name): name for entry in entries for name in entry}
    match wrapper:
        case {"TotalCount": int(total)}:
            has_more = total > len(rows)
        case {"paging": {"next": link}}:  # Mailgun gives one on its last page too.
            has_more = bool(link and rows)
        case _:
            has_more = bool(wrapper.get("NextToken") or wrapper.get("has_more"))
    return Table(list(header.values()), rows), has_more
