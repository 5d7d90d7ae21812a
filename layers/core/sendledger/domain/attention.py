"""What an operator can do about a message, and which messages wait for one."""

from dataclasses import replace

from sendledger.domain.message import ContentRef, Message
from sendledger_contract.states import IN_DOUBT


def needs_attention(message: Message) -> bool:
    return message.state in IN_DOUBT and not message.resends and dismissed_at(message) is None


def dismissed_at(message: Message) -> float | None:
    """A dismissal from before the message ended has lapsed: only now is it known that the doubt stays."""
    at = message.dismissed_at
    return at if at is not None and at >= (message.retention.ended_at or 0) else None


def readable_content(message: Message, now: float) -> ContentRef | None:
    ref = message.retention.content
    kept = ref is not None and (ref.drop_at is None or now < ref.drop_at)
    return ref if kept and not message.request.sensitive else None


def dismiss(message: Message, now: float) -> Message | None:
    if not needs_attention(message):
        return None
    return replace(message, dismissed_at=max(now, message.retention.ended_at or 0))  # Clocks differ a little.


def undismiss(message: Message, _: float) -> Message | None:
    return None if message.dismissed_at is None else replace(message, dismissed_at=None)


def with_resend(message: Message, resend_id: str) -> Message | None:
    return None if resend_id in message.resends else replace(message, resends=(*message.resends, resend_id))
