"""Two common ways to send, on the soak's scenarios and provider faults. Nothing else ever fails them."""

from collections import Counter
from collections.abc import Callable
from itertools import count

from sendledger.domain.content import Content
from sendledger.providers.base import Envelope
from sendledger.providers.http import Session, new_client
from sendledger_local.clock import LocalClock
from soak.figures import REFUSED_FOR_GOOD
from soak.loop import START
from soak.provider_edge import simulated
from soak.scenario import Intent, Scenario

Send = Callable[[], str]  # Makes one call, under no key or a new one, and gives its outcome.
Wait = Callable[[float], None]
Policy = Callable[[Send, Wait], bool]  # Says whether the message is recorded as sent.


def try_once(send: Send, wait: Wait) -> bool:
    return send() == "accepted"


def send_again(send: Send, wait: Wait) -> bool:
    """It is patient enough to outlast an hour's outage, and stops at a refusal for good."""
    for attempt in range(1, 14):
        if (outcome := send()) in ("accepted", "permanent", "suppressed"):
            return outcome == "accepted"
        wait(2**attempt)
    return False


BASELINES: dict[str, Policy] = {"Send again on any error": send_again, "Try once": try_once}


def measure(scenario: Scenario, policy: Policy) -> Counter[str]:
    return sum((_one_message(scenario, intent, policy) for intent in scenario.intents), Counter())


def _one_message(scenario: Scenario, intent: Intent, policy: Policy) -> Counter[str]:
    clock, keys = LocalClock(frozen=True, start=START + intent.at + intent.delay), count()
    simulator, providers = simulated(scenario, clock)
    provider, client = providers().route(intent.channel)[0], new_client(simulator.transport())
    simulator.choose_fault = lambda call: scenario.send_fault(
        intent, len(simulator.calls) - 1, call.provider, call.at - START
    )
    sender, content = providers().senders[intent.channel], Content(subject=intent.text, text=intent.text)

    def send() -> str:
        envelope = Envelope(intent.channel, intent.to, sender, content, "baseline", f"try-{next(keys)}", 3600)
        return provider.send(Session(client, 10, clock.now()), envelope).outcome

    recorded_as_sent = policy(send, lambda seconds: clock.move_to(clock.now() + seconds))
    copies, faults = len(simulator.inbox), {call.fault.kind for call in simulator.calls if call.fault}
    return Counter(
        messages=1,
        send_faulted=int(bool(faults)),
        unsent=int(not copies and not faults & REFUSED_FOR_GOOD),
        duplicate=max(copies - 1, 0),
        false_state=int(recorded_as_sent != bool(copies)),
    )
