"""Time, passed in everywhere so that the local stack and the tests can move it."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch. Schedules, leases and stored times use this."""

    def monotonic(self) -> float:
        """Seconds on a clock that never goes back. Rate limits and time budgets use this."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    now = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)


class MillisecondClock:
    """Another clock, rounded as stored times are."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def now(self) -> float:
        return round(self._clock.now(), 3)

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
