"""Who gets a mail, in how many messages, and under which idempotency keys."""

import hashlib
import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from sendledger_client.client import Client
from sendledger_client.errors import ApiError
from sendledger_client.fields import to_request
from sendledger_client.mail.mailboxes import Mailbox
from sendledger_client.mail.reader import Mail
from sendledger_contract.content import ROUTINE_HEADERS
from sendledger_contract.responses import Message
from sendledger_contract.states import NEVER_SENT

_THREADS = 8
_ONE_RECIPIENTS_FAULT = ("to", "Idempotency-Key")


@dataclass(frozen=True)
class Outcome:
    recorded: list[Message]
    refused: dict[str, ApiError]  # By address. Only where each recipient has a message of their own.

    @property
    def is_sent(self) -> bool:
        """To somebody, or on its way."""
        return any(message.state not in NEVER_SENT for message in self.recorded)


def send_mail(client: Client, mail: Mail, envelope: Iterable[Mailbox]) -> Outcome:
    """Raises as `Client.send` does. After `NoAnswer` some messages may be recorded, and their keys hold."""
    unplaced = {one.identity: one for one in envelope}
    key = _key_for_envelope(mail, set(unplaced))
    to, cc = _take(mail.to, unplaced), _take(mail.cc, unplaced)
    blind = [one for _, one in sorted(unplaced.items())]
    if not to and not cc:
        return _send_to_each(client, mail, blind)
    # A message needs a To. All of the Cc move up, so that one suppressed address does not stop the rest.
    (first, *also_to), cc = (to, cc) if to else (cc, [])
    fields = {
        **mail.fields,
        "to": first,
        "also_to": also_to or None,
        "cc": cc or None,
        "bcc": [one.address for one in blind] or None,
    }
    return Outcome([_send(client, fields, key or _key(mail, fields))], {})


def _key_for_envelope(mail: Mail, envelope: set[str]) -> str | None:
    """A client may offer one mail several times, each for some of its To and Cc. Those are no repeats."""
    if mail.idempotency_key and any(one.identity not in envelope for one in (*mail.to, *mail.cc)):
        return _digest(mail.idempotency_key, sorted(envelope))
    return mail.idempotency_key


def _take(shown: list[Mailbox], unplaced: dict[str, Mailbox]) -> list[str]:
    """Those that the envelope has too, with the header's name for them."""
    found = ((unplaced.pop(one.identity, None), one.name) for one in shown)
    return [str(Mailbox(recipient.address, name)) for recipient, name in found if recipient]


def _send_to_each(client: Client, mail: Mail, recipients: list[Mailbox]) -> Outcome:
    # Not as a batch: that waits behind other mail, has one size limit for all, and reports no suppression.
    with ThreadPoolExecutor(_THREADS) as pool:
        answers = list(pool.map(partial(_send_to_one, client, mail), recipients))
    return Outcome(
        [answer for answer in answers if isinstance(answer, Message)],
        {
            one.address: answer
            for one, answer in zip(recipients, answers, strict=True)
            if isinstance(answer, ApiError)
        },
    )


def _send_to_one(client: Client, mail: Mail, recipient: Mailbox) -> Message | ApiError:
    """The key does not depend on the other recipients, so the mail may be offered again for only some."""
    fields = {**mail.fields, "to": str(recipient)}
    key = _digest(mail.idempotency_key, recipient.identity) if mail.idempotency_key else _key(mail, fields)
    try:
        return _send(client, fields, key)
    except ApiError as error:
        # Whether a provider can carry the rest of the mail may depend on the address too.
        if error.field not in _ONE_RECIPIENTS_FAULT and error.code != "unsupported_feature":
            raise
        return error


def _send(client: Client, fields: dict[str, Any], key: str | None) -> Message:
    try:
        return client.send(idempotency_key=key, **fields)
    except ApiError as error:
        # The sender of a mail knows its files and headers by name, and never saw our request.
        if place := re.match(r"attachments\.(\d+)", error.field or ""):
            names = fields["attachments"][int(place[1])]["filename"]
        elif error.field == "headers":
            names = ", ".join(name for name in fields["headers"] if name.lower() not in ROUTINE_HEADERS)
        else:
            raise
        raise ApiError(
            error.problem.model_copy(update={"detail": f"{error.problem.detail} ({names})"})
        ) from None


def _key(mail: Mail, fields: dict[str, Any]) -> str | None:
    """Made from what was read, not from the bytes, so a new Date or MIME boundary changes nothing."""
    return _digest(mail.message_id, to_request(fields)) if mail.message_id else None


def _digest(*values: object) -> str:
    return f"mail-{hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()}"
