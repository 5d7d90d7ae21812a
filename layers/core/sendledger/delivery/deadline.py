"""The time that one invocation has left."""

from sendledger.domain.times import after
from sendledger.infra.clock import Clock

LEASE_MARGIN = 5  # A lease outlasts its function by this much.
TIME_TO_RECORD = 2  # Kept free after a provider call, to write down what came of it.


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
