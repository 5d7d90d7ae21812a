"""Looking at messages, and acting on one."""

import json
from typing import Annotated

import typer
from rich.text import Text

from sendledger_cli.commands import options
from sendledger_cli.commands.filters import with_filters
from sendledger_cli.errors import CommandError, ExitCode
from sendledger_cli.output import Output, plain
from sendledger_cli.search import find_messages
from sendledger_cli.session import Session
from sendledger_cli.tones import Tone, tone
from sendledger_client import Message, NoAnswer, WaitTimeout
from sendledger_client.filters import MessageFilters

_COLOURS: dict[Tone, str] = {
    "delivered": "green",
    "undelivered": "red",
    "unsent": "magenta",
    "doubt": "yellow",
    "pending": "cyan",
}


def status(
    session: Session,
    query: Annotated[
        str,
        typer.Argument(metavar="ID", help="Our id, the provider's id, or an address for its latest message."),
    ],
    wait: options.Wait = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> ExitCode:
    """Show a message and its timeline."""
    found = find_messages(session.client, query, limit=1)
    if not found:
        raise CommandError(f"No message was found for {query!r}.")
    message = session.client.get(found[0].id)
    if wait:
        message = _wait(session, message, timeout)
    _show(session.out, message)
    session.out.line()
    session.out.table(
        ("Time", "Event", "Detail"),
        ((entry.at, entry.type, _brief(entry.detail)) for entry in message.timeline),
    )
    return _exit_code(message, wait) if wait else ExitCode.OK


@with_filters
def list_messages(session: Session, filters: MessageFilters, limit: options.Limit = 20) -> None:
    """List messages, newest first."""
    messages = session.client.messages(limit=limit + 1, **filters)
    found = options.up_to(limit, messages, session.out)
    session.out.data({"items": found})
    session.out.table(
        ("Id", "Created", "To", "State", "Reason"),
        ((m.id, m.created_at, m.to or "(erased)", _state(m), m.reason and m.reason.code) for m in found),
        empty="No messages.",
    )


def cancel(session: Session, message_id: options.MessageId) -> None:
    """Withdraw a message that is still queued."""
    _show(session.out, session.client.cancel(message_id.strip()))


def dismiss(
    session: Session,
    message_id: options.MessageId,
    undo: Annotated[bool, typer.Option("--undo", help="Take a dismissal back.")] = False,
) -> None:
    """Say that a message in doubt needs no more attention."""
    message = (session.client.undismiss if undo else session.client.dismiss)(message_id.strip())
    session.out.data(message)
    session.out.line(f"{message.id} needs {'' if message.needs_attention else 'no '}attention.")


def resend(
    session: Session,
    message_id: options.MessageId,
    idempotency_key: options.IdempotencyKey = None,
    copy: Annotated[
        int | None,
        typer.Option(min=1, help="Which resend you mean. If it exists, nothing is sent."),
    ] = None,
    wait: options.Wait = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> ExitCode:
    """Send an ended message again, as a new message."""
    message = session.client.resend(message_id.strip(), idempotency_key=idempotency_key, copy=copy)
    return conclude(session, message, wait, timeout)


def conclude(session: Session, message: Message, wait: bool, timeout: float) -> ExitCode:
    """Shows a message that was just recorded."""
    if wait:
        message = _wait(session, message, timeout)
    _show(session.out, message)
    return _exit_code(message, wait)


def _wait(session: Session, message: Message, timeout: float) -> Message:
    session.out.note(f"Waiting for the outcome of {message.id}, which is {message.state}.")
    try:
        return session.client.wait(message.id, timeout=timeout)
    except WaitTimeout as error:
        message, cause = error.message, str(error)
    except NoAnswer as error:
        # The message is recorded, so this must not look like a send that is worth repeating.
        cause = str(error)
    session.out.note(f"{cause} To go on waiting: sendledger status {message.id} --wait")
    return message


def _exit_code(message: Message, waited: bool) -> ExitCode:
    if tone(message.state) in ("undelivered", "unsent"):
        return ExitCode.NOT_DELIVERED
    return ExitCode.NOT_KNOWN if waited and message.state != "delivered" else ExitCode.OK


def _state(message: Message) -> Text:
    return plain(message.state, _COLOURS[tone(message.state)])


def _brief(detail: dict[str, object]) -> str:
    """A provider's raw payload is left to --json."""
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in detail.items()
        if name != "raw" and value not in (None, "")
    )


def _show(out: Output, message: Message) -> None:
    reason, template = message.reason, message.template
    facts = {
        "Id": message.id,
        "To": message.to or "(erased)",
        "State": _state(message),
        "Reason": reason and f"{reason.code}: {reason.detail}",
        "Provider": message.provider,
        "Provider's id": message.provider_message_id,
        "Template": template and f"{template.name}, version {template.version}",
        "Topic": message.topic,
        "Essential": message.essential and "yes",
        "Tags": _brief(dict(message.tags)),
        "Resend of": message.resend_of,
        "Fallback": message.fallback_id,
        "Created": message.created_at,
        "Next step": message.next_action_at,
    }
    out.data(message)
    out.table(("", ""), ((plain(name, "bold"), value) for name, value in facts.items() if value))
