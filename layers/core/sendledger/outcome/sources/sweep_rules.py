"""Which messages a sweep may settle, when another page is worth its call, and when to look again.

A sweep reads the provider's list of recent messages, newest first. A message that it finds still pending is
*parked*: its next poll is put off until the cutoff, and later sweeps look for it at the ladder's pace, with
no write until its row changes.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sendledger.message.record import Message
from sendledger.message.times import MINUTE, Ladder, after, elapsed
from sendledger.outcome.next_read import bulk_reads_can_follow
from sendledger.providers.answers import Listed, PollResult

FEWEST_DUE = 5  # With fewer polls due, single reads cost about the same and bring more detail.
BUSY = 20  # Messages in one sweep, from which on a daily walk of the list costs less than late checks.
SWEEP_MARGIN = 5  # Seconds. A row that a wrong clock hides is read singly.
PAUSE_AFTER_FAILURE = 2 * MINUTE
_READS_A_PAGE = 2  # A page is larger and slower than a single read, so it must save this many.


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
    cutoff: int | None = None  # The setting under which messages are now parked.
    earlier_cutoffs: dict[int, float] = field(default_factory=dict)  # Each, until none is parked under it.
    rest: Rest | None = None
    paused_until: float = 0
    busy_at: float | None = None

    @property
    def cutoffs(self) -> list[int]:
        return [*filter(None, {self.cutoff, *self.earlier_cutoffs})]


def under_cutoff(cursor: SweepCursor, cutoff: int, now: float) -> SweepCursor:
    """The setting may have changed since messages were parked."""
    earlier = dict(cursor.earlier_cutoffs)
    if cursor.cutoff is not None and cursor.cutoff != cutoff:
        earlier[cursor.cutoff] = cursor.youngest_at + cursor.cutoff
    return replace(
        cursor, cutoff=cutoff, earlier_cutoffs={old: at for old, at in earlier.items() if now < at}
    )


def may_sweep(message: Message, cutoff: int, now: float) -> bool:
    """A row may be stale, so the last read is single."""
    if message.state != "accepted" or not bulk_reads_can_follow(message):
        return False
    return elapsed(message.copies[0].accepted_at, now) < cutoff


def result_from(message: Message, rows: Mapping[str, Listed]) -> PollResult | None:
    """None if it needs a single read: a part is not listed, or one has failed and wants its detail."""
    ids = message.copies[0].ids
    parts = [rows[id] for id in ids if id in rows]
    if len(parts) < len(ids):
        return None
    if any(part.report.kind not in ("pending", "delivered") for part in parts):
        return None
    slowest = max(parts, key=lambda part: (part.report.kind == "pending", part.report.at or 0))
    return PollResult("found", (slowest.report,), slowest.handle)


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


def is_parked(message: Message, cursor: SweepCursor) -> bool:
    if message.state != "accepted":
        return False
    copy = message.copies[0]
    return any(copy.reads.due_at == after(copy.accepted_at, cutoff) for cutoff in cursor.cutoffs)


def oldest_age_to_look_at(cursor: SweepCursor, ladder: Ladder, now: float) -> int:
    """Rungs are counted on the clock, not from each acceptance, so that messages of like age share pages."""
    if cursor.due_at is None or now < cursor.due_at:
        return 0
    oldest = max(cursor.cutoffs)
    rungs = (*ladder[:-1], (oldest, ladder[-1][1]))
    due = (until for until, every in rungs if now // every > cursor.looked_at // every)
    return min(max(due, default=0), oldest)


def after_look(cursor: SweepCursor, parked_from: Sequence[float], ladder: Ladder, now: float) -> SweepCursor:
    """`parked_from` is when each message that is now to be parked was accepted."""
    youngest_at = max((cursor.youngest_at, *parked_from))
    age = now - youngest_at
    paces = [every for until, every in ladder[:-1] if age < until] + [ladder[-1][1]]
    due_at = min((now // every + 1) * every for every in paces) if age < max(cursor.cutoffs) else None
    if cursor.rest:
        due_at = after(now, 1)  # That is, the next run.
    return replace(cursor, looked_at=now, youngest_at=youngest_at, due_at=due_at)
