"""What an event that a provider pushed means for a message. Events come singly, in any order, and twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sendledger.domain import poll_rules, recipient_news, send_rules
from sendledger.domain.message import Message, Send, polling_of
from sendledger.domain.outcomes import ProviderEvent
from sendledger.domain.recipients import seen_by_each
from sendledger.domain.schedule import Ladder
from sendledger.domain.times import after
from sendledger_contract.states import NEVER_SENT, VERDICTS

_CLOCK_SKEW = 2  # Seconds, between the provider's clock and ours.
_NAMED_WITHIN = 30  # Seconds in which the provider's own list shows who bounced or complained.


@dataclass(frozen=True)
class PushedEvent:
    reference: str
    provider_id: str  # Of the copy that it is about.
    sent_at: float | None  # When the provider took that copy.
    event: ProviderEvent


def open_sends(message: Message) -> list[Send]:
    """Those in doubt or in flight, oldest first."""
    sending = message.sending
    return [*(doubt.send for doubt in sending.doubts), *([sending.lease.send] if sending.lease else [])]


def send_behind(pushed: PushedEvent, sends: Sequence[Send]) -> Send | None:
    """Which of these sends made the copy: the last that began before the provider took it."""
    taken_at = pushed.sent_at or float("inf")
    earlier = [send for send in sends if send.at <= taken_at + _CLOCK_SKEW]
    return earlier[-1] if earlier else next(iter(sends), None)


def with_proof(
    message: Message, pushed: PushedEvent, send: Send | None, ladder: Ladder, now: float
) -> Message:
    """Any event shows that a copy went out. `send` is the one that made it, if that is still open."""
    if send:
        message = send_rules.accept(message, send, (pushed.provider_id,), ladder, now) or message
    polling = message.polling
    if polling and pushed.provider_id in polling.ids and polling.first_event_at is None:
        # The provider's own time shows whether this copy can be a witness for another message's send.
        sent_at = max(polling.sent_at, min(round(pushed.sent_at or 0, 3), now))
        return message.with_polling(first_event_at=now, sent_at=sent_at)
    return message


def with_news(message: Message, provider_id: str, events: Sequence[ProviderEvent], now: float) -> Message:
    """The state follows the accepted copy alone."""
    if message.polling is None or provider_id not in message.polling.ids:
        return message
    # Of several recipients, a pushed event that names nobody is about some of them, not all.
    unnamed = [one for one in events if message.recipients and one.place is None and one.kind != "failed"]
    events = [replace(one, kind="pending") if one in unnamed else one for one in events]
    message = recipient_news.for_each(message, events, partial(_told, now=now), now) or message
    if any(one.kind not in ("pending", "delivered") for one in unnamed):
        soon = after(now, _NAMED_WITHIN)
        return message.with_polling(due_at=min(polling_of(message).due_at or soon, soon))
    # Later news is pushed too, and reads are scarce. Only a soft bounce is still worth one.
    settled = all(
        one.state in VERDICTS | NEVER_SENT and not one.soft_bounced for one in seen_by_each(message)
    )
    if settled and any(event.kind != "pending" for event in events):
        return message.with_polling(due_at=None)
    return message


def _told(message: Message, events: Sequence[ProviderEvent], now: float) -> Message:
    for event in events:
        if _is_outdated(message, event):
            event = replace(event, kind="pending")
        if event.kind in ("delivered", "soft_bounce"):
            message = message.with_polling(receipt_at=event.at)
        message = poll_rules.with_events(message, [event], now)
    return message


def _is_outdated(message: Message, event: ProviderEvent) -> bool:
    """Of a delivery and a soft bounce the later one stands, whichever we hear of first."""
    if event.kind not in ("delivered", "soft_bounce"):
        return False
    latest = message.polling.receipt_at if message.polling else None
    if latest is None:  # A delivery that a poll found has no time here, so that is left to the next poll.
        return message.state == "delivered" and event.kind == "soft_bounce"
    return (event.at or 0) < latest
