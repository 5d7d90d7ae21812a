"""A run's part in ending an outage: probe the provider, let one message try it, and then free the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.message.doubt_schedule import REPLAY_PACE
from sendledger.message.next_action import SEND_LANES
from sendledger.message.size import is_large
from sendledger.providers.document import Providers
from sendledger.providers.health.controls import ControlsView
from sendledger.providers.health.keeper import ProviderHealth
from sendledger.send.failover import free_at, last_failed_at
from sendledger.store.due import DueRow
from sendledger.store.message_item import waiting_for
from sendledger.store.messages import Messages
from sendledger_contract.states import CHANNELS, Channel

_CANDIDATES = 20  # Read at a time.
_TRIES = 3  # So many that go on waiting end the search, or each run would rewrite the whole backlog.
_Route = tuple[str, Channel]


@dataclass(frozen=True)
class Outages:
    providers: Callable[[], Providers]
    health: ProviderHealth
    messages: Messages
    clock: Clock

    def find_out(
        self, pending: Sequence[DueRow], controls: ControlsView, free: Callable[[list[DueRow]], None]
    ) -> None:
        """`free` ends the wait of these rows, and does their work."""
        rows: dict[_Route, list[DueRow]] = defaultdict(list)
        for row in sorted(pending, key=lambda row: row.at):
            if wait := waiting_for(row.hint):
                for provider in wait.down:
                    rows[provider, wait.channel].append(row)
        # A replay that has just failed does not say that it waits until it is next due.
        soon = self.clock.now() + REPLAY_PACE
        to_be_called = {row.hint for row in pending if row.lane in SEND_LANES and row.at <= soon}
        # Also those outside `via`: a message may be pinned to one, or in doubt there.
        routes = ((name, channel) for name in self.providers().by_name for channel in CHANNELS)
        failing = [route for route in routes if controls.health(*route).failures]

        def trial_is_due(route: _Route) -> bool:
            return self.health.controls.get().health(*route).trial_is_due(self.clock.now(), mail_waits=True)

        def attend(route: _Route) -> None:
            mail_waits = bool(rows[route]) or route[0] in to_be_called
            self.health.probe_if_due(controls, *route, mail_waits=mail_waits)
            senders = [row for row in rows[route] if (wait := waiting_for(row.hint)) and not wait.to_search]
            if senders and not controls.holds(*route) and trial_is_due(route):
                # Any number may make no call, as when they have been suppressed, so the next is ready.
                waiting = 0
                for row in self._candidates(senders):
                    free([row])
                    if not trial_is_due(route):
                        break
                    waiting += self._still_waits(row, route[0])
                    if waiting == _TRIES:
                        break

        in_parallel(attend, failing, len(failing))

    def _still_waits(self, row: DueRow, provider: str) -> bool:
        """For the outage's end, or because the provider has told it to, as by a 429."""
        stored = self.messages.get(row.id, now := self.clock.now())
        return bool(stored and (stored.message.sending.down or free_at(stored.message, provider) > now))

    def _candidates(self, rows: list[DueRow]) -> Iterator[DueRow]:
        for start in range(0, len(rows), _CANDIDATES):
            yield from self._best_first(rows[start : start + _CANDIDATES])

    def _best_first(self, rows: list[DueRow]) -> list[DueRow]:
        """Those that may be sent again. Any that failed lately go last, in case the fault is their own."""
        messages = [stored.message for stored in self.messages.get_many(row.id for row in rows).values()]
        messages.sort(
            key=lambda one: (
                one.request.on_unknown == "hold",
                last_failed_at(one),
                is_large(one),
                one.position,
            )
        )
        return [row for message in messages for row in rows if row.id == message.id]
