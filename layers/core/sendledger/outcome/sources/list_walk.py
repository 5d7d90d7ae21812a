"""Reading a provider's list of recent messages, for as long as pages cost less than single reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.copies import Copy
from sendledger.message.settings import Settings
from sendledger.outcome.sources import sweep_rules
from sendledger.outcome.sources.sweep_rules import Rest
from sendledger.providers.answers import Listed, Span
from sendledger.providers.deadline import OutOfTime
from sendledger.providers.pacing.calls import ProviderCalls
from sendledger.providers.provider import Provider


@dataclass
class Walk:
    rows: dict[str, Listed] = field(default_factory=dict)  # Only the wanted ones, by id.
    rest: Rest | None = None  # Where it would have gone on, had there been time.
    pause: float = 0  # Seconds for which to make no other sweep.


@dataclass(frozen=True)
class ListWalker:
    calls: ProviderCalls
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def walk(self, provider: Provider, wanted: Sequence[Copy], stop_at: float, rest: Rest | None) -> Walk:
        """What it has found stands, whatever ends it."""
        walk = Walk(rest=rest)
        try:
            self._read_pages(provider, wanted, stop_at, walk)
        except OutOfTime:
            pass
        except Exception as error:
            self.telemetry.error("sweep failed", error, provider=provider.name)
            walk.rest, walk.pause = None, sweep_rules.PAUSE_AFTER_FAILURE
        return walk

    def _read_pages(self, provider: Provider, wanted: Sequence[Copy], stop_at: float, walk: Walk) -> None:
        margin, batch = sweep_rules.SWEEP_MARGIN, provider.abilities.poll_batch
        since, until = min(one.sent_at for one in wanted), max(one.accepted_at for one in wanted)
        missing = {id: one.sent_at for one in wanted for id in one.ids}
        token, pages = walk.rest.page if walk.rest else None, 0
        while self.clock.monotonic() < stop_at:
            with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
                page = provider.adapter.sweep(http, Span(since - margin, until + margin, token))
            found = {row.id: row for row in page.rows if missing.pop(row.id, None) is not None}
            walk.rows |= found
            token, pages, walk.rest = page.next, pages + 1, None
            if not token or not sweep_rules.pages_pay(pages, len(wanted), batch):
                return
            if not sweep_rules.worth_another_page(page.rows, len(found), [*missing.values()], batch):
                return
            walk.rest = Rest(token, min(row.created_at or until for row in page.rows) + margin)
