"""The schedule that runs the drain. Days of ticks would take too long, so it leaves some out.

The oracle counts those as runs that finished, so none may be left out that a wanted message could need.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sendledger.store.message_item import waiting_for
from sendledger_local.function import Function, InvocationFailed
from soak import bulk_reads
from soak.journal import DueRow, History, Journal
from soak.loop import START
from soak.oracle import facts
from soak.scenario import DAY, HOUR, MINUTE, Scenario, Span
from soak.steps import Steps

_LOOK_AHEAD = 65
_LAST_TICK = 25 * DAY  # What is still due by then is lost.
_OUTAGE_EDGE = 16 * MINUTE  # Longer than the longest wait between two trials.
_SETTLED_AFTER = 3 * HOUR
_SPARSE_GAP = 30 * MINUTE


def run_schedule(steps: Steps, drain: Function, afterwards: Callable[[], None]) -> None:
    """Ticks on the minute until all is quiet. A tick that would find nothing to do is skipped."""
    loop, journal = steps.loop, steps.journal
    blackout, settled_at = journal.scenario.blackout, _settled_at(journal.scenario)
    polls_from = last_tick = START

    def watched_at() -> float:
        return bulk_reads.watched_at(journal.scenario, last_tick)

    def first_need() -> float:
        for_bulk_reads = min(max(bulk_reads.needed_at(journal), polls_from), watched_at())
        return min(
            [
                for_bulk_reads,
                *(_needed_at(row, journal.by_id[id], polls_from) for id, row in journal.due.items()),
            ]
        )

    while (upcoming := min(first_need(), loop.next_event() or math.inf)) < START + _LAST_TICK:
        loop.sleep_until(math.ceil(max(upcoming, loop.now() + 1) / MINUTE) * MINUTE)
        now = loop.now()
        if blackout.holds(now - START):
            journal.note_fault("ticks_missing")
            loop.sleep_until(START + blackout.end)
        elif first_need() > now or (
            now < min(last_tick + _SPARSE_GAP, watched_at())
            and _ticks_are_sparse(journal, now - START, settled_at)
        ):
            continue
        else:
            minute = round(now / MINUTE)
            journal.runs_finished[minute] = math.inf
            loop.spawn(partial(_tick, steps, drain, minute))
            if (delay := steps.faults.overlapping_tick()) is not None:
                journal.note_fault("tick_doubled")
                loop.spawn(partial(_tick, steps, drain, minute), delay)
            last_tick, polls_from = now, now + steps.faults.tick_gap(now - START)
    afterwards()


def _waits_for_a_provider(row: DueRow) -> bool:
    return waiting_for(row.hint) is not None


def _needed_at(row: DueRow, history: History, polls_from: float) -> float:
    """When a tick would first find something to do for this row, if polls are left until `polls_from`."""
    if _waits_for_a_provider(row):
        return START  # Any tick may make the trial, or release it.
    if row.lane in ("send", "batch"):
        return row.at - _LOOK_AHEAD
    return max(row.at, min(polls_from, _fallback_at(history) - _LOOK_AHEAD))


def _fallback_at(history: History) -> float:
    return facts.fallback_time(history) if history.writes[-1].has_fallback_to_start else math.inf


def _could_go_now(scenario: Scenario, row: DueRow, history: History, now: float) -> bool:
    """It is unsent, some provider works, and a run would do something for it."""
    if history.made or history.state not in ("queued", "sending", "unresolved"):
        return False
    via = scenario.via(history.intent.channel)
    working = {provider for provider in via if not scenario.outage(provider, now - START, sending=True)}
    wait = waiting_for(row.hint)
    is_freed = wait is not None and (not wait.down or not working.isdisjoint(wait.down))
    is_due = row.at <= now + _LOOK_AHEAD or is_freed
    return bool(working) and is_due and now < facts.expires_at(history)


def _is_long_in_doubt(journal: Journal, history: History, now: float) -> bool:
    """It has had its calm by now if it ever will, so sparse ticks cannot change how it is judged."""
    leases = [write.at for write in history.writes if write.lease]
    alike = (one for one in journal.by_id.values() if one.intent.to in history.intent.addresses)
    stalls = [end for one in alike for start, end in one.struck if end > start]
    return history.state == "unresolved" and now > max(leases + stalls) + _SETTLED_AFTER


def _settled_at(scenario: Scenario) -> float:
    """By then, only doubt that cannot be settled should still be looked into."""
    ends = [outage.span.end for outage in scenario.outages] + [errand.at for errand in scenario.errands]
    ends += [intent.at + intent.delay for intent in scenario.intents]
    return max(scenario.blackout.end, *ends) + _SETTLED_AFTER


def _ticks_are_sparse(journal: Journal, elapsed: float, settled_at: float) -> bool:
    """Deep inside an outage, and long after everything. Never while a provider may be found to be back."""
    scenario = journal.scenario
    now, rows = START + elapsed, ((row, journal.by_id[id]) for id, row in journal.due.items())
    if any(_fallback_at(journal.by_id[id]) <= now + _LOOK_AHEAD for id in journal.due):
        return False
    could_go = [history for row, history in rows if _could_go_now(scenario, row, history, now)]
    if elapsed >= settled_at:
        waits = any(map(_waits_for_a_provider, journal.due.values()))
        return not waits and all(_is_long_in_doubt(journal, history, now) for history in could_go)
    if could_go:
        return False
    spans = [outage.span for outage in scenario.outages]
    deep = all(span.start + _OUTAGE_EDGE < elapsed < span.end - _OUTAGE_EDGE for span in spans)
    code_is_alive = any(one.ttl < DAY and Span(one.at, one.ttl).holds(elapsed) for one in scenario.intents)
    return bool(spans) and deep and not code_is_alive


def _tick(steps: Steps, drain: Function, minute: int) -> None:
    finished = steps.journal.runs_finished
    with suppress(InvocationFailed):
        if drain.invoke({})["status"] == "ok":
            finished[minute] = min(finished[minute], steps.loop.now())
