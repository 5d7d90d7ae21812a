"""What goes wrong around the functions. Faults of send calls belong to the scenario."""

import random
from dataclasses import dataclass, field
from typing import Literal

from sendledger_local.simulator import FaultKind
from soak.scenario import HOUR, MINUTE
from soak.stories import pick

LATEST_LANDING = 5  # Seconds after which a write that timed out will never land.

Moment = Literal["before", "after"]
TableFault = Literal[
    "throttled",  # Once or twice, which boto3 rides out.
    "throttled_hard",  # Past boto3's retries.
    "reply_lost",  # The write lands, and boto3 sends it again.
    "reply_lost_for_good",  # The write lands, and the function gets an error.
    "lands_late",  # The write times out, and lands after boto3's repeat.
    "half_done",  # A batch comes back with unprocessed items.
    "stale_index",
]
QueueFault = Literal["queue_lost", "queue_doubled", "queue_refused"]


@dataclass(frozen=True)
class Step:
    """One call out of a function."""

    name: str
    acts: bool  # A write, or a call to a provider.


class Faults:
    """None at all."""

    def dies(self, step: Step, moment: Moment) -> bool:
        return False

    def stall(self, step: Step, moment: Moment) -> float:
        return 0

    def at_table(self, operation: str, writes: bool, on_index: bool) -> TableFault | None:
        return None

    def at_read(self, may_mislead: bool) -> FaultKind | None:
        return None

    def at_queue(self) -> QueueFault | None:
        return None

    def bus_refuses(self) -> bool:
        return False

    def ses_event_delays(self) -> list[float]:
        """How late each delivery of one event is. With none, it is lost."""
        return [0.5]

    def overlapping_tick(self) -> float | None:
        """How long after a tick a second one comes."""
        return None

    def tick_gap(self, elapsed: float) -> float:
        """The least time to the next tick that has only polls to make."""
        return MINUTE


@dataclass
class Interruption(Faults):
    """Kills a function, or stalls it, at the nth step of the run that acts. `steps` lists those seen."""

    nth: int = -1
    moment: Moment = "before"
    stall_seconds: float = 0
    steps: list[str] = field(default_factory=list)
    struck: bool = False

    def dies(self, step: Step, moment: Moment) -> bool:
        if step.acts and moment == "before":
            self.steps.append(step.name)
        return not self.stall_seconds and self._strikes(step, moment)

    def stall(self, step: Step, moment: Moment) -> float:
        return self.stall_seconds if self.stall_seconds and self._strikes(step, moment) else 0

    def _strikes(self, step: Step, moment: Moment) -> bool:
        strikes = step.acts and not self.struck and moment == self.moment and len(self.steps) > self.nth >= 0
        self.struck |= strikes
        return strikes


_READ_FAULTS: dict[FaultKind, float] = {
    "timeout_before": 2,
    "drop_before": 1,
    "trickle": 0.5,
    "error_before": 2,
    "html_before": 1,
    "empty_before": 1,
    "empty_json_before": 1,
    "rate_limit": 2,
    "no_plan": 0.5,
}
_SES_EVENT_DELAYS = {0.01: 10, 0.5: 70, 20: 10, 5 * MINUTE: 6, 25 * MINUTE: 4}


class RandomFaults(Faults):
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(f"faults {seed}")
        self._queue_loss = self._rng.choice((0.1, 0.1, 0.1, 1))

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def dies(self, step: Step, moment: Moment) -> bool:
        return step.acts and self._chance(0.012 if step.name == "provider send" else 0.003)

    def stall(self, step: Step, moment: Moment) -> float:
        if not self._chance(0.01 if step.name == "provider send" else 0.001):
            return 0
        # Nothing can tell a send that is held up for hours on its way from one that never went.
        on_its_way = (step.name, moment) == ("provider send", "before")
        return self._rng.choice((20, 70, 4 * MINUTE) if on_its_way else (20, 70, 15 * MINUTE, 7 * HOUR))

    def at_table(self, operation: str, writes: bool, on_index: bool) -> TableFault | None:
        if not self._chance(0.025):
            return None
        weights: dict[TableFault, float] = {"throttled": 3, "throttled_hard": 0.1 if on_index else 2}
        if writes:
            weights |= {"reply_lost": 4, "reply_lost_for_good": 2, "lands_late": 1}
        if operation.startswith("Batch"):
            weights["half_done"] = 3
        if on_index:
            weights["stale_index"] = 10
        fault: TableFault = pick(self._rng, weights)
        return fault

    def at_read(self, may_mislead: bool) -> FaultKind | None:
        if not self._chance(0.04):
            return None
        fault: FaultKind = pick(
            self._rng, _READ_FAULTS | ({"stale": 2, "not_found": 1} if may_mislead else {})
        )
        return fault

    def at_queue(self) -> QueueFault | None:
        if self._chance(self._queue_loss):
            return "queue_lost"
        fault: QueueFault | None = pick(self._rng, {None: 85, "queue_doubled": 12, "queue_refused": 3})
        return fault

    def bus_refuses(self) -> bool:
        return self._chance(0.15)

    def ses_event_delays(self) -> list[float]:
        deliveries = pick(self._rng, {0: 8, 1: 84, 2: 8})
        return [pick(self._rng, _SES_EVENT_DELAYS) for _ in range(deliveries)]

    def overlapping_tick(self) -> float | None:
        return self._rng.choice((0, 0.05, 1)) if self._chance(0.1) else None

    def tick_gap(self, elapsed: float) -> float:
        # Ever more of them go missing, which is also what keeps a run of three days short.
        return max(MINUTE, min(elapsed * self._rng.uniform(0.05, 0.35), 2 * HOUR))
