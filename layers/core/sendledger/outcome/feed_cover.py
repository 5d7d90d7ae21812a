"""Which feeds of bounces a provider has, and whether they can stand in for its late checks."""

from dataclasses import dataclass
from functools import cached_property

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.copies import Copy
from sendledger.message.settings import Settings
from sendledger.message.times import DAY
from sendledger.outcome.cover_rules import TRUSTED_FOR
from sendledger.outcome.sources.cursors import Cursors, CursorsView, FeedKey
from sendledger.providers.provider import Provider

BOUNCE_FEED = "bad_news"  # As in the keys of stored cursors.


@dataclass(frozen=True)
class FeedCover:
    """One for each invocation, which reads the cursors once at most."""

    store: Cursors
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    @cached_property
    def cursors(self) -> CursorsView | None:
        with self.telemetry.best_effort("reading the cursors"):
            return self.store.get(self.clock.now())
        return None

    def lists(self, provider: Provider) -> tuple[str, ...]:
        if provider.abilities.feed_is_whole_list:
            busy_at = self.cursors.sweep(provider.name).busy_at if self.cursors else None
            if busy_at is None or self.clock.now() > busy_at + DAY or not self.settings.late_check_seconds:
                return ()
        return provider.feed_names

    def until(self, provider: Provider, copy: Copy) -> float:
        """Until when a write may leave this copy to its provider's feeds. 0 if it needs its late checks."""
        if not provider.feed_names or (cursors := self.cursors) is None:
            return 0
        found = [
            cursors.feeds.get(FeedKey(BOUNCE_FEED, provider.name, name)) for name in self.lists(provider)
        ]
        working = found and all(cursor and cursor.working for cursor in found)
        on_its_account = copy.account is not None and copy.account == cursors.cover(provider.name).account
        return cursors.read_at + TRUSTED_FOR if working and on_its_account else 0
