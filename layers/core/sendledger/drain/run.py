"""One run of the drain: find what is due, share it out if it is much, and do it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from sendledger.drain.bulk_reads import BulkReads
from sendledger.drain.due_work import DueWork
from sendledger.drain.newcomers import Newcomers
from sendledger.drain.outages import Outages
from sendledger.drain.runs import Run, Runs
from sendledger.infra.clock import Clock
from sendledger.infra.counts import Counts
from sendledger.infra.messaging import Delayed, Queue
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.message.hashing import new_token
from sendledger.message.next_action import LANES, SEND_LANES, Lane, Priority
from sendledger.message.record import serial_from
from sendledger.message.settings import Settings
from sendledger.message.times import RECHECK
from sendledger.providers.deadline import Deadline
from sendledger.providers.document import Providers
from sendledger.providers.health.controls import Controls, ControlsView
from sendledger.providers.pacing.calls import Pace
from sendledger.store import Store
from sendledger.store.due import DueRow
from sendledger.store.message_item import DUE_SHARDS, PAUSED, waiting_for
from sendledger.store.wake_ups import WakeUps
from sendledger_contract.states import Channel

HALF_TICK = 30  # The schedule ticks once a minute, and each tick queues another run for this much later.
RUN_SECONDS = 25  # No work starts after this, so a run is over before the next one.
LOOK_AHEAD = 65  # Sends due before the next tick get a wake-up from this one.
SPREAD_ABOVE = 2000  # Due reads. One run clears more than this with time to spare.
_DEADLINES_WOKEN = 100
_PUBLIC_NAMES = {"poll": "read", "end_unsent": "withdraw", "clean_up": "tidy"}  # In GET /v1/drain/runs.


@dataclass(frozen=True)
class RunRequest:
    trigger: str  # schedule, half_tick, request or spread
    part: int = 0  # A spread run takes the shards whose number leaves this remainder.
    parts: int = 1

    @property
    def is_main(self) -> bool:
        """It is not a spread run, so it sees every shard."""
        return self.parts == 1

    def delayed(self, seconds: int = 0) -> Delayed:
        body: dict[str, Any] = {"trigger": self.trigger} if self.is_main else vars(self)
        return Delayed(body, seconds)


def request_run(run_queue: Queue) -> None:
    run_queue.put([RunRequest("request").delayed()])


@dataclass(frozen=True)
class Drain:
    due_work: Callable[[Pace, Counts], DueWork]
    bulk_reads: Callable[[Pace, Counts], BulkReads]
    outages: Callable[[Pace], Outages]
    providers: Callable[[], Providers]
    store: Store
    controls: Controls
    runs: Runs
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
        runs, began, counts = self.runs, self.clock.monotonic(), Counts()
        run = Run(
            new_token(), request.trigger, self.clock.now(), serial_from(began), self.deadline.lease_until
        )
        scope = f"{request.part}/{request.parts}"
        left_behind = runs.acquire(scope, run)
        if left_behind is None:
            run = replace(run, status="skipped", duration_ms=0)
            runs.record(run)
            return run
        reads_left = 0
        try:
            runs.record(run)
            reads_left = self._work(request, left_behind, began + RUN_SECONDS, counts)
            run = replace(run, status="ok")
        except Exception:
            run = replace(run, status="failed")
            raise
        finally:
            if run.status != "running":
                duration_ms = round((self.clock.monotonic() - began) * 1000)
                totals = {_PUBLIC_NAMES.get(name, name): count for name, count in counts.totals.items()}
                run = replace(run, duration_ms=duration_ms, counts=totals)
                with self.telemetry.best_effort("releasing the run lease"):
                    runs.release(scope, run, reads_left)
                runs.record(run)
        self.telemetry.count("DrainOk")
        return run

    def wake_up(self, ids: Sequence[str]) -> set[str]:
        """Does what is due for these messages, and returns the ids that failed."""
        now = self.clock.monotonic()
        # A batch gets only the gap between two runs, so that its wake-ups never hold up the queue for long.
        pace = Pace(now + RUN_SECONDS, batch_stop_at=now + HALF_TICK - RUN_SECONDS)
        return self.due_work(pace, Counts()).process_ids(ids)

    def probe(self, provider: str, channel: Channel) -> None:
        health = self.outages(Pace.for_run(self.clock.monotonic() + RUN_SECONDS)).health
        health.probe_if_due(self.controls.get(), provider, channel, mail_waits=True)

    def _work(self, request: RunRequest, left_behind: bool, stop_at: float, counts: Counts) -> int:
        """Returns how many reads it had no time for."""
        now, controls = self.clock.now(), self.controls.get()
        # Looking as far ahead as a message waits lets a resume or a recovery take effect at once. At other
        # times it would only read scheduled messages over and over.
        rows = self._rows(request, now, RECHECK if controls.messages_may_be_waiting(now) else LOOK_AHEAD)
        controls = self._for_rows(controls, rows)
        # A provider that has been added to `via` ends every wait for the others.
        routes = (
            str(self.providers().via) if request.is_main and controls.messages_may_be_waiting(now) else None
        )
        rerouted = routes is not None and routes != controls.routes
        resumed = {
            row.id for row in rows if controls.wait_is_over(row.hint) or (rerouted and _waits_to_send(row))
        }
        due = [row for row in rows if row.at <= now or row.id in resumed]
        waiting = [row for row in rows if row.at > now and row.id not in resumed]
        if request.is_main:
            self.wake_ups.request_at(_to_wake(due, waiting, now))
        counts.add("due", len(due))
        if lags := [now - row.at for row in due if row.lane != "batch"]:  # A batch may wait for hours.
            self.telemetry.peak("PollerLag", int(max(lags)))
        if request.is_main and (left_behind or sum(map(_is_read, due)) > SPREAD_ABOVE):
            due = self._spread(due, counts)
        work, left = self.due_work(Pace.for_run(stop_at), counts), []
        newcomers = Newcomers(self.store.due, due, now, self.clock, self.telemetry)

        def process(rows: Sequence[DueRow]) -> None:
            has_sends = not all(map(_is_read, rows))
            left.extend(work.process_rows(rows, resumed, newcomers if has_sends else tuple))

        def free(rows: list[DueRow]) -> None:
            resumed.update(row.id for row in rows)
            counts.add("due", len(rows))
            work.process_rows(rows, resumed)

        def free_the_rest() -> None:
            free(self._done_waiting([row for row in waiting if row.id not in resumed]))

        def end_outages() -> None:
            with self.telemetry.best_effort("ending an outage"):
                self.outages(Pace.for_run(stop_at)).find_out(rows, controls, free)
                free_the_rest()

        # Side by side, so that a probe which times out holds up nothing.
        jobs: list[Callable[[], None]] = [
            partial(
                self.bulk_reads(Pace.for_run(stop_at), counts).run, due, process, main_run=request.is_main
            )
        ]
        in_parallel(
            lambda job: job(), [*jobs, end_outages] if request.is_main and controls.has_failures else jobs, 2
        )
        if due:  # One of those sends may have ended an outage.
            free_the_rest()
        if request.is_main and controls.has_failures:
            free(self._done_waiting(self._new_since_a_switch(request, controls, rows)))
        if routes and rerouted and not left:
            self.controls.set_routes(routes)
        if request.is_main:
            self.wake_ups.request_at((row.id, now, "batch") for row in _until_next_run(left))
        return sum(map(_is_read, left))

    def _done_waiting(self, rows: list[DueRow]) -> list[DueRow]:
        if not any(waiting_for(row.hint) for row in rows):
            return []
        latest = self._for_rows(self.controls.get(), rows)
        return [row for row in rows if latest.wait_is_over(row.hint)]

    def _new_since_a_switch(
        self, request: RunRequest, before: ControlsView, known: list[DueRow]
    ) -> list[DueRow]:
        """A message can begin to wait during the run that ends its outage, as when another has the trial."""
        if self.controls.get().switched_at == before.switched_at:
            return []
        seen = set(known)
        return [row for row in self._rows(request, self.clock.now(), RECHECK) if row not in seen]

    def _for_rows(self, controls: ControlsView, rows: Sequence[DueRow]) -> ControlsView:
        """With the tenants' pauses, if a row may be waiting for one."""
        needed = any(wait and wait.tenant for wait in map(waiting_for, {row.hint for row in rows}))
        return self.controls.with_tenants(controls) if needed else controls

    def _rows(self, request: RunRequest, now: float, look_ahead: float) -> list[DueRow]:
        def partition(where: tuple[Lane, int]) -> list[DueRow]:
            lane, shard = where
            return self.store.due.until(lane, shard, now + look_ahead if lane in SEND_LANES else now)

        # Two runs that both waited to make one send would waste a turn, so a spread run makes none.
        lanes = [lane for lane in LANES if request.is_main or lane not in SEND_LANES]
        partitions = [
            (lane, shard) for lane in lanes for shard in range(request.part, DUE_SHARDS, request.parts)
        ]
        threads = min(4, self.settings.drain_concurrency)
        return [row for found in in_parallel(partition, partitions, threads) for row in found]

    def _spread(self, due: list[DueRow], counts: Counts) -> list[DueRow]:
        """Hands most shards' reads to other invocations, and gives the rows to keep.

        It keeps every send and the most overdue part, so that all gets done even if the queue fails.
        """
        reads = [row for row in due if _is_read(row)]
        if not reads:
            return due
        parts = max(count for count in (2, 4, 8) if count <= self.settings.queue_concurrency)
        own = min(reads, key=lambda row: row.at).shard % parts
        others = {row.shard % parts for row in reads} - {own}
        with self.telemetry.best_effort("spreading the shards"):
            self.run_queue.put([RunRequest("spread", part, parts).delayed() for part in sorted(others)])
            kept = [row for row in due if not _is_read(row) or row.shard % parts == own]
            counts.add("spread", len(due) - len(kept))
            return kept
        return due


