"""What an operator can do about a message, and which messages wait for one."""

from collections.abc import Set
from dataclasses import replace

from sendledger.message.record import ContentRef, Message
from sendledger_contract.states import IN_DOUBT, NEVER_SENT


def needs_attention(message: Message, unsent: Set[str]) -> bool:
    """`unsent` has the ids of resends that never went out. Those leave the doubt as it was."""
    return message.state in IN_DOUBT and set(message.resends) <= unsent and dismissed_at(message) is None


def is_unsent(resend: Message) -> bool:
    """One that was itself resent has been dealt with."""
    return resend.state in NEVER_SENT and not resend.resends


def dismissed_at(message: Message) -> float | None:
    """A dismissal from before the message ended has lapsed: only now is it known that the doubt stays."""
    at = message.dismissed_at
    return at if at is not None and at >= (message.retention.ended_at or 0) else None


def readable_content(message: Message, now: float) -> ContentRef | None:
    ref = message.retention.content
    kept = ref is not None and (ref.drop_at is None or now < ref.drop_at)
    return ref if kept and not message.request.sensitive else None


def dismiss(message: Message, now: float, unsent: Set[str]) -> Message | None:
    if not needs_attention(message, unsent):
        return None
    return replace(message, dismissed_at=max(now, message.retention.ended_at or 0))  # Clocks differ a little.


def undismiss(message: Message, _: float) -> Message | None:
    return None if message.dismissed_at is None else replace(message, dismissed_at=None)


def with_resend(message: Message, resend_id: str) -> Message | None:
    return None if resend_id in message.resends else replace(message, resends=(*message.resends, resend_id))
