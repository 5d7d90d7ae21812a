"""A run's reads of many outcomes at once, made beside its other work so that they hold none of it up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sendledger.delivery.feeds import FeedReader
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.store.cursors import Cursors, CursorsView
from sendledger.store.due import DueRow

ProcessRows = Callable[[Sequence[DueRow]], None]


@dataclass(frozen=True)
class BulkReads:
    feeds: FeedReader
    cursors: Cursors
    telemetry: Telemetry

    def run(self, due: Sequence[DueRow], process: ProcessRows, *, main_run: bool) -> None:
        """Gives `process` every row that still needs it. Only the main run, not a spread one, reads feeds."""
        view = self._cursors() if main_run else None
        if view is None:
            process(due)
            return
        self.feeds.start_new(view)
        jobs = [lambda: process(due), lambda: self.feeds.read_due(view)]
        in_parallel(lambda job: job(), jobs, len(jobs))

    def _cursors(self) -> CursorsView | None:
        with self.telemetry.best_effort("reading the cursors"):
            return self.cursors.get()
        return None
