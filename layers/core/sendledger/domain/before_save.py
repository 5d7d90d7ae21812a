"""What follows from any change to a message, whichever rule made it."""

from dataclasses import replace

from sendledger.domain.fallback import apply_fallback
from sendledger.domain.message import Message
from sendledger.domain.retention import apply_retention, without_personal_data
from sendledger.domain.settings import Settings


def before_save(message: Message, settings: Settings, now: float) -> tuple[Message, Message | None]:
    """The record to store, and the fallback to store in the same transaction if it starts now."""
    if message.erased:  # At every write, because a later poll may bring the address back.
        message = without_personal_data(message)
    message, started = apply_fallback(message, now)
    message = apply_retention(message, settings, now)
    return replace(message, updated_at=now, version=message.version + 1), started
