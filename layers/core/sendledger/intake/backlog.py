"""How a new batch stands against the provider's rate and the batches that are already waiting."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.next_action import Priority, rank
from sendledger.message.record import Message
from sendledger.providers.document import Providers
from sendledger.providers.pacing.calls import ProviderCalls
from sendledger.providers.pacing.rate_limit import HEADROOM
from sendledger.providers.provider import Provider
from sendledger.store.due import DueIndex

_LEFT_TO_RUNS = 30  # Seconds of backlog. Behind more, a batch's wake-up would only wait.
_GROUPS_CHECKED = 4  # Each takes a few queries.


@dataclass(frozen=True)
class Forecast:
    """For messages that go by one provider, from the same time and with the same time to live."""

    messages: list[Message]
    provider: str
    rate: float  # Sends a second.
    waiting: int  # These, and the batch sends that go before them.
    seconds: int  # That they have to live.

    @property
    def too_late(self) -> list[Message]:
        """Those that would expire before their turn."""
        ahead = self.waiting - len(self.messages)
        return self.messages[max(0, int(self.seconds * self.rate) + 1 - ahead) :]

    @property
    def is_far_back(self) -> bool:
        return self.waiting - len(self.messages) > _LEFT_TO_RUNS * self.rate


@dataclass(frozen=True)
class Backlog:
    providers: Callable[[], Providers]
    calls: ProviderCalls
    due: DueIndex
    clock: Clock
    telemetry: Telemetry

    def forecast(self, messages: Sequence[Message]) -> list[Forecast]:
        """For messages that were just recorded. Those with the least time to live are looked at first."""
        groups: dict[tuple[int, str, float], list[Message]] = defaultdict(list)
        for message in messages:
            if rank(message).priority == Priority.BATCH:
                request = message.request
                ttl = round(request.expires_at - message.first_due_at)
                start = message.first_due_at if message.first_due_at > message.created_at else 0
                groups[ttl, request.pinned_provider or request.channel, start].append(message)
        forecasts = []
        with self.telemetry.best_effort("forecasting a batch"):
            for (ttl, hint, start), group in sorted(groups.items())[:_GROUPS_CHECKED]:
                request = group[0].request
                route = self.providers().route(request.channel, request.pinned_provider)
                if route and self.calls.deadline.fits(0):
                    forecasts.append(self._forecast(group, route[0], hint, start, ttl))
        return forecasts

    def _forecast(
        self, group: list[Message], provider: Provider, hint: str, start: float, ttl: int
    ) -> Forecast:
        limit = self.calls.send_limit(provider)
        self.calls.limiter.refresh(limit)
        rate = self.calls.limiter.rate(limit) * HEADROOM
        # What is due before a scheduled batch is taken to be gone by then.
        counted = self.due.batch_sends(hint, start, max(rank(message).deadline for message in group))
        return Forecast(group, provider.name, rate, max(counted, len(group)), ttl)  # The index may lag.
