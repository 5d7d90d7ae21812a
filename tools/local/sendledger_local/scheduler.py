"""What AWS does unasked, in real time: the minute's tick, queue deliveries and the stream."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from sendledger_local.bus import envelope
from sendledger_local.clock import LocalClock
from sendledger_local.function import Function, InvocationFailed
from sendledger_local.queues import LocalQueue
from sendledger_local.stream import StreamPump

TICK_SECONDS = 60
_STREAM_SECONDS = 1
_LOOK_SECONDS = 0.05


def _asked_for(body: dict[str, Any]) -> bool:
    return body.get("trigger") == "request"


class Scheduler:
    """While the clock is frozen or the scheduler is held, it starts only the runs that a caller asks for."""

    def __init__(
        self,
        clock: LocalClock,
        drain: Function,
        queues: dict[LocalQueue, Function],
        stream: StreamPump,
        concurrency: int,
        posts_events: bool,
    ) -> None:
        self.last_tick: float | None = None
        self._clock = clock
        self._drain = drain
        self._queues = queues
        self._stream = stream
        self._concurrency = concurrency
        self._posts_events = posts_events
        self._running: list[tuple[object, threading.Thread]] = []  # Each with what started it.
        self._next_tick = self._next_pump = 0.0
        self._held = False
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()

    def tick(self) -> None:
        """One run of the drain, as the schedule starts it."""
        self.last_tick = self._clock.now()
        with suppress(InvocationFailed):
            self._drain.invoke(envelope(self._clock, "aws.events", "Scheduled Event", {}))

    def deliver(self) -> None:
        """Delivers, one batch at a time, every queue message whose delay is over."""
        while True:
            if self._posts_events:  # Else the stream can wait until someone asks for its results.
                self._stream.pump()
            if not any(self._deliver_batch(queue) for queue in self._queues):
                return

    def next_delivery(self) -> float | None:
        return min(
            (message.visible_at for queue in self._queues for message in queue.waiting()), default=None
        )

    def wait_until_idle(self) -> None:
        with self._lock:
            running = list(self._running)
        for _, thread in running:
            thread.join()

    @contextmanager
    def held(self) -> Iterator[None]:
        """For a caller that does the scheduled work itself. The schedule starts afresh after it."""
        with self._lock:
            self._held = True
        try:
            yield
        finally:
            self._held, self._next_tick = False, 0

    def _deliver_batch(self, queue: LocalQueue) -> bool:
        if batch := queue.take():
            queue.deliver(batch, self._queues[queue])
        return bool(batch)

    def _run(self) -> None:
        while not self._stopping.wait(_LOOK_SECONDS):
            with self._lock:
                if not self._stopping.is_set():
                    self._start_what_is_due()

    def _start_what_is_due(self) -> None:
        self._running = [(source, thread) for source, thread in self._running if thread.is_alive()]
        on_schedule = not (self._clock.frozen or self._held)
        for queue in self._queues:
            while self._count(queue) < self._concurrency:
                if not (batch := queue.take() if on_schedule else queue.take(_asked_for)):
                    break
                self._spawn(queue, partial(queue.deliver, batch, self._queues[queue]))
        now = time.monotonic()
        if on_schedule and now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._spawn(self, self.tick)
        if on_schedule and now >= self._next_pump and not self._count(self._stream):
            self._next_pump = now + _STREAM_SECONDS
            self._spawn(self._stream, self._pump)

    def _pump(self) -> None:
        try:
            self._stream.pump()
        except (BotoCoreError, ClientError) as error:
            if not self._stopping.is_set():
                print(f"Cannot read the table's stream: {error}", file=sys.stderr)
                self._next_pump = time.monotonic() + TICK_SECONDS

    def _count(self, source: object) -> int:
        return sum(started_by is source for started_by, _ in self._running)

    def _spawn(self, source: object, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        self._running.append((source, thread))
        thread.start()
