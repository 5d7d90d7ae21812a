"""What a status read means for a message, and when to read again."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace

from sendledger.domain.message import PROVIDER_EVENT, Acceptance, Entry, Message, Reason
from sendledger.domain.outcomes import EventKind, PollResult, ProviderEvent
from sendledger.domain.schedule import LAST_TRY, Ladder, next_rung, next_step
from sendledger.domain.settings import Settings
from sendledger.domain.states import State, may_move
from sendledger.domain.times import DAY, MINUTE, after, elapsed

ORPHAN_AFTER = 15 * MINUTE
LATE_RETRY_PACE = 15 * MINUTE
LATE_RETRIES = 3
MAX_EVENTS = 50
MAX_RAW_BYTES = 1024
_PLAUSIBLE_SPAN = 3650 * DAY

# In order of precedence: a later success never hides a failure.
_FINAL: dict[EventKind, tuple[State, str]] = {
    "complained": ("complained", "complaint"),
    "hard_bounce": ("bounced", "hard_bounce"),
    "opted_out": ("failed", "opt_out"),
    "blocked": ("failed", "provider_list"),
    "failed": ("failed", "undelivered"),
}
_SUPPRESSING: frozenset[EventKind] = frozenset({"complained", "hard_bounce", "opted_out", "blocked"})


def verdict(events: Sequence[ProviderEvent]) -> ProviderEvent | None:
    for kind in _FINAL:
        if found := next((event for event in events if event.kind == kind), None):
            return found
    # A soft bounce may be followed by a delivery, or the reverse: the later one stands.
    passing = [event for event in events if event.kind in ("delivered", "soft_bounce")]
    return max(passing, key=lambda event: (event.at or 0, event.kind == "delivered"), default=None)


def suppression_reason(events: Sequence[ProviderEvent]) -> str | None:
    decisive = verdict(events)
    return _FINAL[decisive.kind][1] if decisive and decisive.kind in _SUPPRESSING else None


def _with_events(message: Message, events: Sequence[ProviderEvent], now: float) -> Message:
    seen = {entry.key for entry in message.timeline if entry.type == PROVIDER_EVENT}
    decisive = verdict(events)
    entries = []
    for event in sorted(events, key=lambda event: event.at or now):
        key = f"{zlib.crc32(f'{event.word}|{event.at}'.encode()):08x}"
        if key in seen or len(seen) >= MAX_EVENTS + (10 if event is decisive else 0):
            continue
        seen.add(key)
        text = json.dumps(event.raw)
        raw = event.raw if len(text) <= MAX_RAW_BYTES else {"truncated": text[: MAX_RAW_BYTES // 2]}
        # A time that makes no sense stays in the raw event only.
        at = event.at if event.at and abs(event.at - now) < _PLAUSIBLE_SPAN else now
        entries.append(Entry(round(at, 3), PROVIDER_EVENT, {"event": event.word[:100], "raw": raw}, key))
    return replace(message, timeline=message.timeline + tuple(entries))


def _with_verdict(message: Message, event: ProviderEvent, now: float) -> Message:
    detail = f"{event.word} {event.code}".strip()[:200]
    state: State = "delivered"
    reason = None
    if event.kind == "soft_bounce":
        state, reason = "bounced", Reason("soft_bounce", detail)
    elif event.kind != "delivered":
        state, reason = _FINAL[event.kind][0], Reason(_FINAL[event.kind][1], detail)
    return message.moved(state, now, reason) if may_move(message.state, state) else message


def _judged(message: Message, reading: PollResult, age: float, settings: Settings, now: float) -> Message:
    if decisive := verdict(reading.events):
        return _with_verdict(message, decisive, now)
    if message.state != "accepted":
        return message
    if reading.status == "not_found" and age >= ORPHAN_AFTER:
        return message.moved(
            "orphaned", now, Reason("not_found", "The provider says that it has no such id.")
        )
    if reading.status in ("found", "not_found"):
        if age >= settings.poll_cutoff_seconds:
            return message.moved(
                "unknown", now, Reason("no_receipt", "The provider took it, but gave no receipt.")
            )
        return replace(message, reason=None)
    if age >= max(LAST_TRY, settings.poll_cutoff_seconds):
        return message.moved(
            "unknown", now, Reason("no_receipt", f"Its status could not be read. {reading.detail}")
        )
    if reading.status == "account":
        return replace(message, reason=Reason("provider_account", reading.detail))
    return message


def _next_read(
    message: Message, accepted: Acceptance, ladder: Ladder, settings: Settings, now: float
) -> float | None:
    age = elapsed(accepted.at, now)
    if message.state == "accepted":
        limit = settings.poll_cutoff_seconds if age < settings.poll_cutoff_seconds else LAST_TRY
        return after(accepted.at, min(next_rung(ladder, age), limit))
    if message.state in ("unknown", "orphaned") or (message.state, message.channel) == ("delivered", "email"):
        if 0 < accepted.failed_reads <= LATE_RETRIES:
            return after(now, LATE_RETRY_PACE)
        return next_step(settings.late_check_seconds, accepted.at, now)
    return None


def after_read(
    message: Message, reading: PollResult, ladder: Ladder, settings: Settings, began: float, now: float
) -> Message | None:
    """`began` is when the read was made: an answer from before the cutoff is not the last one."""
    if message.acceptance is None or message.read_at is None:
        return None
    failed = reading.status in ("failed", "account")
    accepted = replace(
        message.acceptance,
        handle=reading.handle or message.acceptance.handle,
        failed_reads=message.acceptance.failed_reads + 1 if failed else 0,
    )
    if failed and message.ended and message.read_at > began:
        return None  # A stale worker's failure is no reason to read an ended message again.
    if accepted.failed_reads == 1:
        message = message.noted("read_failed", now, detail=reading.detail)
    message = _with_events(message, reading.events, now)
    message = _judged(message, reading, elapsed(accepted.at, began), settings, now)
    read_at = _next_read(message, accepted, ladder, settings, began)
    if message.ended and accepted.failed_reads > LATE_RETRIES:
        accepted = replace(accepted, failed_reads=0)
    return replace(message, acceptance=accepted, polls=message.polls + 1, read_at=read_at)
