"""The list of addresses that nothing is sent to."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sendledger.api.responses import Suppression
from sendledger_cli.commands import options
from sendledger_cli.commands.faults import list_faults, refuse
from sendledger_cli.errors import CommandError, ExitCode
from sendledger_cli.output import counted
from sendledger_cli.parallel import for_each
from sendledger_cli.session import Session, command, group
from sendledger_cli.sheets.source import Source
from sendledger_cli.sheets.suppressions import Entry, export_csv, read_suppressions

app = group("Read and change the list of addresses that nothing is sent to.")

Address = Annotated[str, typer.Argument(help="An address or a number.")]


def _show(session: Session, found: list[Suppression]) -> None:
    session.out.table(
        ("Address", "Reason", "Since", "Message"),
        ((each.address, each.reason, each.created_at, each.message_id) for each in found),
        empty="No suppressions.",
    )


@app.command("list")
@command
def list_suppressions(session: Session, limit: options.Limit = 100) -> None:
    """List suppressions. `export` gives them all."""
    found = options.up_to(limit, session.client.suppressions(limit=limit + 1), session.out)
    session.out.data({"items": found})
    _show(session, found)


@app.command()
@command
def check(session: Session, address: Address) -> None:
    """Show one entry. The exit code is 6 if there is none."""
    found = session.client.suppression(address)
    if found is None:
        raise CommandError(f"{address} is not suppressed.", ExitCode.NOT_SUPPRESSED)
    session.out.data(found)
    _show(session, [found])


@app.command()
@command
def add(
    session: Session, address: Address, reason: Annotated[str | None, typer.Option(help="Why.")] = None
) -> None:
    """Suppress an address."""
    added = session.client.suppress(address, reason=reason)
    session.out.data(added)
    _show(session, [added])


@app.command()
@command
def remove(session: Session, address: Address) -> None:
    """Allow messages to an address again."""
    listed = session.client.suppression(address) is not None
    session.client.unsuppress(address)
    session.out.data({"removed": address if listed else None})
    session.out.line(f"{address} is not suppressed now." if listed else f"{address} was not on the list.")


@app.command()
@command
def export(
    session: Session,
    file: Annotated[Path | None, typer.Argument(help="Where to write. Else standard output.")] = None,
) -> None:
    """Write the whole list as CSV, which `import` reads back."""
    found = list(session.bulk_client.suppressions())
    if file and str(file) != "-":
        try:
            # Without the byte order mark, Excel reads UTF-8 as a legacy code page.
            file.write_bytes(export_csv(found).encode("utf-8-sig"))
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        session.out.data({"exported": len(found)})
        session.out.line(f"Wrote {counted(len(found), 'suppression')} to {file}.")
    elif session.out.as_json:
        session.out.data({"items": found})
    elif sys.stdout.isatty():
        for line in export_csv(found).removesuffix("\r\n").split("\r\n"):
            session.out.line(line)
    else:
        sys.stdout.buffer.write(export_csv(found).encode())


@app.command("import")
@command
def import_file(
    session: Session,
    file: Annotated[Path, typer.Argument(help="CSV, .xlsx or JSON, or - for standard input.")],
    reason: Annotated[str | None, typer.Option(help="The reason for rows that give none.")] = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    date_order: options.DateOrder = None,
    assume_plus: options.AssumePlus = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Import all that can be read.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the rows, and store none.")
    ] = False,
) -> ExitCode:
    """Add our export, or SendGrid's, Postmark's, SES's, Resend's or Mailgun's, with reasons and dates."""
    out = session.out
    found = read_suppressions(Source(file, encoding, sheet, date_order, assume_plus), reason or "")
    for note in found.notes:
        out.note(note, "yellow")
    if found.faults and not skip_bad_rows:
        return refuse(
            out, found.faults, "Nothing was imported. Mend them, or add --skip-bad-rows.", found.unit
        )
    list_faults(out, found.faults, found.unit)
    entries = list(found.entries.values())
    if dry_run:
        out.data({"would_import": len(entries), "items": entries, "bad_rows": found.faults})
        out.table(("Address", "Reason", "Since"), ((e.address, e.reason, e.created_at) for e in entries))
        out.line(f"Would import {counted(len(entries), 'suppression')}.")
        return ExitCode.OK

    client = session.bulk_client

    def store(entry: Entry) -> Suppression:
        return client.suppress(entry.address, reason=entry.reason, created_at=entry.created_at)

    for_each(out, "Importing", store, entries)
    out.data({"imported": len(entries), "repeats": found.repeats, "bad_rows": found.faults})
    out.line(
        f"Imported {counted(len(entries), 'suppression')}; "
        f"left out {counted(found.repeats, 'repeat')} and what could not be read "
        f"in {counted(len(found.faults), 'bad row')}."
    )
    return ExitCode.OK
