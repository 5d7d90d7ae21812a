"""A second message, by the other channel, for when the first does not arrive."""

from dataclasses import replace

from sendledger.message.copies import BOUNCES
from sendledger.message.record import Fallback, Message
from sendledger.message.retention import deleting
from sendledger.message.stops import end_unsent
from sendledger.message.times import after

_NEEDS_NO_FALLBACK = frozenset({"delivered", "complained", "cancelled", "expired"})
_REFUSALS = BOUNCES | {"complained"}


def fallback_at(message: Message) -> float | None:
    """When the fallback starts, unless the first message has ended by then."""
    fallback = message.fallback
    if not fallback or not fallback.draft:
        return None
    if fallback.start_at is not None:
        return fallback.start_at
    # If no provider has taken the first message, waiting for its end would leave the fallback no time.
    if message.state in ("queued", "unresolved") and "cancelled" not in message.sending.stops:
        return after(message.first_due_at, (message.request.expires_at - message.first_due_at) / 2)
    return None


def start_fallback(message: Message, now: float) -> Message | None:
    """No receipt came in time. Stops the first message; `apply_fallback` then makes the second."""
    fallback, at = message.fallback, fallback_at(message)
    if fallback is None or at is None or at > now:
        return None
    stopped = replace(message.with_stop("fallback_started"), fallback=replace(fallback, started=True))
    return end_unsent(stopped, now) or stopped


def without_fallback(message: Message) -> Message:
    """Drops a fallback that has not started."""
    draft = message.fallback and message.fallback.draft
    return replace(deleting(message, draft.retention.content), fallback=None) if draft else message


def _is_needless(message: Message) -> bool:
    request, code = message.request, message.reason and message.reason.code
    # An opt-out from an email with a topic is an unsubscribe that the provider knew of first.
    unsubscribed = code == "opt_out" and request.channel == "email" and request.topic is not None
    # Of several recipients, the one who bounced or complained may have been anybody.
    unnamed = bool(message.recipients) and any(one.unexplained & _REFUSALS for one in message.copies)
    return message.state in _NEEDS_NO_FALLBACK or unsubscribed or (unnamed and message.state == "unknown")


def apply_fallback(message: Message, now: float) -> tuple[Message, Message | None]:
    """Drops a fallback that is not needed, or gives it as a message of its own if it starts now."""
    fallback = message.fallback
    if fallback is None or fallback.draft is None:
        return message, None
    draft = fallback.draft
    if message.erased or (_is_needless(message) and not fallback.started):
        return without_fallback(message), None
    if draft.retention.content and now >= draft.request.expires_at:  # It can now only expire.
        message = deleting(message, draft.retention.content)
        draft = draft.with_retention(content=None)
        message = replace(message, fallback=replace(fallback, draft=draft))
    if not (message.ended or fallback.started):
        return message, None
    message = replace(message, fallback=Fallback(fallback.id, started=True)).noted("fallback_started", now)
    return message, replace(draft.with_request(send_at=now), updated_at=now, version=1).noted("queued", now)
