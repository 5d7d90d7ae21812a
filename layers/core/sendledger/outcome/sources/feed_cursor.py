"""How far a feed has been read, and which stretch of time to read next.

A feed is a provider's list of things that happened, such as bounces, read again and again from a cursor.
"""

from dataclasses import dataclass, replace

from sendledger.message.times import DAY, HOUR, after
from sendledger.providers.answers import FEED_EVERY, FeedTiming, Span

# A row can show later than its own time. Each read overlaps the last, and an hourly one goes further back.
_RECHECK_EVERY = HOUR
RECHECK_OVERLAP = 2 * HOUR
_FAILURES_ON_ONE_PAGE = 3  # Then its token may have gone bad, so the span is begun again.
_FAILURES_TO_GIVE_UP = DAY // FEED_EVERY


@dataclass(frozen=True)
class FeedCursor:
    read_to: float
    rechecked_to: float
    due_at: float
    offered_at: float  # When the providers document last led to this feed.
    span: Span | None = None  # The pass under way.
    worked_at: float | None = None
    failures: int = 0  # In a row.

    @property
    def working(self) -> bool:
        """However long ago its last read was: the next one catches up."""
        return self.worked_at is not None and not self.failures

    @property
    def given_up(self) -> bool:
        """A feed that is no longer offered need not wait for its last read after this."""
        return self.failures >= _FAILURES_TO_GIVE_UP


def new_cursor(timing: FeedTiming, now: float) -> FeedCursor:
    return FeedCursor(now, now, now, now, Span(now - timing.look_back, now))


def next_span(cursor: FeedCursor, timing: FeedTiming, now: float) -> Span:
    if cursor.span:
        # With no page read yet, the span can still be stretched to the present.
        return cursor.span if cursor.span.page else replace(cursor.span, until=now)
    since = cursor.read_to - timing.overlap
    if now >= cursor.rechecked_to + _RECHECK_EVERY:
        since = min(since, cursor.rechecked_to - RECHECK_OVERLAP)
    return Span(since, now)


def after_page(
    cursor: FeedCursor, span: Span, next_page: str | None, timing: FeedTiming, now: float
) -> FeedCursor:
    cursor = replace(cursor, worked_at=now, failures=0)
    if next_page:
        return replace(cursor, span=replace(span, page=next_page), due_at=now)
    if span.since <= cursor.rechecked_to - RECHECK_OVERLAP:
        cursor = replace(cursor, rechecked_to=span.until)
    return replace(cursor, span=None, read_to=span.until, due_at=after(span.until, timing.every))


def after_failure(cursor: FeedCursor, span: Span, now: float) -> FeedCursor:
    failures = cursor.failures + 1
    if failures >= _FAILURES_ON_ONE_PAGE:
        span = replace(span, page=None)
    return replace(cursor, span=span, failures=failures, due_at=after(now, FEED_EVERY))
