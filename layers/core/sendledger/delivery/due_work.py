"""Working through due rows on many threads, so that no slow provider or bad row holds up another."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sendledger.delivery.deadline import OutOfTime
from sendledger.delivery.poll import Poller
from sendledger.delivery.process import Processor
from sendledger.delivery.records import RecordGone, RecordWriter
from sendledger.domain import send_rules
from sendledger.domain.next_action import LANES, due_action
from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.document import Providers
from sendledger.store.due import DueRow
from sendledger.store.messages import Messages
from sendledger.store.records import Stored

_PUBLIC_NAMES = {"poll": "read", "end_unsent": "withdraw", "clean_up": "tidy"}  # In GET /v1/drain/runs.


class Counts:
    """What a run has done. Safe to share between threads."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self.totals[_PUBLIC_NAMES.get(name, name)] += amount


@dataclass(frozen=True)
class DueWork:
    processor: Processor
    poller: Poller
    records: RecordWriter
    messages: Messages
    providers: Callable[[], Providers]
    threads: int  # For each provider.
    stop_at: float  # No work starts after this, on the monotonic clock.
    counts: Counts
    clock: Clock
    telemetry: Telemetry

    def process_rows(self, due: Sequence[DueRow], resumed: Collection[str]) -> None:
        """Each provider has threads of its own. `resumed` names the messages whose wait is over early."""
        by_hint = defaultdict(list)
        for row in sorted(due, key=lambda row: (LANES.index(row.lane), row.at)):
            by_hint[row.hint].append(row)
        in_parallel(lambda rows: self._process_group(rows, resumed), list(by_hint.values()), len(by_hint))

    def process_ids(self, ids: Sequence[str]) -> set[str]:
        """For wake-ups. Returns the ids that failed."""

        def process(id: str) -> bool:
            with suppress(OutOfTime):  # Not a failure: the row stays due for the next run.
                return self._process(id)
            return True

        ids = list(dict.fromkeys(ids))
        return {id for id, ok in zip(ids, in_parallel(process, ids, self.threads), strict=True) if not ok}

    def _process_group(self, rows: list[DueRow], resumed: Collection[str]) -> None:
        provider = self.providers().by_name.get(rows[0].hint)
        size = provider.abilities.poll_batch if provider else 1
        polls = [row.id for row in rows if row.lane != "send"]
        tasks = deque([row.id] for row in rows if row.lane == "send")
        tasks.extend(polls[start : start + size] for start in range(0, len(polls), size))

        def worker(_: int) -> None:
            with suppress(IndexError, OutOfTime):
                while self.clock.monotonic() < self.stop_at:
                    ids = tasks.popleft()
                    try:
                        self._process_together(ids, resumed)
                    except OutOfTime:
                        self.counts.add("left", len(ids))
                        raise

        threads = min(self.threads, len(tasks))
        in_parallel(worker, range(threads), threads)
        if tasks:
            self.counts.add("left", sum(map(len, tasks)))

    def _process_together(self, ids: list[str], resumed: Collection[str]) -> None:
        if len(ids) > 1:
            self._catching_errors(ids[0], lambda: self._poll_together(ids))
        for id in ids:
            self._process(id, resumed=id in resumed)

    def _poll_together(self, ids: list[str]) -> None:
        by_provider: dict[str | None, list[Stored]] = defaultdict(list)
        for stored in self.messages.get_many(ids).values():
            action = due_action(stored.message, self.clock.now())
            if action and action.kind == "poll":
                by_provider[stored.message.sending.provider].append(stored)
        for batch in by_provider.values():
            self.counts.add("poll", len(self.poller.poll(batch)))

    def _process(self, id: str, *, resumed: bool = False) -> bool:
        def step() -> None:
            if stored := self.messages.get(id, self.clock.now()):
                if resumed:
                    stored = self.records.change(stored, send_rules.resume)
                self.processor.process(stored, on_step=self.counts.add)

        return self._catching_errors(id, step)

    def _catching_errors(self, id: str, step: Callable[[], object]) -> bool:
        """Says whether the step worked."""
        try:
            step()
        except RecordGone:
            pass
        except OutOfTime:
            raise
        except Exception as error:
            self.telemetry.error("row failed", error, message_id=id)
            self.telemetry.count("RowErrors")
            self.counts.add("errors")
            return False
        return True
