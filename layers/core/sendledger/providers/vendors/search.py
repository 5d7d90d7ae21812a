"""What searching an archive has in common. The caller matches; an adapter only gathers candidates."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from sendledger.providers.answers import Candidate, SearchResult
from sendledger.providers.base import SearchQuery

CLOCK_SLACK = 120  # Seconds by which a provider's clock may differ from ours.
SMALLEST_PAGE = 10
_MAX_DETAIL_READS = 10


def is_near(created_at: float | None, query: SearchQuery) -> bool:
    """A row with no readable time might be in the window."""
    return created_at is None or query.since - CLOCK_SLACK <= created_at <= query.until + CLOCK_SLACK


def has_passed(pages: list[list[float]], query: SearchQuery) -> bool:
    """Whether a list with no promised order has shown itself newest first, up to a whole page too old."""
    times, last = list(chain(*pages)), pages[-1]
    in_order = times == sorted(times, reverse=True)
    return in_order and len(last) >= SMALLEST_PAGE and query.since - CLOCK_SLACK > last[0] > last[-1]


def reaches_back_to(times: list[float], since: float) -> bool:
    """For a feed with no promised order: whether this page shows itself newest first, and ends too old."""
    return len(times) > 1 and times == sorted(times, reverse=True) and times[0] > times[-1] < since


def with_references(
    query: SearchQuery, rows: list[Candidate], whole: bool, reference_of: Callable[[Candidate], str | None]
) -> SearchResult:
    """For lists that leave our reference out, so that each row costs a read."""
    found: list[Candidate] = []
    nearest_first = sorted(rows, key=lambda row: abs((row.created_at or 0) - query.since))
    for row in nearest_first[:_MAX_DETAIL_READS]:
        found.append(replace(row, reference=reference_of(row)))
        if found[-1].reference == query.reference:
            return SearchResult("complete", tuple(found))  # No other row could change the answer.
    return SearchResult("complete" if whole and len(found) == len(rows) else "cut_short", tuple(found))
