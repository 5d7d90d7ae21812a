"""What a poll's result means for a message, and when to poll again."""

from collections.abc import Sequence
from dataclasses import replace

from sendledger.domain.message import Message, Polling
from sendledger.domain.outcomes import EventKind, PollResult, ProviderEvent
from sendledger.domain.reasons import Reason, ReasonCode
from sendledger.domain.schedule import LAST_TRY, Ladder, next_rung, next_step
from sendledger.domain.settings import Settings
from sendledger.domain.times import MINUTE, after, elapsed
from sendledger_contract.states import State, may_move

ORPHAN_AFTER = 15 * MINUTE
LATE_RETRY_PACE = 15 * MINUTE
LATE_RETRIES = 3
_ID_KNOWN_WITHIN = 5 * MINUTE  # Well inside a feed's overlap.

# In order of precedence, so that a later success does not hide one of these.
_FINAL: dict[EventKind, tuple[State, ReasonCode]] = {
    "complained": ("complained", "complaint"),
    "hard_bounce": ("bounced", "hard_bounce"),
    "opted_out": ("failed", "opt_out"),
    "blocked": ("failed", "provider_list"),
    "failed": ("failed", "undelivered"),
}
_SUPPRESSING: frozenset[EventKind] = frozenset({"complained", "hard_bounce", "opted_out", "blocked"})


def verdict(events: Sequence[ProviderEvent]) -> ProviderEvent | None:
    """The event that says what became of the message, if any does."""
    for kind in _FINAL:
        if found := next((event for event in events if event.kind == kind), None):
            return found
    # A soft bounce may be followed by a delivery, or the reverse: the later one stands.
    passing = [event for event in events if event.kind in ("delivered", "soft_bounce")]
    latest = max(passing, key=lambda event: (event.at or 0, event.kind == "delivered"), default=None)
    return latest or next((event for event in events if event.kind == "bounce_or_auto_reply"), None)


def suppression_reason(events: Sequence[ProviderEvent]) -> str | None:
    decisive = verdict(events)
    return _FINAL[decisive.kind][1] if decisive and decisive.kind in _SUPPRESSING else None


def final_kind(reason: Reason | None) -> EventKind | None:
    """The kind of event that gave this reason, if it was a final verdict."""
    return next((kind for kind, (_, code) in _FINAL.items() if reason and reason.code == code), None)


def feeds_can_follow(polling: Polling) -> bool:
    """Not once a feed has had a row that may hide its news, nor if its id came too late for its rows."""
    return polling.prompted_at is None and polling.accepted_at - polling.sent_at <= _ID_KNOWN_WITHIN


def after_poll(
    message: Message,
    result: PollResult,
    ladder: Ladder,
    settings: Settings,
    began: float,
    now: float,
    feed_works: bool = False,
) -> Message | None:
    """`began` is when the poll was made: an answer from before the cutoff must not count as the last one."""
    polling = message.polling
    if polling is None or polling.due_at is None:
        return None
    failed = result.status in ("failed", "account")
    if failed and message.ended and polling.due_at > began:
        return None  # Another worker has made this poll since, so our failure needs no retry.
    polling = replace(
        polling,
        handle=result.handle or polling.handle,
        polls=polling.polls + result.asked,
        failures=polling.failures + 1 if failed else 0,
    )
    if polling.failures == 1:
        message = message.noted("read_failed", now, detail=result.detail)
    message = with_events(message, result.events, now)
    if message.state == "accepted":
        message = _without_verdict(message, result, elapsed(polling.accepted_at, began), settings, now)
    due_at = _next_poll(message, polling, ladder, settings, began)
    if message.state == "delivered" and feed_works and not failed and feeds_can_follow(polling):
        due_at = None  # The feed brings what a late check would.
    if message.ended and polling.failures > LATE_RETRIES:
        polling = replace(polling, failures=0)
    return replace(message, polling=replace(polling, due_at=due_at))


def after_news(message: Message, events: Sequence[ProviderEvent], now: float) -> Message | None:
    """For a verdict that a feed brought. Each row is met several times, and changes the message once."""
    changed = with_events(message, events, now)
    if (changed.state, changed.reason) != (message.state, message.reason):
        return changed.with_polling(due_at=None)
    return None if changed == message else changed


def with_events(message: Message, events: Sequence[ProviderEvent], now: float) -> Message:
    """Lists the events, and moves the message to their verdict if the states allow that."""
    event = verdict(events)
    message = replace(message, timeline=message.timeline.add_events(events, event, now))
    if event is None or (event.kind == "bounce_or_auto_reply" and message.state == "delivered"):
        return message
    if message.state == "bounced" and not message.soft_bounced:
        return message
    detail = f"{event.word} {event.code}".strip()[:200]
    state: State = "delivered"
    reason = None
    if event.kind in ("soft_bounce", "bounce_or_auto_reply"):
        state, reason = "bounced", Reason("soft_bounce", detail)
    elif event.kind != "delivered":
        state, reason = _FINAL[event.kind][0], Reason(_FINAL[event.kind][1], detail)
    if message.soft_bounced and reason and reason.code == "hard_bounce":
        return replace(message, reason=reason).noted(state, now, code=reason.code, detail=detail)
    return message.moved(state, now, reason) if may_move(message.state, state) else message


def _without_verdict(
    message: Message, result: PollResult, age: float, settings: Settings, now: float
) -> Message:
    if result.status == "not_found" and age >= ORPHAN_AFTER:
        reason = Reason("not_found", "The provider says that it has no such id.")
        return message.moved("orphaned", now, reason)
    if result.status in ("found", "not_found"):
        if age >= settings.poll_cutoff_seconds:
            reason = Reason("no_receipt", "The provider took it, but gave no receipt.")
            return message.moved("unknown", now, reason)
        return replace(message, reason=None)
    if age >= max(LAST_TRY, settings.poll_cutoff_seconds):
        reason = Reason("no_receipt", f"Its status could not be read. {result.detail}")
        return message.moved("unknown", now, reason)
    if result.status == "account":
        return replace(message, reason=Reason("provider_account", result.detail))
    return message


def _next_poll(
    message: Message, polling: Polling, ladder: Ladder, settings: Settings, now: float
) -> float | None:
    age = elapsed(polling.accepted_at, now)
    # After a soft bounce the provider may keep trying, so the ladder goes on.
    if message.state == "accepted" or (message.soft_bounced and age < settings.poll_cutoff_seconds):
        limit = settings.poll_cutoff_seconds if age < settings.poll_cutoff_seconds else LAST_TRY
        return after(polling.accepted_at, min(next_rung(ladder, age), limit))
    delivered_email = message.state == "delivered" and message.request.channel == "email"
    if message.state in ("unknown", "orphaned") or delivered_email or message.soft_bounced:
        if 0 < polling.failures <= LATE_RETRIES:
            return after(now, LATE_RETRY_PACE)
        return next_step(settings.late_check_seconds, polling.accepted_at, now)
    return None
