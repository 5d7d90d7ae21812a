"""The HTTP transport between the adapters and the provider simulator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import httpx

from sendledger.doubt.resolve import Resolver
from sendledger.outcome.sources.list_walk import ListWalker
from sendledger.providers import http
from sendledger.providers.vendors.wire import REFERENCE_FIELD
from sendledger_local.simulator import Call, Copy, Fault, Simulator
from soak.faults import Step
from soak.journal import Exchange, History
from soak.loop import Purpose, current_task
from soak.providers import has_new_credential
from soak.steps import Steps

_ONE_WAY_SECONDS = 0.05


@contextmanager
def purposes_marked() -> Iterator[None]:
    """A sweep can make the same request as a search, and a look for a witness the same as a poll."""

    def marked(method: Callable[..., object], purpose: Purpose) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            trail = current_task().trail
            trail.purpose = purpose
            try:
                return method(*arguments)
            finally:
                trail.purpose = None

        return call

    with (
        patch.object(ListWalker, "walk", marked(ListWalker.walk, "sweep")),
        patch.object(Resolver, "resolve", marked(Resolver.resolve, "doubt")),
    ):
        yield


class ProviderEdge(httpx.BaseTransport):
    def __init__(self, steps: Steps, simulator: Simulator) -> None:
        self._steps = steps
        self._journal = steps.journal
        self._simulator = simulator

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        loop, task = self._steps.loop, current_task()
        trail, invocation, left_at = task.trail, task.invocation, loop.now()
        assert invocation
        timeout_at = left_at + http._deadline.get() - loop.monotonic()
        cleared, trail.cleared = trail.cleared, None
        request.read()
        met: list[Exchange] = []

        def meet(call: Call) -> Fault | None:
            before = cleared, trail.claimed_at, frozenset(trail.looked_up)
            met.append(Exchange(call, left_at, invocation, *before, has_new_credential(call)))
            return self._meet(met[0])

        step = Step(f"provider {'send' if request.content else 'read'}", True)
        with self._steps.taking(step, _ONE_WAY_SECONDS):
            self._simulator.choose_fault = meet
            try:
                response = self._simulator.handle(request)
            except httpx.ReadTimeout:
                loop.sleep_until(timeout_at)
                raise
            finally:
                for exchange in met:
                    exchange.ended_at = loop.now()
            for exchange in met:
                exchange.shown = self._shown(exchange, response)
                if exchange.call.kind == "feed":
                    self._journal.feed_pages.append(
                        (exchange, "" if exchange.fault else response.text.lower())
                    )
            return response

    def _meet(self, exchange: Exchange) -> Fault | None:
        """Files the call under its messages, and chooses its fault."""
        call = exchange.call
        if call.kind == "probe":
            self._journal.tally[f"{call.provider} probe"] += 1
            self._journal.probes.append(exchange)
            return self._journal.scenario.probe_fault(call.provider, self._steps.loop.monotonic())
        if call.kind == "feed" or current_task().trail.purpose == "sweep":
            return self._bulk_read(call)
        histories, fault = self._send(exchange) if call.kind == "send" else self._look_up(exchange)
        if fault:
            self._journal.note_fault(fault.kind, (id for history in histories for id in history.ids))
        self._journal.tally[f"{call.provider} {call.kind}"] += 1
        return fault

    def _bulk_read(self, call: Call) -> Fault | None:
        scenario, elapsed = self._journal.scenario, self._steps.loop.monotonic()
        fault = scenario.outage(call.provider, elapsed, sending=False)
        if elapsed >= scenario.bulk.gone_at:
            fault = Fault("no_plan")
        elif scenario.bulk.failing.holds(elapsed):
            fault = Fault("error_before")
        elif not fault and (kind := self._steps.faults.at_read(may_mislead=call.kind != "feed")):
            fault = Fault(kind)
        what = "feed" if call.kind == "feed" else "sweep"
        self._journal.tally[f"{call.provider} {what}{' failed' if fault else ''}"] += 1
        return fault

    def _send(self, exchange: Exchange) -> tuple[list[History], Fault | None]:
        call, journal = exchange.call, self._journal
        assert call.draft
        history = journal.sender_of(call.draft, current_task().trail)
        intent, elapsed = history.intent, self._steps.loop.monotonic()
        fault = journal.scenario.send_fault(intent, len(history.sends), call.provider, elapsed)
        history.sends.append(exchange)
        later = {intent.to: intent.later_fate} if intent.later_fate and history.made else {}
        self._simulator.choose_fate = lambda copy: intent.fates | later
        return [history], fault

    def _look_up(self, exchange: Exchange) -> tuple[list[History], Fault | None]:
        """A thread reads many records, so what it asks the provider says which of them a call is about."""
        call, journal, trail = exchange.call, self._journal, current_task().trail
        journal.lookups.append(exchange)
        in_hand = [journal.by_id[id] for id in sorted(trail.touched) if id in journal.by_id]
        searched = [one for one in in_hand if one.state == "unresolved" and _would_find(call, one)]
        for history in searched:
            history.searches.append(exchange)
        latest = [journal.by_id[id] for id in trail.about if id in journal.by_id]
        read = _read_by(call, in_hand, latest)
        for history in read:
            history.reads.append(exchange)
            trail.looked_up.add(history.intent.to)
            row = journal.due.get(history.ids[0])
            if row and row.at <= call.at and trail.purpose != "doubt":
                history.polls.append(exchange)
        if call.kind == "search":  # SendGrid is read through its search, which may name only the recipient.
            trail.looked_up.add(call.to)
        if call.kind == "account":
            read = latest[:1]  # It was asked on the way to reading this one.
        fault = journal.scenario.outage(call.provider, self._steps.loop.monotonic(), sending=False)
        kind = self._steps.faults.at_read(may_mislead=call.kind == "read" and bool(read))
        if kind and not fault:  # Also a look for a witness, or at whether the account is the same.
            for history in (one for one in in_hand if one.state == "unresolved"):
                history.unanswered.append((call.at, call.at))
        return searched + read, fault or (Fault(kind) if kind else None)

    def _shown(self, exchange: Exchange, response: httpx.Response) -> list[Copy]:
        call = exchange.call
        if call.kind in ("send", "probe") or exchange.fault not in (None, "stale") or not response.is_success:
            return []
        words = f"{call.request.url} {response.text}"
        sunk = (probe.call.copy for probe in self._journal.probes if probe.call.copy)
        copies = (*self._simulator.inbox, *self._simulator.dropped, *sunk)
        return [copy for copy in copies if copy.ids[0] in words and copy.account == call.account]


def _would_find(call: Call, history: History) -> bool:
    """Whether this is a search that covers the message. Some archives can only be listed whole."""
    if call.kind != "search":
        return False
    if reference := call.request.url.params.get(f"metadata_{REFERENCE_FIELD}"):
        return bool(reference.startswith(history.ids[0]))
    return call.to in (None, *history.intent.addresses)


def _read_by(call: Call, in_hand: list[History], latest: list[History]) -> list[History]:
    """The messages whose copy a call reads. Some reads name only a bounce or a recipient."""
    url = str(call.request.url)
    if named := [one for one in in_hand if any(id in url for id in one.known_ids)]:
        return named
    accepted = [one for one in latest if one.held_ids]
    if (
        call.provider == "sendgrid" and call.to is None
    ):  # With its recipient erased, a read names only a time.
        return [one for one in accepted if one.writes[-1].to is None][:1]
    return [one for one in accepted if call.to in one.intent.addresses][:1]
