"""The table's stream, with its shards. Nothing waits on it, so it is delivered once all else is quiet."""

import random
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sendledger_local import template
from sendledger_local.function import Function, InvocationFailed
from soak.emulator import Json
from soak.faults import Moment, RandomFaults, Step
from soak.loop import START, Loop, Task
from soak.scenario import DAY, HOUR, MINUTE
from soak.steps import Steps

_SHARDS = 4
_WEEK = 7 * DAY
_TRIES = 30


@dataclass(frozen=True)
class WrongClock:
    loop: Loop
    ahead: float

    def now(self) -> float:
        return self.loop.now() + self.ahead

    def monotonic(self) -> float:
        return self.loop.monotonic()

    def sleep(self, seconds: float) -> None:
        self.loop.sleep(seconds)


def wrong_clock(steps: Steps) -> WrongClock:
    """For one instance of the publisher."""
    return WrongClock(steps.loop, steps.rng.choice((0, 0.5, -0.5, 10 * MINUTE, -10 * MINUTE)))


class _LateWriters(RandomFaults):
    """The usual faults, and many more stalls and deaths around a write."""

    def dies(self, step: Step, moment: Moment) -> bool:
        return (step.name == "PutItem" and self._chance(0.05)) or super().dies(step, moment)

    def stall(self, step: Step, moment: Moment) -> float:
        if (step.name, moment) == ("PutItem", "before") and self._chance(0.2):
            return self._rng.choice((1, 40, 20 * MINUTE, 5 * HOUR, 15 * HOUR))
        return super().stall(step, moment)


def deliver_stream(steps: Steps, publish: Function, reader: Callable[[list[Task]], None]) -> None:
    """`reader` runs meanwhile, and is given the shards' tasks."""
    loop, changes, size = steps.loop, steps.journal.unpublished, template.stream_spec().batch_size
    rng = random.Random(f"stream {steps.journal.scenario.seed}")
    shards = [[changes[start : start + size] for start in range(0, len(changes), size)]]
    if isinstance(steps.faults, RandomFaults):
        steps.faults = _LateWriters(steps.journal.scenario.seed)
        shards = [_batches(changes, shard, rng) for shard in range(_SHARDS)]
        # The event log starts anew each week, so late writes are hardest just before that.
        if loop.now() < START + 2 * _WEEK:
            loop.sleep(-(loop.now() + MINUTE) % _WEEK)
    reader([loop.spawn(partial(_deliver, steps, publish, batches, rng)) for batches in shards])


def _batches(changes: list[Json], shard: int, rng: random.Random) -> list[list[Json]]:
    """An item's changes stay in one shard, and in order."""
    batches: list[list[Json]] = []
    for change in changes:
        if zlib.crc32(change["dynamodb"]["Keys"]["pk"]["S"].encode()) % _SHARDS == shard:
            if not batches or rng.random() < 0.05 or len(batches[-1]) == template.stream_spec().batch_size:
                batches.append([])
            batches[-1].append(change)
    return batches


def _deliver(steps: Steps, publish: Function, batches: list[list[Json]], rng: random.Random) -> None:
    """A batch is delivered until it succeeds, at times while its last invocation is still stalled."""
    for batch in batches:
        succeeded: list[bool] = []
        for _ in range(_TRIES):
            invocation = steps.loop.spawn(partial(_invoke, publish, batch, succeeded))
            steps.loop.join(invocation, rng.choice((publish.timeout_seconds, None)))
            if succeeded:
                break
            steps.journal.note_fault("batch_retried")


def _invoke(publish: Function, batch: list[Json], succeeded: list[bool]) -> None:
    try:
        publish.invoke({"Records": batch})
    except InvocationFailed:
        return
    succeeded.append(True)
