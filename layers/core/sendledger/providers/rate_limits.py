"""Keeps one process within its share of each provider's rate limit. There is no shared limiter."""

import threading

from sendledger.infra.clock import Clock


class RateLimits:
    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def wait(self, name: str, rate: float, share: float, clock: Clock, latest: float) -> bool:
        """Waits for a turn, or returns False at once if that would come after `latest` (monotonic)."""
        interval = 1 / (rate * share)
        # With a part share, a short burst still fits the whole limit in any one second.
        burst = int(rate * (1 - share)) * interval
        with self._lock:
            now = clock.monotonic()
            free_at = max(self._free_at.get(name, now), now)
            turn = max(now, free_at - burst)
            if turn > max(latest, now):
                return False
            self._free_at[name] = free_at + interval
        if turn > now:
            clock.sleep(turn - now)
        return True

    def charge(self, name: str, rate: float, share: float, requests: int) -> None:
        """For requests that were made beyond the one waited for."""
        with self._lock:
            if name in self._free_at:
                self._free_at[name] += requests / (rate * share)
