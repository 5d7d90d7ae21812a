"""The time that one invocation has left."""

from sendledger.infra.clock import Clock
from sendledger.message.times import LEASE_MARGIN, TIME_TO_RECORD, after


class OutOfTime(Exception):
    """This invocation cannot make the call. The row stays due for another."""


class Deadline:
    def __init__(self, clock: Clock, seconds_left: float) -> None:
        self._clock = clock
        self._ends_at = after(clock.now(), seconds_left)
        self.lease_until = after(self._ends_at, LEASE_MARGIN)

    def fits(self, seconds: float) -> bool:
        return self._clock.now() + seconds + TIME_TO_RECORD <= self._ends_at

    def spare(self, seconds: float) -> float:
        """How long a call of this length could be put off and still fit."""
        return self._ends_at - self._clock.now() - seconds - TIME_TO_RECORD
