"""A run's sweeps and feeds, made beside its other work so that they hold none of it up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.outcome.feed_cover import FeedCover
from sendledger.outcome.late_checks import LateChecks
from sendledger.outcome.sources.feeds import FeedReader
from sendledger.outcome.sources.sweep import Sweeper
from sendledger.outcome.sources.sweep_rules import SweepCursor
from sendledger.providers.document import Providers
from sendledger.providers.provider import Provider
from sendledger.store.due import DueRow

ProcessRows = Callable[[Sequence[DueRow]], None]


@dataclass(frozen=True)
class BulkReads:
    sweeper: Sweeper
    feeds: FeedReader
    cover: FeedCover
    late_checks: LateChecks
    providers: Callable[[], Providers]
    telemetry: Telemetry

    def run(self, due: Sequence[DueRow], process: ProcessRows, *, main_run: bool) -> None:
        """Gives `process` every row that no sweep settles. Only the main run reads feeds."""
        cursors = self.cover.cursors
        if cursors is None:
            process(due)
            return

        def sweep(provider: Provider, cursor: SweepCursor, rows: Sequence[DueRow]) -> None:
            with self.telemetry.best_effort("sweeping", provider=provider.name):
                rows = self.sweeper.sweep(provider, cursor, rows, main_run=main_run)
            process(rows)

        jobs: list[Callable[[], None]] = []
        swept: set[DueRow] = set()
        for name, provider in self.providers().by_name.items():
            polls = [row for row in due if row.lane == "poll" and row.hint == name]
            if self.sweeper.has_work(provider, cursors.sweep(name), len(polls)):
                jobs.append(partial(sweep, provider, cursors.sweep(name), polls))
                swept.update(polls)
        if rest := [row for row in due if row not in swept]:
            jobs.append(partial(process, rest))
        if main_run:
            self.feeds.start_new(cursors)
            jobs += [*self.feeds.due_reads(cursors), *self.late_checks.jobs(cursors)]
        in_parallel(lambda job: job(), jobs, len(jobs))
