"""From a file to a report: check every row, then send those that are new."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast, get_args

from pydantic import ValidationError

from sendledger.api.responses import Template
from sendledger.delivery.prepare import MAX_DAYS_AHEAD
from sendledger.domain.compose import compose
from sendledger.domain.errors import Problem
from sendledger.domain.request import MessageRequest
from sendledger.domain.states import END_STATES, Channel
from sendledger_cli.campaign.ledger import METADATA_FIELD, Decision, Ledger, Outcome
from sendledger_cli.campaign.rows import Row, read_rows
from sendledger_cli.campaign.sending import send_new
from sendledger_cli.commands.faults import list_faults, refuse
from sendledger_cli.errors import CommandError, ExitCode, InputError
from sendledger_cli.files import read_text
from sendledger_cli.output import Output, counted
from sendledger_cli.parallel import for_each
from sendledger_cli.sheets.table import Fault, read_table
from sendledger_cli.tones import tone
from sendledger_client import BatchMessage, Client, Message, MessageFields, NoAnswer, WaitTimeout
from sendledger_client.fields import to_request

_AGAIN = "Run the same command again to finish: no row goes twice."


@dataclass(frozen=True)
class Campaign:
    file: Path
    template: str
    channel: Channel | None
    name: str
    shared: MessageFields  # What every message has, whatever its row.
    assume_plus: bool
    allow_empty: bool
    dry_run: bool
    wait_seconds: float | None


def run_campaign(client: Client, out: Output, campaign: Campaign) -> ExitCode:
    table = read_table(read_text(campaign.file), ["to"])
    if not table.rows and not table.faults:
        raise InputError(f"{campaign.file} has a header, and no rows.")
    template = client.template(campaign.template, version=campaign.shared.get("template_version"))
    if campaign.channel not in (None, template.channel):
        raise InputError(f"The template {template.name} is for {template.channel}, not {campaign.channel}.")
    rows, faults = read_rows(client, out, table, template, campaign.assume_plus, campaign.allow_empty)
    if faults:
        return refuse(out, faults, "Nothing was sent.")

    _check_options(campaign.shared, template, rows[0])
    # A real run leaves this to the stack, whose clock is the one that counts.
    latest = datetime.now(UTC) + timedelta(days=MAX_DAYS_AHEAD)
    if campaign.dry_run and (campaign.shared.get("send_at") or latest) > latest:
        raise InputError(f"send_at: A message may be scheduled at most {MAX_DAYS_AHEAD} days ahead.")

    by_recipient: dict[str, list[Row]] = {}
    for row in rows:
        by_recipient.setdefault(row.to.value, []).append(row)
    ledger = Ledger(client, template.name, campaign.name)
    recipients = for_each(out, "Looking for earlier sends", ledger.decide, list(by_recipient.values()))

    def request(decision: Decision) -> BatchMessage:
        # A short code could be guessed from its digest, by a role that may not read content.
        kept = {} if campaign.shared.get("sensitive") else {METADATA_FIELD: ledger.fingerprint(decision.row)}
        message = cast(BatchMessage, dict(campaign.shared))
        message["idempotency_key"] = decision.key
        message["channel"], message["to"] = template.channel, decision.row.to.mailbox
        message["template"], message["template_version"] = template.name, template.version
        message["variables"] = decision.row.variables
        message["metadata"] = (campaign.shared.get("metadata") or {}) | kept
        return message

    decisions = sorted((each for group in recipients for each in group), key=lambda each: each.row.line)
    if not campaign.dry_run:
        try:
            send_new(client, out, recipients, request)
            if campaign.wait_seconds is not None:
                _wait(client, out, decisions, campaign.wait_seconds)
        except KeyboardInterrupt:
            out.note(f"Interrupted. {_AGAIN}")
            raise
        except NoAnswer as error:
            raise CommandError(f"{error} {_AGAIN}", ExitCode.NO_ANSWER) from None
    return _report(out, decisions, campaign)


def _check_options(shared: MessageFields, template: Template, row: Row) -> None:
    """The stack's own checks of what every row shares, so that a dry run finds those faults too."""
    try:
        request = MessageRequest.model_validate(to_request(shared) | {"channel": template.channel})
        compose(request, row.to, {"text": "-"} | ({"subject": "-"} if template.channel == "email" else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    except Problem as problem:
        raise InputError(f"{problem.field}: {problem.detail}") from None


def _wait(client: Client, out: Output, decisions: list[Decision], seconds: float) -> None:
    deadline = time.monotonic() + seconds

    def settle(decision: Decision) -> None:
        if decision.message and decision.message.state not in END_STATES:
            try:
                decision.message = client.wait(decision.message.id, timeout=deadline - time.monotonic())
            except WaitTimeout as error:
                decision.message = error.message

    for_each(out, "Waiting for outcomes", settle, decisions)


def _failure(message: Message | None) -> str:
    if message is None or tone(message.state) not in ("undelivered", "unsent"):
        return ""
    cause = f": {message.reason.detail}" if message.reason else "."
    # The key is the same in every run, so advice that is followed twice sends once.
    advice = f"sendledger resend {message.id} --idempotency-key resend-{message.id}"
    return f"{message.id} is {message.state}{cause} To send it again, once: {advice}"


def _report(out: Output, decisions: list[Decision], campaign: Campaign) -> ExitCode:
    notes = [Fault(d.row.line, note) for d in decisions for note in (d.detail, _failure(d.message)) if note]
    list_faults(out, notes)
    counts = Counter(each.outcome for each in decisions)
    rows = [
        {
            "line": each.row.line,
            "to": each.row.to.value,
            "outcome": each.outcome,
            "detail": each.detail or None,
            "id": each.message and each.message.id,
            "state": each.message and each.message.state,
        }
        | ({"variables": each.row.variables} if campaign.dry_run else {})
        for each in decisions
    ]
    out.data({"counts": {outcome: counts[outcome] for outcome in get_args(Outcome)}, "rows": rows})
    lead = f"{counts['new']} would be sent" if campaign.dry_run else f"{counts['sent']} recorded for sending"
    others: dict[Outcome, str] = {
        "already_sent": "already sent",
        "repeat": "repeated in the file",
        "held": "already sent with other values",
        "refused": "refused",
    }
    parts = [lead, *(f"{counts[outcome]} {words}" for outcome, words in others.items() if counts[outcome])]
    out.line(f"{counted(len(decisions), 'row')}: {', '.join(parts)}.")
    if failed := sum(bool(_failure(each.message)) for each in decisions):
        out.line(f"{failed} of them did not arrive, as listed.")
    states = Counter(each.message.state for each in decisions if each.message)
    waited = campaign.wait_seconds is not None and not campaign.dry_run
    if waited and states:
        out.line(", ".join(f"{count} {state}" for state, count in states.most_common()) + ".")
    if counts["held"] or counts["refused"] or failed:
        return ExitCode.NOT_DELIVERED
    return ExitCode.NOT_KNOWN if waited and set(states) != {"delivered"} else ExitCode.OK
