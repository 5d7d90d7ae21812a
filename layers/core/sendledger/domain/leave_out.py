"""Sending to some of an email's several recipients. One who is left out of a send stays out of later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sendledger.domain.message import Message, Send
from sendledger.domain.reasons import Reason, ReasonCode
from sendledger.domain.recipients import first_to, left_out
from sendledger.domain.settings import Settings
from sendledger.domain.suppression import Suppression, why_blocked
from sendledger_contract.states import NEVER_SENT, State

NOT_ALLOWED = Reason("recipient_not_allowed", "The recipient is not in SENDLEDGER_ALLOWED_RECIPIENTS.")
_ERASED = Reason("erased")
_MAYBE_SENT = Reason("send_unresolved", "They were left out after a send that may have reached them.")
_STATES: dict[ReasonCode, State] = {
    "suppressed": "suppressed",
    "provider_suppressed": "suppressed",
    "recipient_not_allowed": "rejected",
    "erased": "cancelled",
}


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
        elif one.left_out and one.reason:  # The block was lifted, but a later send has gone without them.
            found[place] = one.reason
    return found


def without(message: Message, reasons: Mapping[int, Reason]) -> Message:
    """One whom a send in doubt may have reached is not called unsent."""
    for place, reason in reasons.items():
        state = None if message.sending.doubts else _STATES[reason.code]
        message = message.with_recipient(place, left_out=True, state=state, reason=reason)
    return message


def why_no_to(message: Message) -> Reason | None:
    """None while a To address is left."""
    if first_to(message, without=left_out(message)):
        return None
    reason = (first := first_to(message)) and first.reason
    return replace(reason, detail=f"No To address is left. {reason.detail}") if reason else _ERASED


def key_suffix(message: Message) -> str:
    """Other recipients are another request to the provider. After a doubt the key stays, as a guard."""
    count = sum(one.state in NEVER_SENT for one in message.recipients)
    return f"-x{count}" if count else ""


def accepted(message: Message, send: Send) -> Message:
    """From here on each recipient has a state of their own."""
    for place, one in enumerate(message.recipients):
        if place not in send.left_out:
            message = message.with_recipient(place, left_out=False, state="accepted", reason=None)
        elif one.state is None:
            message = message.with_recipient(place, state="unknown", reason=_MAYBE_SENT)
    return message
