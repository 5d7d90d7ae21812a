"""A fallback starts when it should, once, and never otherwise."""

import math
from collections.abc import Iterator
from itertools import pairwise

from soak.journal import History, Journal
from soak.loop import START
from soak.oracle import consent, facts
from soak.oracle.violation import Violation
from soak.scenario import MINUTE

_NEEDS_NONE = {"delivered", "complained", "cancelled", "expired"}
_NOT_YET_ACCEPTED = {"queued", "sending", "unresolved"}
_RUNS_ALLOWED = 5  # A run that finishes may have seen a stale index, or had a write refused.


def exactly_once(journal: Journal) -> Iterator[Violation]:
    for second in journal.histories.values():
        if second.first and second.first.writes and (why := _fault(journal, second.first, second)):
            yield Violation("fallback", why, second.first)


def _fault(journal: Journal, first: History, second: History) -> str | None:
    end = next((write for write in first.writes if write.state in facts.ENDS), first.writes[-1])
    started_at = facts.fallback_started_at(journal, first)
    refused_at = consent.blocked_at(journal, first, by_its_topic=True)
    if refused_at <= end.at and not second.writes:
        return None
    for before, write in pairwise(first.writes):
        if write.reason == "suppressed" and refused_at <= before.at < started_at:
            return "The fallback started though its recipient had refused the topic"
    wait = second.intent.options.get("after_seconds", math.inf)
    timed_at = facts.due_at(first) + wait - facts.ROUNDING
    half_time = (facts.due_at(first) + facts.expires_at(first)) / 2 if wait == math.inf else math.inf
    if _overdue(journal, first, second, half_time):
        return "The fallback had not started by half the time to live"
    needed = end.state not in _NEEDS_NONE
    if second.writes:
        if sum(write.version == 1 for write in second.writes) > 1:
            return "The fallback started twice"
        # A first message that is still queued is cancelled by the very write that starts its fallback.
        on_time = timed_at <= started_at <= end.at and not (end.at == started_at and end.state == "delivered")
        state = [write.state for write in first.writes if write.at < started_at][-1]
        on_time |= started_at >= half_time - facts.ROUNDING and state in _NOT_YET_ACCEPTED
        return None if on_time or (needed and started_at >= end.at) else "The fallback started without cause"
    if facts.first_asked(facts.erasures(journal, second)) <= end.at:
        return None
    if end.state == "unknown" and facts.had_unnamed_news(first, {*facts.BOUNCES, "complained"}, end.at):
        return None
    idle_polls = {w.polls for w in first.writes if w.state == "accepted" and w.at > timed_at}
    return "The fallback never started" if needed or len(idle_polls) > 2 else None


def _overdue(journal: Journal, first: History, second: History, half_time: float) -> bool:
    """The first was still queued or in doubt, with no fallback, after the schedule had had its chances."""
    if half_time == math.inf:
        return False
    deadline = _after_runs(journal, half_time)
    if deadline >= facts.expires_at(first):
        return False  # Too few runs finished before both had expired.
    erased_at = facts.first_asked(facts.erasures(journal, second))
    waiting = first.state_at(deadline) in _NOT_YET_ACCEPTED
    return waiting and min(facts.fallback_started_at(journal, first), erased_at) > deadline


def _after_runs(journal: Journal, since: float) -> float:
    """When enough runs had begun and finished. A tick that was left out as nothing was due counts as one."""
    ends: list[float] = []
    minute = math.floor(since / MINUTE)
    while len(ends) < _RUNS_ALLOWED or sorted(ends)[_RUNS_ALLOWED - 1] > minute * MINUTE:
        minute += 1
        if not any(span.holds(minute * MINUTE - START) for span in journal.ticks_withheld):
            ends.append(journal.runs_finished.get(minute, minute * MINUTE))
    return sorted(ends)[_RUNS_ALLOWED - 1]
