"""The history of operators' actions."""

from typing import Annotated

import typer

from sendledger_cli.commands import options
from sendledger_cli.session import Session
from sendledger_contract.operating import AuditAction
from sendledger_contract.responses import AuditEntry
from sendledger_explain.pasted import only_address


def audit(
    session: Session,
    address: Annotated[
        str | None, typer.Option("--address", "--to", help="An address or a number, erased or not.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="HASH", help="A hash that this list shows.")] = None,
    message: Annotated[str | None, typer.Option(metavar="ID", help="A message's id.")] = None,
    action: Annotated[
        AuditAction | None, typer.Option(metavar="ACTION", help="Such as lift, erase or read_content.")
    ] = None,
    actor: Annotated[str | None, typer.Option(metavar="NAME", help="Part of an ARN or a key's name.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=f"From: {options.TIME_HELP}")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=f"Before. {options.UNTIL_HELP}")] = None,
    limit: options.Limit = 20,
) -> None:
    """List what operators did in the last 400 days, newest first."""
    start, end = options.period(since, until)
    entries = session.client.audit(
        address=address and only_address(address),
        person=person,
        message_id=message and message.strip(),
        action=action,
        actor=actor,
        since=start,
        until=end,
        limit=limit + 1,
    )
    found = options.up_to(limit, entries, session.out)
    session.out.data({"items": found})
    session.out.table(
        ("Time", "Who", "Action", "Outcome", "About", "Detail"),
        ((one.at, one.actor, one.action, one.outcome, _about(one), _detail(one)) for one in found),
        empty="No actions.",
    )


def _about(entry: AuditEntry) -> str:
    if entry.message_id:
        return entry.message_id
    return f"{len(entry.people)} people" if entry.action == "import" else " ".join(entry.people)


def _detail(entry: AuditEntry) -> str:
    """The ids of up to 100 subjects are left to --json."""
    return " ".join(
        f"{name}={','.join(value) or 'none' if isinstance(value, list) else value}"
        for name, value in entry.detail.items()
        if name != "message_ids"
    )