def _waits_to_send(row: DueRow) -> bool:
    wait = waiting_for(row.hint)
    return wait is not None and bool(wait.down) and not wait.to_search


def _is_read(row: DueRow) -> bool:
    return row.lane not in SEND_LANES


def _until_next_run(left: list[DueRow]) -> Iterator[DueRow]:
    """A batch's sends and polls by turns, for a wake-up that keeps both limits in use between two runs."""
    sends = (row for row in left if row.lane == "batch")
    polls = (row for row in left if row.lane == "poll" and row.rank.priority == Priority.BATCH)
    return filter(None, chain.from_iterable(zip_longest(sends, polls)))


def _to_wake(due: list[DueRow], waiting: list[DueRow], now: float) -> Iterator[tuple[str, float, Lane]]:
    """What falls due before the next tick."""
    for row in sorted(waiting, key=lambda row: row.at):
        starts_fallback = row.rank.deadline == int(row.at)  # Which goes by the other channel.
        if row.at <= now + LOOK_AHEAD and (starts_fallback or not row.hint.startswith(PAUSED)):
            yield row.id, row.at, "batch" if row.large else row.lane
    # The fallback of a message that is still waiting for its turn.
    near = (row for row in due if row.lane == "batch" and now < row.rank.deadline <= now + LOOK_AHEAD)
    for row in islice(near, _DEADLINES_WOKEN):
        yield row.id, row.rank.deadline + 1, "send"
