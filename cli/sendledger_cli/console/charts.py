"""The overview's two charts, as numbers that the page draws in SVG."""

import bisect
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sendledger_cli.tones import Tone, tone
from sendledger_contract.responses import Message, UsageRow
from sendledger_contract.states import VERDICTS

TONE_NAMES: dict[Tone, str] = {
    "delivered": "Delivered",
    "undelivered": "Not delivered",
    "doubt": "Not known",
    "unsent": "Never sent",
    "pending": "On its way",
}
_DAYS = 14
_LIMITS = {10: "≤10 s", 30: "≤30 s", 60: "≤1 min", 120: "≤2 min", 900: "≤15 min", 3600: "≤1 h"}


@dataclass(frozen=True)
class Bar:
    label: str
    parts: dict[str, int]  # From the bottom up, by the style that each is drawn in.

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def outcomes(rows: Iterable[UsageRow]) -> dict[str, int]:
    counts: Counter[Tone] = Counter()
    for row in rows:
        for state, count in row.counts.items():
            counts[tone(state)] += count
    return {name: counts[name] for name in TONE_NAMES}


def outcomes_by_day(rows: Sequence[UsageRow]) -> list[Bar]:
    """Up to the last day with messages. A day with none keeps its place."""
    if not rows:
        return []
    last = date.fromisoformat(max(row.key for row in rows))
    days = [last - timedelta(days=back) for back in reversed(range(_DAYS))]
    return [
        Bar(f"{day.day} {day:%b}", outcomes(row for row in rows if row.key == day.isoformat()))
        for day in days
    ]


def seconds_to_verdict(messages: Iterable[Message]) -> list[float]:
    """From when each was due until its verdict was recorded."""
    return [
        max(
            0,
            (
                message.ended_at - max(message.created_at, message.send_at or message.created_at)
            ).total_seconds(),
        )
        for message in messages
        if message.state in VERDICTS and message.ended_at
    ]


def histogram(seconds: Sequence[float]) -> list[Bar]:
    counts = Counter(bisect.bisect_left(list(_LIMITS), each) for each in seconds)
    return [Bar(label, {"timing": counts[index]}) for index, label in enumerate([*_LIMITS.values(), ">1 h"])]


def median_label(seconds: Sequence[float]) -> str:
    return span(statistics.median(seconds)) if seconds else "–"


def span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
