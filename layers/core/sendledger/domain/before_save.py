"""What follows from any change to a message, whichever rule made it."""

from dataclasses import replace

from sendledger.domain.erase import without_erased
from sendledger.domain.fallback import apply_fallback
from sendledger.domain.message import Message
from sendledger.domain.retention import apply_retention
from sendledger.domain.settings import Settings


def before_save(message: Message, settings: Settings, now: float) -> tuple[Message, Message | None]:
    """The record to store, and the fallback to store in the same transaction if it starts now."""
    message, started = apply_fallback(without_erased(message), now)
    message = apply_retention(message, settings, now)
    return replace(message, updated_at=now, version=message.version + 1), started
