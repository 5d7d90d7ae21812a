"""A fallback starts when it should, once, and never otherwise."""

import math
from collections.abc import Iterator

from soak.journal import History, Journal
from soak.oracle import facts
from soak.oracle.violation import Violation

_NEEDS_NONE = {"delivered", "complained", "cancelled", "expired"}


def exactly_once(journal: Journal) -> Iterator[Violation]:
    for second in journal.histories.values():
        if second.first and second.first.writes and (why := _fault(journal, second.first, second)):
            yield Violation("fallback", why, second.first)


def _fault(journal: Journal, first: History, second: History) -> str | None:
    wait = second.intent.options.get("after_seconds", math.inf)
    timed_at = facts.due_at(first) + wait - facts.ROUNDING
    end = next((write for write in first.writes if write.state in facts.ENDS), first.writes[-1])
    needed = end.state not in _NEEDS_NONE
    if second.writes:
        if sum(write.record["version"] == 1 for write in second.writes) > 1:
            return "The fallback started twice"
        started_at = second.writes[0].at
        # A first message that is still queued is cancelled by the very write that starts its fallback.
        on_time = timed_at <= started_at <= end.at and not (end.at == started_at and end.state == "delivered")
        return None if on_time or (needed and started_at >= end.at) else "The fallback started without cause"
    if facts.first_asked(facts.erasures(journal, first)) <= end.at:
        return None
    idle_polls = {
        w.record["acceptance"].get("polls") for w in first.writes if w.state == "accepted" and w.at > timed_at
    }
    return "The fallback never started" if needed or len(idle_polls) > 2 else None
