"""Which messages a sweep may settle, when another page is worth its call, and when to look again.

A sweep reads the provider's list of recent messages, newest first. A message that it finds still pending is
*parked*: its next poll is put off until the cutoff, and later sweeps look for it at the ladder's pace, with
no write until there is news.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sendledger.domain import poll_rules
from sendledger.domain.message import Message, polling_of
from sendledger.domain.next_action import next_action
from sendledger.domain.outcomes import Listed, PollResult
from sendledger.domain.schedule import Ladder
from sendledger.domain.times import DAY, MINUTE, after, elapsed

FEWEST_DUE = 5  # With fewer polls due, single reads cost about the same and bring more detail.
BUSY = 20  # Messages in one sweep, from which on a daily walk of the list costs less than late checks.
SWEEP_MARGIN = 5  # Seconds. A row that a wrong clock hides is read singly.
PAUSE_AFTER_FAILURE = 2 * MINUTE
_READS_A_PAGE = 2  # A page is larger and slower than a single read, so it must save this many.

# Where each row is billed, a sweep saves only calls, and must bring next to nothing but rows that are due.
FEWEST_DUE_IF_BILLED = 200
SWEEP_MARGIN_IF_BILLED = 1
USEFUL_SHARE_IF_BILLED = 0.8
PAUSE_AFTER_WASTE = DAY


@dataclass(frozen=True)
class Rest:
    """What is left of a look that one run had no time to finish."""

    page: str
    reached: float  # Messages sent up to then are still to be met.


@dataclass(frozen=True)
class SweepCursor:
    looked_at: float = 0  # The last look for parked messages.
    due_at: float | None = None  # The next; None when nothing can still be parked.
    youngest_at: float = 0  # When the youngest parked message was accepted.
    rest: Rest | None = None
    paused_until: float = 0
    busy_at: float | None = None


def may_sweep(message: Message, cutoff: int, now: float) -> bool:
    """A row gives one status, and may be stale.

    So the last read is single, as is any after bad news, or of a message with several recipients.
    """
    polling = message.polling
    if message.state != "accepted" or polling is None or message.recipients:
        return False
    return poll_rules.feeds_can_follow(polling) and elapsed(polling.accepted_at, now) < cutoff


def result_from(message: Message, rows: Mapping[str, Listed]) -> PollResult | None:
    """None if it needs a single read: a part is not listed, or the news is bad and wants its detail."""
    parts = [rows[id] for id in polling_of(message).ids if id in rows]
    if len(parts) < len(polling_of(message).ids):
        return None
    if any(part.event.kind not in ("pending", "delivered") for part in parts):
        return None
    slowest = max(parts, key=lambda part: (part.event.kind == "pending", part.event.at or 0))
    return PollResult("found", (slowest.event,), slowest.handle)


def pages_pay(pages: int, messages: int, poll_batch: int) -> bool:
    """One page for one message counts too: it costs the same call, and keeps the message parked."""
    return pages * poll_batch * _READS_A_PAGE <= messages + 1


def worth_another_page(page: Sequence[Listed], found: int, sent: Sequence[float], poll_batch: int) -> bool:
    """`found` is how many wanted rows this page held, and `sent` is when those still wanted were sent."""
    times = [row.created_at for row in page if row.created_at is not None]
    if not times:
        return False
    reached, seconds_a_page = min(times), max(max(times) - min(times), 0.001)
    older = sorted((at for at in sent if at <= reached + SWEEP_MARGIN), reverse=True)
    if pages_pay(1, min(found, len(older)), poll_batch):
        return True
    pages_to = (max(1, math.ceil((reached - at) / seconds_a_page)) for at in older)
    return any(pages_pay(pages, count, poll_batch) for count, pages in enumerate(pages_to, 1))


def is_parked(message: Message, cutoff: int) -> bool:
    polling = message.polling
    if message.state != "accepted" or polling is None:
        return False
    return polling.due_at == after(polling.accepted_at, cutoff)


def park(message: Message, cutoff: int) -> Message:
    """Parked messages are found by their place in the due index, so the poll must be what comes next."""
    if message.state != "accepted" or polling_of(message).prompted_at is not None:
        return message
    parked = message.with_polling(due_at=after(polling_of(message).accepted_at, cutoff))
    action = next_action(parked)
    return parked if action and action.kind == "poll" else message


def unpark(message: Message, cutoff: int, now: float) -> Message | None:
    return message.with_polling(due_at=now) if is_parked(message, cutoff) else None


def oldest_age_to_look_at(cursor: SweepCursor, ladder: Ladder, cutoff: int, now: float) -> int:
    """Rungs are counted on the clock, not from each acceptance, so that messages of like age share pages."""
    if cursor.due_at is None or now < cursor.due_at:
        return 0
    rungs = (*ladder[:-1], (cutoff, ladder[-1][1]))
    due = (until for until, every in rungs if now // every > cursor.looked_at // every)
    return min(max(due, default=0), cutoff)


def after_look(
    cursor: SweepCursor, parked_from: Sequence[float], ladder: Ladder, cutoff: int, now: float
) -> SweepCursor:
    """`parked_from` is when each message that is now to be parked was accepted."""
    youngest_at = max((cursor.youngest_at, *parked_from))
    age = now - youngest_at
    paces = [every for until, every in ladder[:-1] if age < until] + [ladder[-1][1]]
    due_at = min((now // every + 1) * every for every in paces) if age < cutoff else None
    if cursor.rest:
        due_at = after(now, 1)  # That is, the next run.
    return replace(cursor, looked_at=now, youngest_at=youngest_at, due_at=due_at)
