"""Steady traffic through one provider on a virtual clock, followed to the end of each message's life.

Only the messages that are measured go through the stack. The traffic before and after them is written
straight into the provider's list, where it lengthens sweeps but shares none of their cost.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from benchmarks.performance import samples
from benchmarks.performance.virtual import VirtualStack, virtual_stack
from sendledger.drain.run import HALF_TICK
from sendledger.message.times import DAY, MINUTE
from sendledger_contract.states import Channel
from sendledger_local.simulator import Fate
from sendledger_local.simulator.records import Draft

Result = TypeVar("Result")

A_DAY = 100_000
QUICK, LATE, NEVER = Fate(after=5), Fate(after=10 * MINUTE), Fate("no_receipt")
MIX = {QUICK: 94, LATE: 5, NEVER: 1}  # Of each hundred.


def mixed(count: int) -> list[Fate]:
    return [NEVER if n % 100 == 50 else LATE if n % 20 == 7 else QUICK for n in range(count)]


class Traffic:
    def __init__(self, stack: VirtualStack, provider: str, channel: Channel) -> None:
        self.stack, self.provider, self.channel = stack, provider, channel
        self.loop, self.simulator = stack.loop, stack.simulator
        self._serial = 0

    def fill_list(self, since: float, until: float, a_day: int = A_DAY) -> None:
        to = "other@example.com" if self.channel == "email" else "+12025560000"
        draft = Draft(channel=self.channel, to=to, sender=to, subject="Other", text="Other")
        for number in range(math.ceil((until - since) * a_day / DAY)):
            self.simulator.add_to_list(self.provider, draft, since + number * DAY / a_day)

    def send(self, fates: Sequence[Fate], *, at_once: bool = False) -> set[str]:
        """Sends them evenly while the drain runs, or all before its next run. Gives their recipients."""
        began, recipients = self.loop.now(), set()
        gap = 0.1 if at_once else DAY / A_DAY
        for number, fate in enumerate(fates):
            request = (samples.plain_email if self.channel == "email" else samples.sms)(self._serial)
            self._serial += 1
            self.simulator.set_fate(fate.kind, to=request["to"], after=fate.after, then_after=fate.then_after)
            self.loop.spawn(partial(self.stack.post, "/v1/messages", request), number * gap)
            recipients.add(request["to"])
        self.run_until(began + len(fates) * gap + (1 if at_once else 0))
        return recipients

    def run_until(self, end: float) -> None:
        while (tick := _next_tick(self.loop.now())) <= end:
            self.loop.sleep_until(tick)
            self.stack.run_drain()
        self.loop.sleep_until(end)

    def follow_to_the_end(self) -> None:
        """Leaves out the runs that would find nothing to do."""
        filled_to, cutoff = self.loop.now(), self.loop.now() + self.stack.runtime.settings.poll_cutoff_seconds
        self.loop.sleep(1)  # For the last send to end.
        while (due_at := self.stack.dynamodb.first_due_at()) is not None:
            looks = (
                cursor.due_at
                for cursor in self.stack.runtime.store.cursors.get(self.loop.now()).sweeps.values()
            )
            next_at = min([due_at, *filter(None, looks)])
            self.loop.sleep_until(_next_tick(max(next_at - 0.001, self.loop.now())))
            if self.loop.now() <= cutoff:  # No sweep comes after that.
                self.fill_list(filled_to, self.loop.now())
                filled_to = self.loop.now()
            self.stack.run_drain()


def _next_tick(now: float) -> float:
    return (now // HALF_TICK + 1) * HALF_TICK


def with_traffic(provider: str, channel: Channel, script: Callable[[Traffic], Result]) -> Result:
    routes: dict[str, list[str]] = {"email": [], "sms": [], channel: [provider]}
    results = []
    with virtual_stack(routes["email"], routes["sms"]) as stack:
        stack.loop.spawn(lambda: results.append(script(Traffic(stack, provider, channel))))
        stack.loop.run()
        errors = [line for line in stack.log.getvalue().splitlines() if '"level":"ERROR"' in line]
        assert not errors, errors[0]
    return results[0]
