"""Three common ways to send, on the soak's scenarios and provider faults. Nothing else ever fails them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sendledger.providers.base import Envelope
from sendledger.providers.document import Providers
from sendledger.providers.http import Session, new_client
from sendledger_contract.content import Content
from sendledger_local.isolation import isolate_environment
from sendledger_local.simulator import Fault, Simulator
from soak.figures import Result
from soak.loop import START
from soak.oracle import calm
from soak.oracle.facts import REFUSED_FOR_GOOD
from soak.oracle.spans import lasted_at, without
from soak.providers import documents, new_simulator
from soak.scenario import MINUTE, Intent, Scenario

_LONGEST_WAIT = 15 * MINUTE
_LAST_WORDS = ("accepted", "permanent", "suppressed")


@dataclass(frozen=True)
class Policy:
    retries: bool  # After any error but a refusal for good, until the message expires.
    stable_key: bool = False  # Otherwise each call has a new one.


SEND_AGAIN = Policy(retries=True)
STABLE_KEY = Policy(retries=True, stable_key=True)
TRY_ONCE = Policy(retries=False)
BASELINES = {"Send again under a stable key": STABLE_KEY, "Send again": SEND_AGAIN, "Try once": TRY_ONCE}


class _MessageClock:
    """Each message has its own timeline, and all share the parsed documents."""

    def __init__(self) -> None:
        self.time = START

    def now(self) -> float:
        return self.time

    def monotonic(self) -> float:
        return self.time - START

    def sleep(self, seconds: float) -> None:
        self.time += seconds


def measure(scenario: Scenario, policy: Policy) -> Result:
    isolate_environment()  # The SES adapter looks for credentials, and keeps what it finds.
    total, clock = Result(), _MessageClock()
    providers = documents(scenario, clock)
    for intent in scenario.intents:
        clock.time = START + intent.at + intent.delay
        simulator = new_simulator(scenario, clock)
        recorded_as_sent = _send(scenario, intent, policy, simulator, providers)
        total.add(_outcome(scenario, intent, simulator, recorded_as_sent))
    return total


def _send(
    scenario: Scenario,
    intent: Intent,
    policy: Policy,
    simulator: Simulator,
    providers: Callable[[], Providers],
) -> bool:
    """It stays with the provider and the sender that it began with, and takes up a new credential."""
    clock, client = simulator.clock, new_client(simulator.transport())
    name, sender = providers().route(intent.channel)[0].name, providers().senders[intent.channel]
    content, expires_at = Content(subject=intent.text, text=intent.text), clock.now() + intent.ttl
    attempt, outcome = 0, ""
    last_fault: Fault | None = None
    simulator.choose_fault = lambda call: last_fault
    while clock.now() < expires_at:
        fault = scenario.send_fault(intent, attempt, name, clock.monotonic())
        # To save time, a call that would only meet the same outage again is not made.
        if not (fault and fault is last_fault):
            last_fault, key = fault, "stable" if policy.stable_key else f"try-{attempt}"
            envelope = Envelope(intent.channel, intent.to, sender, content, "baseline", key, 3600)
            outcome = providers().by_name[name].send(Session(client, 10, clock.now()), envelope).outcome
        if outcome in _LAST_WORDS or not policy.retries:
            break
        attempt += 1
        clock.sleep(min(2**attempt, _LONGEST_WAIT))
    return outcome == "accepted"


def _owed_at(scenario: Scenario, intent: Intent, simulator: Simulator) -> float:
    """By the oracle's measure of calm, at the one provider that it uses."""
    due_at = START + intent.at + intent.delay
    gaps = calm.outages(scenario, simulator.calls[0].provider)
    gaps += [
        (call.at, call.at + float(call.fault.retry_after or 0)) for call in simulator.calls if call.fault
    ]
    return lasted_at(without([(due_at, due_at + intent.ttl)], gaps), calm.ENOUGH)


def _outcome(scenario: Scenario, intent: Intent, simulator: Simulator, recorded_as_sent: bool) -> Result:
    result, copies = Result(), simulator.inbox
    faults = {call.fault.kind for call in simulator.calls if call.fault}
    result.figures.update(
        wanted=1,
        send_faulted=int(bool(faults)),
        duplicate=max(len(copies) - 1, 0),
        false_state=int(recorded_as_sent != bool(copies)),
    )
    owed_at = _owed_at(scenario, intent, simulator)
    if copies:
        result.figures["late"] += owed_at < copies[0].accepted_at
    else:
        result.unsent[
            "refused" if faults & REFUSED_FOR_GOOD else "stranded" if owed_at < math.inf else "no_calm"
        ] += 1
    for outage in scenario.outages_of(intent.channel):
        if copies and intent.at + intent.delay < outage.span.end <= copies[0].accepted_at - START:
            result.delays.append(copies[0].accepted_at - START - outage.span.end)
    return result
