"""The way from the simulated SES to the stack: the default bus, and the template's two rules on it."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from sendledger.infra.clock import Clock
from sendledger.providers.base import Deployment
from sendledger_local import template
from sendledger_local.bus import envelope
from sendledger_local.isolation import ACCOUNT, REGION
from sendledger_local.patterns import matches
from sendledger_local.simulator import Copy
from sendledger_local.simulator.services.ses_events import SesEvent, published

# A stack with EnableSes=true. Locally, `!Ref X` is X, so the configuration set is named for its resource.
SIMULATED_DEPLOYMENT = Deployment(ACCOUNT, REGION, "SesConfigurationSet")
# Options for `Simulator.document` that make an SES entry use the functions' role, and so get events.
UNDER_THE_ROLE = {"access_key_id": None, "secret_access_key": None}
Deliver = Callable[[dict[str, Any], float], object]


class SesRule:
    """Add `publish` to `Simulator.on_accept`. `enqueue` is given a queue message and the time it arrives,
    and `invoke` likewise an invocation of the drain.

    `delays` says how late each delivery of an event is: `[]` loses it, and `[0, 0]` doubles it.
    """

    def __init__(self, clock: Clock, enqueue: Deliver, invoke: Deliver) -> None:
        self.delays: Callable[[SesEvent], Iterable[float]] = lambda event: [0]
        self._clock = clock
        self._enqueue = enqueue
        self._invoke = invoke
        self._spec = template.ses_rule_spec()
        self._recipient_rule = template.ses_recipient_rule()

    def publish(self, copy: Copy) -> None:
        for event in published(copy):
            on_bus = envelope(self._clock, "aws.ses", event.detail_type, event.detail)
            if body := self.transformed(on_bus):
                for delay in self.delays(event):
                    self._enqueue(body, event.receipt.at + delay)
                    if invocation := self.invocation(on_bus):
                        self._invoke(invocation, event.receipt.at + delay)

    def invocation(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """What the drain is given at once, for an event about some of several recipients."""
        pattern, path = self._recipient_rule
        return _at_path(event, path) if matches(pattern, event) else None

    def transformed(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """The queue message for an event on the bus, or None if the rule does not match it."""
        if not matches(self._spec.pattern, event):
            return None

        def fill(placeholder: re.Match[str]) -> str:
            value = _at_path(event, self._spec.paths[placeholder[1]])
            return value if isinstance(value, str) else json.dumps(value)

        return dict(json.loads(re.sub(r"<(\w+)>", fill, self._spec.template)))


def _at_path(event: dict[str, Any], path: str) -> Any:
    value: Any = event
    try:
        for step in re.findall(r"\w+", path):
            value = value[int(step) if step.isdigit() else step]
    except LookupError:
        return ""
    return value
