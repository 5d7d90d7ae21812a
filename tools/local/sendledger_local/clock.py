"""The local stack's clock, which can be frozen and moved forward."""

import math
import threading
import time


class LocalClock:
    """Only `now` freezes. Deadlines and rate limits wait in real time, or they would wait for ever."""

    def __init__(self, frozen: bool = False, start: float | None = None) -> None:
        self.frozen = frozen
        real = time.time()
        start = real if start is None else start
        self._origin: float = math.ceil(start) if frozen else start - real
        self._made_at = time.monotonic()
        self._advanced = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._origin if self.frozen else self._origin + time.time()

    def running(self) -> float:
        """What `now` would be if it were not frozen."""
        return self.now() + (time.monotonic() - self._made_at if self.frozen else 0)

    def monotonic(self) -> float:
        return time.monotonic() + self._advanced

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def move_to(self, moment: float) -> None:
        """Does nothing if that moment has passed."""
        with self._lock:
            step = moment - self.now()
            if step > 0:
                self._advanced += step
                self._origin = moment if self.frozen else self._origin + step
