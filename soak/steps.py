"""Every call out of a function passes through here, where it takes time and where the function may die."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from soak.faults import Faults, Moment, Step
from soak.journal import Journal
from soak.loop import Death, Loop, current_task


@dataclass
class Steps:
    loop: Loop
    faults: Faults
    journal: Journal
    rng: random.Random

    @contextmanager
    def taking(self, step: Step, seconds: float) -> Iterator[None]:
        """The block is what the far side does. `seconds` is the usual time each way."""
        self._pass(step, "before", seconds)
        try:
            yield
        finally:
            self._pass(step, "after", seconds)

    def _pass(self, step: Step, moment: Moment, seconds: float) -> None:
        task = current_task()
        invocation = task.invocation
        assert invocation
        self._check_alive()
        if self.faults.dies(step, moment):
            self.journal.note_fault(f"died_{moment}", task.trail.about[:1])
            self.journal.note_struck(task.trail.about[:1], self.loop.now())
            invocation.dead = True
            raise Death
        if stall := self.faults.stall(step, moment):
            self.journal.note_fault("stalled", task.trail.about[:1])
            self.journal.note_struck(task.trail.about[:1], self.loop.now(), stall)
            invocation.stalled = True
        self.loop.sleep(stall + seconds * self.rng.uniform(0.3, 2))
        if moment == "after":  # A request that has left arrives, whatever becomes of its sender.
            self._check_alive()

    def _check_alive(self) -> None:
        invocation = current_task().invocation
        assert invocation
        if invocation.dead or (self.loop.now() > invocation.deadline and not invocation.stalled):
            raise Death
