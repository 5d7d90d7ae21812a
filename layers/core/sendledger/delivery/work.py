"""One invocation's work: its deadline, its share of the rate limits, and how it changes a record."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar

from sendledger.domain.message import Message
from sendledger.domain.next_action import next_action
from sendledger.domain.schedule import Ladder
from sendledger.domain.settling import settle
from sendledger.domain.times import after
from sendledger.infra.messaging import Delayed
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider
from sendledger.runtime.environment import Runtime
from sendledger.store.messages import Superseded
from sendledger.store.records import Stored
from sendledger.store.table import StoreBusy

LEASE_MARGIN = 5  # A lease outlasts its function by this much.
TIME_TO_RECORD = 2  # Kept free after a provider call, to write down what came of it.
WAKE_HORIZON = 95  # What is due later than this gets its wake-up from a tick's look ahead.
MAX_HOPS = 14  # Lambda cuts a chain of 16 invocations. The next tick starts a new one.
_IDS_IN_A_WAKE_UP = 10

Transition = Callable[[Message, float], Message | None]
In = TypeVar("In")
Out = TypeVar("Out")


class OutOfTime(Exception):
    """This invocation cannot make the call. The row stays due for another."""


class RecordGone(Exception):
    """The record lapsed while we worked on it."""


def in_parallel(task: Callable[[In], Out], inputs: Sequence[In], threads: int) -> list[Out]:
    if len(inputs) <= 1 or threads == 1:
        return [task(one) for one in inputs]
    with ThreadPoolExecutor(min(threads, len(inputs))) as pool:
        return list(pool.map(task, inputs))


class Work:
    def __init__(self, runtime: Runtime, seconds_left: float) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.store = runtime.store
        self.telemetry = runtime.telemetry
        self.deadline = after(self.now(), seconds_left)
        self.lease_until = after(self.deadline, LEASE_MARGIN)
        self.hop = 0
        self.share: float | None = None  # A caller's own send is not paced.
        self.stop_at = runtime.clock.monotonic()  # No turn is waited for past this.
        self.counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def now(self) -> float:
        return round(self.runtime.clock.now(), 3)

    def tally(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self.counts[name] += amount

    def fits(self, seconds: float) -> bool:
        return self.now() + seconds + TIME_TO_RECORD <= self.deadline

    def session(self, seconds: float) -> Session:
        return Session(self.runtime.http, seconds, self.now())

    def ladder(self, provider: Provider | None) -> Ladder:
        return (provider and provider.abilities.ladder) or self.settings.poll_ladder

    def take_turn(
        self, provider: Provider, call: Literal["send", "read"], seconds: float, patience: float | None = None
    ) -> None:
        """Raises unless the rate limit allows the call and its whole deadline fits."""
        if self.share is not None or call == "read":
            for name, rate in _limits(provider, call):
                latest = self.stop_at if patience is None else self._latest_turn(patience, seconds)
                if not self.runtime.pacers.wait(name, rate, self.share or 1, self.runtime.clock, latest):
                    raise OutOfTime
        if not self.fits(seconds):
            raise OutOfTime

    def _latest_turn(self, patience: float, seconds: float) -> float:
        spare = self.deadline - self.now() - seconds - TIME_TO_RECORD
        return self.runtime.clock.monotonic() + min(patience, spare)

    @contextmanager
    def reading(
        self, provider: Provider, seconds: float | None = None, patience: float | None = None
    ) -> Iterator[Session]:
        seconds = seconds or self.settings.read_timeout_seconds
        self.take_turn(provider, "read", seconds, patience)
        session = self.session(seconds)
        yield session
        for name, rate in _limits(provider, "read"):
            self.runtime.pacers.charge(name, rate, self.share or 1, max(session.requests - 1, 0))

    def change(self, stored: Stored, transition: Transition) -> Stored:
        """Applies a transition to the record as it really stands, and returns what then stands."""
        for _ in range(25):
            now = self.now()
            changed = transition(stored.message, now)
            if changed is None:
                return stored
            settled, fallback = settle(changed, self.settings, now)
            try:
                stored = self.store.messages.replace(stored, settled, fallback)
            except Superseded as lost:
                if lost.current is None or lost.current.message.token != settled.token:
                    raise RecordGone from None
                stored = lost.current
                continue
            if fallback:
                self.wake([fallback])
            return stored
        raise StoreBusy

    def decide(self, stored: Stored, transition: Transition) -> Stored:
        """Like `change`, for a decision that holds only for the very record that was read."""
        version = stored.message.version
        return self.change(
            stored, lambda message, now: transition(message, now) if message.version == version else None
        )

    @contextmanager
    def best_effort(self, what: str, **ids: str) -> Iterator[None]:
        """For a step that no promise rests on."""
        try:
            yield
        except Exception as error:
            self.telemetry.error(f"{what} failed", error, **ids)

    def wake(self, messages: Iterable[Message]) -> None:
        """Asks for a look at each message whose next send is too near to leave to the schedule."""
        horizon = self.now() + WAKE_HORIZON
        actions = ((message.id, next_action(message)) for message in messages if not message.parked)
        self.wake_at(
            (id, action.at)
            for id, action in actions
            if action and action.lane == "send" and action.kind != "recover" and action.at <= horizon
        )

    def wake_at(self, due: Iterable[tuple[str, float]]) -> None:
        now = self.now()
        by_delay = defaultdict(list)
        for id, at in due:
            by_delay[max(0, math.ceil(round(at - now, 3)))].append(id)
        wake_ups = [
            Delayed({"ids": ids[start : start + _IDS_IN_A_WAKE_UP], "hop": self.hop + 1}, delay)
            for delay, ids in by_delay.items()
            for start in range(0, len(ids), _IDS_IN_A_WAKE_UP)
        ]
        if wake_ups and self.hop < MAX_HOPS:
            with self.best_effort("wake-up"):
                self.runtime.send_queue.put(wake_ups)


def _limits(provider: Provider, call: str) -> list[tuple[str, float]]:
    abilities = provider.abilities
    sends = (f"{provider.name} send", abilities.send_rate)
    if call == "send":
        return [sends]
    if abilities.reads_share_send_rate:  # Reads get half of a shared limit at most.
        return [(f"{provider.name} read", min(abilities.read_rate, abilities.send_rate / 2)), sends]
    return [(f"{provider.name} read", abilities.read_rate)]
