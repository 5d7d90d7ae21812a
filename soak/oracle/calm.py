"""When a message had calm, and so by when it was owed a send.

It has calm while a provider would accept it, no pause or rate limit holds it, drain runs are finishing, and
no fault strikes its own calls, writes or worker.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from soak.journal import History, Journal
from soak.loop import START
from soak.oracle import doubts, facts
from soak.oracle.doubts import Doubt
from soak.oracle.spans import Spans, lasted_at, union, without
from soak.scenario import MINUTE, Scenario

ENOUGH, ENOUGH_FOR_A_MISS = 3 * MINUTE, 45 * MINUTE
_FAILURES_IN_AN_OUTAGE = 3


def owed_at(journal: Journal, history: History) -> float:
    """When it had first had enough calm. Never, if that was not before it expired."""
    start, end = facts.ready_at(history), facts.expires_at(history)
    every = doubts.of(journal, history)
    changes = [(one.since, one.missed_at) for one in every]
    if every and history.intent.on_unknown == "resend":
        changes += doubts.needs_a_split(journal, history)
    turns = {at for change in changes for at in change if start < at < end}
    held = [*troubles(journal, history), *facts.pauses(journal, history.intent)]
    return min(
        (
            lasted_at(calm, enough)
            for span in pairwise(sorted({start, end, *turns}) if start < end else ())
            for calm, enough in _ways(journal, history, every, span[0], without([span], held))
        ),
        default=math.inf,
    )


def _ways(
    journal: Journal, history: History, every: list[Doubt], at: float, calm: Spans
) -> Iterator[tuple[Spans, float]]:
    """For each way in which it could go at that time: its calm, and how much of that is enough."""
    anywhere = accepted_anywhere(journal, history, calm)
    if not (in_the_way := doubts.in_the_way(journal, history, every, at)):
        yield anywhere, ENOUGH
        return
    for one in in_the_way:
        ends = [(min(one.key_ends_at, one.account_lost_at), math.inf)]
        checks = _unanswered(journal, history, one) if one.credential_changed_at < math.inf else []
        checks = without(checks, [(START, one.credential_changed_at)])
        yield without(calm, [*_refusing(journal, history, one.provider), *ends, *checks]), ENOUGH
    if all(one.has_archive and not one.has_a_row_alike for one in in_the_way):
        for one in in_the_way:
            lag = 0 if one.provider == "ses" else journal.scenario.search_lag
            gaps = [(one.since, one.last_at + lag), (one.account_lost_at, math.inf), *one.row_is_withheld]
            anywhere = without(anywhere, [*gaps, *_unanswered(journal, history, one)])
        yield anywhere, ENOUGH_FOR_A_MISS


def troubles(journal: Journal, history: History) -> Spans:
    """When runs were not finishing, or a fault had struck the message itself."""
    stop = journal.scenario.blackout
    found = [(START + stop.start, START + stop.end)] if stop.seconds else []
    for minute, finished_at in journal.runs_finished.items():
        if finished_at > (minute + 1) * MINUTE:
            found.append((minute * MINUTE, (minute + 1) * MINUTE))
    found += [(one.at, one.ended_at) for one in facts.claims(history) if one.doubtful]
    # A clear refusal in an outage is the provider's trouble, and another provider may be working.
    planned = (
        send
        for send in history.sends
        if send.fault and not _in_an_outage(journal, send.call.provider, send.call.at)
    )
    found += [(send.left_at, send.ended_at) for send in planned]
    return found + history.struck


def accepted_anywhere(journal: Journal, history: History, calm: Spans) -> Spans:
    scenario, found = journal.scenario, []
    via = scenario.via(history.intent.channel)
    for provider in via:
        gaps = _refusing(journal, history, provider)
        if provider != via[-1]:
            gaps.append((START + scenario.reconfigured_at, math.inf))
        found += without(calm, gaps)
    return union(found)


def outages(scenario: Scenario, provider: str, *, sending: bool = True) -> Spans:
    own = (one for one in scenario.outages if provider in one.providers and (sending or not one.sends_only))
    return [(START + one.span.start, START + one.span.end) for one in own]


def _in_an_outage(journal: Journal, provider: str, at: float) -> bool:
    return any(start <= at < end for start, end in outages(journal.scenario, provider))


def _refusing(journal: Journal, history: History, provider: str) -> Spans:
    """When this provider would not have accepted it, or was not to be asked."""
    found = [*outages(journal.scenario, provider), *facts.provider_pauses(journal, provider)]
    for send in (send for send in history.sends if send.call.provider == provider):
        if (
            send.came_back_at < math.inf and send.sender_is_unregistered
        ) or send.fault in facts.REFUSED_FOR_GOOD:
            found.append((send.left_at, math.inf))
        elif send.call.fault and send.call.fault.retry_after:
            found.append((send.left_at, send.ended_at + float(send.call.fault.retry_after)))
    return [*found, *_runs_of_failures(journal, provider, history.intent.channel)]


def _runs_of_failures(journal: Journal, provider: str, channel: str) -> Iterable[tuple[float, float]]:
    """A provider that fails every call is out, whether the faults were drawn for it or for each message.

    That holds from the third failure in a row, and only while a failing call lasts.
    """
    sends = (
        send for one in journal.histories.values() if one.intent.channel == channel for send in one.sends
    )
    calls = (one for one in (*sends, *journal.probes) if one.call.provider == provider)
    failures = 0
    for one in sorted(calls, key=lambda one: one.ended_at):
        if one.fault and one.fault not in ("rate_limit", *facts.REFUSED_FOR_GOOD):
            failures += 1
            if failures >= _FAILURES_IN_AN_OUTAGE and one.call.kind == "send":
                yield one.left_at, one.ended_at
        elif one.call.kind == "send" and not one.fault:
            failures = 0


def _unanswered(journal: Journal, history: History, doubt: Doubt) -> Spans:
    """When the provider in doubt could not be asked about it. SES is asked by a probe and its event."""
    by_probe = doubt.provider == "ses"
    found = outages(journal.scenario, doubt.provider, sending=by_probe)
    found += facts.provider_pauses(journal, doubt.provider) if by_probe else []
    return found + history.unanswered
