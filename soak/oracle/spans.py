"""Sets of times, as lists of a start and an end."""

from collections.abc import Iterable

Spans = list[tuple[float, float]]

_INSTANT = 0.001  # Even a gap with no length breaks a span in two.


def union(spans: Iterable[tuple[float, float]]) -> Spans:
    merged: Spans = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def without(spans: Spans, gaps: Iterable[tuple[float, float]]) -> Spans:
    merged, left = union((start, max(end, start + _INSTANT)) for start, end in gaps), []
    for start, end in spans:
        for gap_start, gap_end in merged:
            if gap_start < end and gap_end > start:
                left.append((start, gap_start))
                start = gap_end
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]


def lasted_at(spans: Spans, seconds: float) -> float:
    """When one of them had first lasted this long."""
    return min((start + seconds for start, end in spans if start + seconds <= end), default=float("inf"))
