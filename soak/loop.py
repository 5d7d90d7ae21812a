"""Virtual time. One task runs at a time, until it sleeps, so a seed always gives the same interleaving."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any, Literal, Self

from greenlet import getcurrent, greenlet

START = datetime(2031, 3, 4, 9, tzinfo=UTC).timestamp()


class Death(BaseException):
    """The function was killed. No `except Exception` sees this."""


@dataclass
class Invocation:
    function: str
    began: float
    deadline: float
    dead: bool = False
    stalled: bool = False  # It outlives its deadline, and its leases.
    troubled: bool = False  # A call of its to AWS met a fault.


@dataclass(frozen=True)
class Entry:
    """Of the suppression list."""

    kind: str
    topic: str | None
    tenant: str | None = None


@dataclass(frozen=True)
class SuppressionRead:
    at: float
    found: dict[str, list[Entry]]  # By the partition of each recipient that it asked about.


Purpose = Literal["sweep", "doubt"]  # Why a thread asks a provider, where its requests do not show that.


@dataclass
class Trail:
    """What one thread of an invocation has been seen to do."""

    about: list[str] = field(default_factory=list)  # The messages that its latest call to the table named.
    touched: set[str] = field(default_factory=set)  # And those that any of its calls named.
    claimed: str | None = None  # The message that it last stored as `sending`.
    claimed_at: float = 0
    cleared: SuppressionRead | None = None  # Made since its last provider call.
    half_read: bool = False  # Its next read is the rest of that one.
    looked_up: set[str | None] = field(default_factory=set)  # Recipients read about since the claim.
    chosen_fault: str | None = None  # For the request that botocore is about to make.
    purpose: Purpose | None = None
    throttled: int = 0  # How many of its next requests DynamoDB will refuse.


class Task(greenlet):
    def __init__(self, run: Callable[[], object], parent: greenlet, invocation: Invocation | None) -> None:
        super().__init__(run, parent)
        self.invocation = invocation
        self.trail = Trail()
        self.alarm = 0  # The one entry of the agenda that may wake it.
        self.waiter: Task | None = None


def current_task() -> Task:
    task = getcurrent()
    assert isinstance(task, Task)
    return task


class Loop:
    """The stack's clock. It also stands in for the `time` module."""

    def __init__(self) -> None:
        self._elapsed = 0.0
        self._agenda: list[tuple[float, int, Task]] = []
        self._alarms = count(1)
        self._main = getcurrent()

    def now(self) -> float:
        return START + self._elapsed

    def monotonic(self) -> float:
        return self._elapsed

    def sleep(self, seconds: float) -> None:
        self._wake(current_task(), seconds)
        self._main.switch()

    def sleep_until(self, moment: float) -> None:
        self.sleep(moment - self.now())

    def spawn(self, run: Callable[[], object], delay: float = 0, within: Invocation | None = None) -> Task:
        task = Task(run, self._main, within)
        self._wake(task, delay)
        return task

    def join(self, task: Task, patience: float | None = None) -> None:
        if task.dead:
            return
        task.waiter = current_task()
        if patience is None:
            self._main.switch()
        else:
            self.sleep(patience)
        task.waiter = None

    def next_event(self) -> float | None:
        """When some other task next runs."""
        while self._agenda and self._agenda[0][1] != self._agenda[0][2].alarm:
            heapq.heappop(self._agenda)
        return START + self._agenda[0][0] if self._agenda else None

    def run(self) -> None:
        while self.next_event() is not None:
            self._elapsed, _, task = heapq.heappop(self._agenda)
            task.switch()
            if task.dead and task.waiter is not None:
                self._wake(task.waiter, 0)

    def _wake(self, task: Task, delay: float) -> None:
        task.alarm = next(self._alarms)
        heapq.heappush(self._agenda, (self._elapsed + max(delay, 0), task.alarm, task))


class TaskPool:
    """Stands in for `ThreadPoolExecutor`."""

    def __init__(self, loop: Loop, size: int) -> None:
        self._loop = loop
        self._size = size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def map(self, job: Callable[[Any], Any], inputs: Iterable[Any]) -> list[Any]:
        waiting = deque(enumerate(inputs))
        results: list[Any] = [None] * len(waiting)
        errors: list[BaseException] = []

        def work() -> None:
            while waiting:
                index, one = waiting.popleft()
                try:
                    results[index] = job(one)
                except (Exception, Death) as error:
                    errors.append(error)

        invocation = current_task().invocation
        for task in [self._loop.spawn(work, within=invocation) for _ in range(self._size)]:
            self._loop.join(task)
        if errors:
            raise errors[0]
        return results
