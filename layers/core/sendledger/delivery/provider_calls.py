"""Starting a provider call only when the rate limit and the invocation's deadline both allow it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from sendledger.delivery.deadline import Deadline, OutOfTime
from sendledger.infra.clock import Clock
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider
from sendledger.providers.rate_limits import RateLimits

Limit = tuple[str, float]  # A name, and calls a second.


@dataclass(frozen=True)
class Pace:
    """One invocation's part of the rate limits."""

    stop_at: float  # No turn is waited for past this, on the monotonic clock.
    share: float | None = None  # None for a caller's own request, whose send is not paced.


@dataclass(frozen=True)
class ProviderCalls:
    http: httpx.Client
    rate_limits: RateLimits
    pace: Pace
    deadline: Deadline
    clock: Clock

    def session(self, seconds: float) -> Session:
        return Session(self.http, seconds, self.clock.now())

    def wait_to_send(self, provider: Provider, seconds: float) -> None:
        """Raises `OutOfTime` unless a send of this length may start."""
        self._wait([] if self.pace.share is None else [_send_limit(provider)], seconds)

    @contextmanager
    def reading(self, provider: Provider, seconds: float, max_wait: float | None = None) -> Iterator[Session]:
        """A session for a poll or a search. Raises `OutOfTime` unless one of this length may start."""
        limits = _read_limits(provider)
        self._wait(limits, seconds, max_wait)
        session = self.session(seconds)
        yield session
        for name, rate in limits:
            self.rate_limits.charge(name, rate, self.pace.share or 1, max(session.requests - 1, 0))

    def _wait(self, limits: list[Limit], seconds: float, max_wait: float | None = None) -> None:
        for name, rate in limits:
            latest = self.pace.stop_at
            if max_wait is not None:
                latest = self.clock.monotonic() + min(max_wait, self.deadline.spare(seconds))
            if not self.rate_limits.wait(name, rate, self.pace.share or 1, self.clock, latest):
                raise OutOfTime
        if not self.deadline.fits(seconds):
            raise OutOfTime


def _send_limit(provider: Provider) -> Limit:
    return f"{provider.name} send", provider.abilities.send_rate


def _read_limits(provider: Provider) -> list[Limit]:
    abilities, name = provider.abilities, f"{provider.name} read"
    if abilities.reads_share_send_rate:  # Reads get half of a shared limit at most.
        return [(name, min(abilities.read_rate, abilities.send_rate / 2)), _send_limit(provider)]
    return [(name, abilities.read_rate)]
