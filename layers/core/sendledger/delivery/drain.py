"""One run of the drain: find what is due, share it out if it is much, and do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sendledger.delivery.bulk_reads import BulkReads
from sendledger.delivery.deadline import Deadline
from sendledger.delivery.due_work import Counts, DueWork
from sendledger.delivery.provider_calls import Pace
from sendledger.delivery.trials import Trials
from sendledger.delivery.wake_ups import WakeUps
from sendledger.domain.failover import RECHECK
from sendledger.domain.hashing import new_token
from sendledger.domain.message import serial_from
from sendledger.domain.next_action import LANES, Lane
from sendledger.domain.settings import Settings
from sendledger.infra.clock import Clock
from sendledger.infra.messaging import Delayed, Queue
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.store import Store
from sendledger.store.due import DueRow
from sendledger.store.records import DUE_SHARDS, PAUSED, waiting_for
from sendledger.store.runs import Run

HALF_TICK = 30  # The schedule ticks once a minute, and each tick queues another run for this much later.
RUN_SECONDS = 25  # No work starts after this, so a run is over before the next one.
LOOK_AHEAD = 65  # Sends due before the next tick get a wake-up from this one.
SPREAD_ABOVE = 2000  # Due rows. One run clears more than this with time to spare.


@dataclass(frozen=True)
class RunRequest:
    trigger: str  # schedule, half_tick, request or spread
    part: int = 0  # A spread run takes the shards whose number leaves this remainder.
    parts: int = 1

    def delayed(self, seconds: int = 0) -> Delayed:
        body: dict[str, Any] = vars(self) if self.parts > 1 else {"trigger": self.trigger}
        return Delayed(body, seconds)


def request_run(run_queue: Queue) -> None:
    run_queue.put([RunRequest("request").delayed()])


@dataclass(frozen=True)
class Drain:
    due_work: Callable[[Pace, Counts], DueWork]  # A run learns its share of the rate limits as it goes.
    bulk_reads: Callable[[Pace, Counts], BulkReads]
    trials: Trials
    store: Store
    run_queue: Queue
    wake_ups: WakeUps
    deadline: Deadline
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def run(self, request: RunRequest) -> Run:
        if request.trigger == "schedule":
            with self.telemetry.best_effort("queueing the half tick"):
                self.run_queue.put([RunRequest("half_tick").delayed(HALF_TICK)])
        runs, began, counts = self.store.runs, self.clock.monotonic(), Counts()
        run = Run(
            new_token(), request.trigger, self.clock.now(), serial_from(began), self.deadline.lease_until
        )
        scope = f"{request.part}/{request.parts}"
        left_behind = runs.acquire(scope, run)
        if left_behind is None:
            run = replace(run, status="skipped", duration_ms=0)
            runs.record(run)
            return run
        try:
            runs.record(run)
            self._work(request, left_behind, began + RUN_SECONDS, counts)
            run = replace(run, status="ok")
        except Exception:
            run = replace(run, status="failed")
            raise
        finally:
            if run.status != "running":
                duration_ms = round((self.clock.monotonic() - began) * 1000)
                run = replace(run, duration_ms=duration_ms, counts=dict(counts.totals))
                with self.telemetry.best_effort("releasing the run lease"):
                    runs.release(scope, run, counts.totals["left"])
                runs.record(run)
        self.telemetry.count("DrainOk")
        return run

    def wake_up(self, ids: Sequence[str]) -> set[str]:
        """Does what is due for these messages, and returns the ids that failed."""
        pace = Pace(self.clock.monotonic() + RUN_SECONDS, 1 / self.settings.queue_concurrency)
        return self.due_work(pace, Counts()).process_ids(ids)

    def _work(self, request: RunRequest, left_behind: bool, stop_at: float, counts: Counts) -> None:
        now, controls = self.clock.now(), self.store.controls.get()
        # Looking as far ahead as a message waits lets a resume or a recovery take effect at once. At other
        # times it would only read scheduled messages over and over.
        rows = self._rows(request, now, RECHECK if controls.messages_may_be_waiting(now) else LOOK_AHEAD)
        resumed = {row.id for row in rows if controls.wait_is_over(row.hint)}
        due = [row for row in rows if row.at <= now or row.id in resumed]
        waiting = [row for row in rows if row.at > now and row.id not in resumed]
        trials: set[str] = set()
        if request.parts == 1:
            soon = (row for row in waiting if row.at <= now + LOOK_AHEAD and not row.hint.startswith(PAUSED))
            self.wake_ups.request_at((row.id, row.at) for row in soon)
            with self.telemetry.best_effort("picking trials"):
                trials = self.trials.pick(waiting, controls)
        counts.add("due", len(due))
        share = 1 / request.parts
        if due:
            self.telemetry.peak("PollerLag", int(now - min(row.at for row in due)))
            if request.parts == 1 and (left_behind or len(due) > SPREAD_ABOVE):
                due, share = self._spread(due, counts)
        work = self.due_work(Pace(stop_at, share), counts)
        due += [DueRow("send", now, id, "trial", 0) for id in trials - {row.id for row in due}]
        bulk_reads = self.bulk_reads(Pace(stop_at, share), counts)
        bulk_reads.run(
            due, lambda rest: work.process_rows(rest, resumed | trials), main_run=request.parts == 1
        )
        if due and any(
            waiting_for(row.hint) for row in waiting
        ):  # One of those sends may have ended an outage.
            controls = self.store.controls.get()
            freed = [row for row in waiting if row.id not in trials and controls.wait_is_over(row.hint)]
            counts.add("due", len(freed))
            work.process_rows(freed, {row.id for row in freed})

    def _rows(self, request: RunRequest, now: float, look_ahead: float) -> list[DueRow]:
        def partition(where: tuple[Lane, int]) -> list[DueRow]:
            lane, shard = where
            return self.store.due.until(lane, shard, now + look_ahead if lane == "send" else now)

        shards = range(request.part, DUE_SHARDS, request.parts)
        partitions = [(lane, shard) for lane in LANES for shard in shards]
        threads = min(4, self.settings.drain_concurrency)
        return [row for found in in_parallel(partition, partitions, threads) for row in found]

    def _spread(self, due: list[DueRow], counts: Counts) -> tuple[list[DueRow], float]:
        """Hands most shards to other invocations. Gives the rows, and the share of the rate limits, to keep.

        It keeps every send and the most overdue part, so that all gets done even if the queue fails.
        """
        parts = max(count for count in (2, 4, 8) if count <= self.settings.queue_concurrency)
        own = min(due, key=lambda row: (row.lane == "send", row.at)).shard % parts
        others = {row.shard % parts for row in due} - {own}
        with self.telemetry.best_effort("spreading the shards"):
            self.run_queue.put([RunRequest("spread", part, parts).delayed() for part in sorted(others)])
            kept = [row for row in due if row.lane == "send" or row.shard % parts == own]
            counts.add("spread", len(due) - len(kept))
            return kept, 1 / parts if others else 1
        return due, 1
