"""Sending to some of an email's several recipients. One who is left out of a send stays out of later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sendledger.domain.message import Message, Send
from sendledger.domain.reasons import Reason
from sendledger.domain.recipients import first_to, left_out
from sendledger.domain.settings import Settings
from sendledger.domain.suppression import Suppression, why_blocked

NOT_ALLOWED = Reason("recipient_not_allowed", "The recipient is not in SENDLEDGER_ALLOWED_RECIPIENTS.")
_ERASED = Reason("erased")


def barred(
    message: Message, send: Send, blocking: Sequence[Suppression], settings: Settings
) -> dict[int, Reason]:
    """Those whom the send would go to, but must not, by their places."""
    found = {}
    for place, one in enumerate(message.recipients):
        if place in send.left_out:
            continue
        if one.address is None:
            found[place] = _ERASED
        elif not settings.allows(one.address):
            found[place] = NOT_ALLOWED
        elif entries := [entry for entry in blocking if entry.recipient_key == one.key]:
            found[place] = why_blocked(entries)
        elif one.left_out:  # The block was lifted, but a later send has gone without them.
            found[place] = one.left_out
    return found


def without(message: Message, reasons: Mapping[int, Reason]) -> Message:
    """One whom a send in doubt may have reached is not called unsent."""
    for place, reason in reasons.items():
        message = message.with_recipient(place, left_out=reason, maybe_reached=bool(message.sending.doubts))
    return message


def why_no_to(message: Message) -> Reason | None:
    """None while a To address is left."""
    if first_to(message, without=left_out(message)):
        return None
    reason = (first := first_to(message)) and first.left_out
    return replace(reason, detail=f"No To address is left. {reason.detail}") if reason else _ERASED


def key_suffix(message: Message) -> str:
    """Other recipients are another request to the provider. After a doubt the key stays, as a guard."""
    count = sum(bool(one.left_out and not one.maybe_reached) for one in message.recipients)
    return f"-x{count}" if count else ""
