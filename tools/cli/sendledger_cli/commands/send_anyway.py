"""Repeating messages that are in doubt, where a duplicate is better than a wait."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import typer

from sendledger_cli.commands.messages import conclude
from sendledger_cli.errors import CommandError, ExitCode, InputError
from sendledger_cli.parallel import for_each
from sendledger_cli.session import Session
from sendledger_client import ApiError, Client, Message, NoAnswer

_HOLD = 'It was sent with "on_unknown": "hold". To send it anyway, give its id.'
_LOOK_FIRST = "It may have been repeated: run `sendledger status {id}` before you try again."


@dataclass(frozen=True)
class _Result:
    id: str
    outcome: Literal["repeated", "skipped", "no_answer"]
    detail: str


def send_anyway(
    session: Session,
    message_id: Annotated[str | None, typer.Argument(metavar="ID", help="The message's id.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every unresolved message, except those sent under `hold`.")
    ] = False,
) -> ExitCode:
    """Repeat an unresolved message now, once. It may have gone out, so it may arrive twice."""
    if everything == (message_id is not None):
        raise InputError("Give one message's id, or --all.")
    if message_id is None:
        return _repeat_all(session)
    try:
        message = session.client.send_anyway(message_id.strip())
    except NoAnswer as error:
        raise CommandError(
            f"{error} {_LOOK_FIRST.format(id=message_id.strip())}", ExitCode.NO_ANSWER
        ) from None
    return conclude(session, message, wait=False, timeout=0)


def _repeat_all(session: Session) -> ExitCode:
    # Listed in full first, so that one whose repeat falls into doubt is not met again.
    in_doubt = list(session.client.messages(state="unresolved"))[::-1]
    results = for_each(session.out, "Sending", partial(_repeat, session.bulk_client), in_doubt)
    counts = Counter(one.outcome for one in results)
    session.out.data({"items": results})
    session.out.table(
        ("Id", "Outcome", "Detail"),
        ((one.id, one.outcome.replace("_", " "), one.detail) for one in results),
        empty="No message is in doubt.",
    )
    if results:
        unanswered = f", no answer for {counts['no_answer']}" if counts["no_answer"] else ""
        session.out.line(f"Repeated {counts['repeated']}, skipped {counts['skipped']}{unanswered}.")
    return ExitCode.NO_ANSWER if counts["no_answer"] else ExitCode.OK


def _repeat(client: Client, message: Message) -> _Result:
    if message.on_unknown == "hold":
        return _Result(message.id, "skipped", _HOLD)
    try:
        now = client.send_anyway(message.id)
    except NoAnswer:
        return _Result(message.id, "no_answer", _LOOK_FIRST.format(id=message.id))
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return _Result(message.id, "skipped", error.problem.detail)
    why = f" {now.reason.detail}" if now.reason else ""
    return _Result(message.id, "repeated", f"It is {now.state}.{why}")
