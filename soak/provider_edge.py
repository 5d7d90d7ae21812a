"""The HTTP transport between the adapters and the provider simulator."""

import json
from collections.abc import Callable

import httpx

from sendledger.infra.clock import Clock
from sendledger.providers import http
from sendledger.providers.document import Providers, parse_document
from sendledger_local.simulator import Call, Fault, Simulator
from soak.faults import Step
from soak.journal import Exchange, History
from soak.loop import START, current_task
from soak.scenario import Scenario
from soak.steps import Steps

_ONE_WAY_SECONDS = 0.05
_NO_LIMIT = 1e12


def simulated(scenario: Scenario, clock: Clock) -> tuple[Simulator, Callable[[], Providers]]:
    """The simulator, and the providers document as it stands at the time."""
    simulator = Simulator(clock)
    simulator.magic, simulator.search_lag = False, scenario.search_lag
    names = dict.fromkeys(scenario.email + scenario.sms)
    simulator.ignores_keys = set() if scenario.keys else set(names)
    rate = scenario.rate or _NO_LIMIT
    options = {
        name: {"trust_idempotency": scenario.keys, "send_rate": rate, "read_rate": rate} for name in names
    }
    document = simulator.document(
        "https://simulator.invalid", email=scenario.email, sms=scenario.sms, **options
    )
    before = parse_document(json.dumps(document))
    document["email"] = {"via": scenario.email[-1:], "from": "Store <store@example.com>"}
    document["sms"] = {"via": scenario.sms[-1:], "from": "+18005550100"}
    after = parse_document(json.dumps(document))
    return simulator, lambda: before if clock.now() < START + scenario.reconfigured_at else after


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
        with self._steps.taking(
            Step(f"provider {'send' if request.content else 'read'}", True), _ONE_WAY_SECONDS
        ):
            self._simulator.choose_fault = self._meeting(
                lambda call: Exchange(
                    call, left_at, invocation, cleared, trail.claimed_at, frozenset(trail.looked_up)
                )
            )
            try:
                return self._simulator.handle(request)
            except httpx.ReadTimeout:
                loop.sleep_until(timeout_at)
                raise

    def _meeting(self, describe: Callable[[Call], Exchange]) -> Callable[[Call], Fault | None]:
        """Files the call under its messages, and chooses its fault."""

        def meet(call: Call) -> Fault | None:
            exchange = describe(call)
            histories, fault = self._send(exchange) if call.kind == "send" else self._read(exchange)
            if fault:
                self._journal.note_fault(fault.kind, (id for history in histories for id in history.ids))
            self._journal.tally[f"{call.provider} {call.kind}"] += 1
            return fault

        return meet

    def _send(self, exchange: Exchange) -> tuple[list[History], Fault | None]:
        call, journal = exchange.call, self._journal
        history = journal.sender_of(call, current_task().trail)
        intent, elapsed = history.intent, self._steps.loop.monotonic()
        fault = journal.scenario.send_fault(intent, len(history.sends), call.provider, elapsed)
        history.sends.append(exchange)
        self._simulator.choose_fate = lambda copy: intent.fate
        return [history], fault

    def _read(self, exchange: Exchange) -> tuple[list[History], Fault | None]:
        call, journal, trail = exchange.call, self._journal, current_task().trail
        url = str(call.request.url)
        in_hand = [journal.by_id[id] for id in dict.fromkeys(trail.about) if id in journal.by_id]
        named = [one for one in in_hand if any(id in url for copy in one.copies for id in copy.ids)]
        histories = named or in_hand[:1]
        searching = any(one.state == "unresolved" for one in histories)
        for history in histories:
            (history.searches if searching else history.reads).append(exchange)
            trail.looked_up.add(history.intent.to)
        fault = journal.scenario.outage(call.provider, self._steps.loop.monotonic())
        kind = self._steps.faults.at_read(may_mislead=call.kind == "read" and not searching)
        return histories, fault or (Fault(kind) if kind else None)
