"""The drain: a run over the due index, and wake-ups for named messages."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sendledger.delivery.poll import poll
from sendledger.delivery.process import advance
from sendledger.delivery.work import OutOfTime, RecordGone, Work, in_parallel
from sendledger.domain.hashing import new_token
from sendledger.domain.message import serial_from
from sendledger.domain.next_action import LANES, Lane, due_action
from sendledger.domain.send_rules import PARK_SECONDS
from sendledger.infra.messaging import Delayed
from sendledger.store.due import Nominee
from sendledger.store.records import DUE_SHARDS, PARKED, Stored
from sendledger.store.runs import Run

HALF_TICK = 30
RUN_SECONDS = 25  # No work starts after this, so a run is over before the next half tick.
LOOK_AHEAD = 65  # Sends due before the next tick get a wake-up from this one.
SPREAD_ABOVE = 2000  # Due rows. One run clears more than this with time to spare.


@dataclass(frozen=True)
class Sweep:
    trigger: str  # schedule, half_tick, request or spread
    part: int = 0  # A spread sweep takes the shards whose number leaves this remainder.
    parts: int = 1

    def delayed(self, seconds: int = 0) -> Delayed:
        body: dict[str, Any] = vars(self) if self.parts > 1 else {"trigger": self.trigger}
        return Delayed(body, seconds)


def request_run(work: Work) -> None:
    work.runtime.sweep_queue.put([Sweep("request").delayed()])


def drain(work: Work, sweep: Sweep) -> Run:
    clock, runs = work.runtime.clock, work.store.runs
    if sweep.trigger == "schedule":
        with work.best_effort("queueing the half tick"):
            work.runtime.sweep_queue.put([Sweep("half_tick").delayed(HALF_TICK)])
    began = clock.monotonic()
    work.share, work.stop_at = 1 / sweep.parts, began + RUN_SECONDS
    run = Run(new_token(), sweep.trigger, work.now(), serial_from(began), work.lease_until)
    scope = f"{sweep.part}/{sweep.parts}"
    left_behind = runs.acquire(scope, run)
    if left_behind is None:
        run = replace(run, status="skipped", duration_ms=0)
        runs.record(run)
        return run
    try:
        runs.record(run)
        _sweep(work, sweep, left_behind)
        run = replace(run, status="ok")
    except Exception:
        run = replace(run, status="failed")
        raise
    finally:
        if run.status != "running":
            run = replace(
                run, duration_ms=round((clock.monotonic() - began) * 1000), counts=dict(work.counts)
            )
            with work.best_effort("releasing the run lease"):
                runs.release(scope, run, work.counts["left"])
            runs.record(run)
    work.telemetry.count("DrainOk")
    return run


def _sweep(work: Work, sweep: Sweep, left_behind: bool) -> None:
    now = work.now()
    nominees = _nominees(work, sweep, now)
    if sweep.parts == 1:
        soon = (
            one for one in nominees if now < one.at <= now + LOOK_AHEAD and not one.hint.startswith(PARKED)
        )
        work.wake_at((one.id, one.at) for one in soon)
    resumed = _resumed(work, nominees)
    due = sorted(
        (one for one in nominees if one.at <= now or one.id in resumed),
        key=lambda one: (LANES.index(one.lane), one.at),
    )
    work.tally("due", len(due))
    if not due:
        return
    work.telemetry.peak("PollerLag", int(now - min(one.at for one in due)))
    if sweep.parts == 1 and (left_behind or len(due) > SPREAD_ABOVE):
        due = _spread(work, due)
    by_hint = defaultdict(list)
    for one in due:
        by_hint[one.hint].append(one)
    # Each provider has threads of its own, so a slow one holds up no other, and polls hold up no send.
    in_parallel(lambda group: _work_through(work, group, resumed), list(by_hint.values()), len(by_hint))


def _nominees(work: Work, sweep: Sweep, now: float) -> list[Nominee]:
    # Looking as far ahead as a paused message is parked lets a resume take effect at once. At other times
    # it would only read scheduled messages over and over.
    may_be_parked = now < work.store.controls.get().switched_at + PARK_SECONDS + LOOK_AHEAD
    horizon = now + (PARK_SECONDS if may_be_parked else LOOK_AHEAD)

    def partition(where: tuple[Lane, int]) -> list[Nominee]:
        lane, shard = where
        return work.store.due.until(lane, shard, horizon if lane == "send" else now)

    partitions = [(lane, shard) for lane in LANES for shard in range(sweep.part, DUE_SHARDS, sweep.parts)]
    return [
        one
        for found in in_parallel(partition, partitions, min(4, work.settings.drain_concurrency))
        for one in found
    ]


def _resumed(work: Work, nominees: Sequence[Nominee]) -> set[str]:
    parked = [one for one in nominees if one.hint.startswith(PARKED)]
    paused = work.store.controls.get().paused if parked else frozenset()
    return {one.id for one in parked if one.hint.removeprefix(PARKED) not in paused}


def _spread(work: Work, due: list[Nominee]) -> list[Nominee]:
    """Hands most shards to other invocations, and returns what this one keeps.

    It keeps every send and the most overdue part, so that all gets done even if the queue loses everything.
    """
    parts = max(count for count in (2, 4, 8) if count <= work.settings.queue_concurrency)
    own = min(due, key=lambda one: (one.lane == "send", one.at)).shard % parts
    others = {one.shard % parts for one in due} - {own}
    with work.best_effort("spreading the shards"):
        work.runtime.sweep_queue.put([Sweep("spread", part, parts).delayed() for part in sorted(others)])
        work.share = 1 / parts if others else 1
        kept = [one for one in due if one.lane == "send" or one.shard % parts == own]
        work.tally("spread", len(due) - len(kept))
        return kept
    return due


def _work_through(work: Work, group: list[Nominee], resumed: set[str]) -> None:
    provider = work.runtime.providers().by_name.get(group[0].hint)
    size = provider.abilities.poll_batch if provider else 1
    reads = [one.id for one in group if one.lane != "send"]
    tasks = deque([one.id] for one in group if one.lane == "send")
    tasks.extend(reads[start : start + size] for start in range(0, len(reads), size))

    def worker(_: int) -> None:
        with suppress(IndexError, OutOfTime):
            while work.runtime.clock.monotonic() < work.stop_at:
                ids = tasks.popleft()
                try:
                    _visit_all(work, ids, resumed)
                except OutOfTime:
                    work.tally("left", len(ids))
                    raise

    threads = min(work.settings.drain_concurrency, len(tasks))
    in_parallel(worker, range(threads), threads)
    if tasks:
        work.tally("left", sum(map(len, tasks)))


def _guarded(work: Work, id: str, step: Callable[[], object]) -> bool:
    """One bad row holds up no other."""
    try:
        step()
    except RecordGone:
        pass
    except OutOfTime:
        raise
    except Exception as error:
        work.telemetry.error("row failed", error, message_id=id)
        work.telemetry.count("RowErrors")
        work.tally("errors")
        return False
    return True


def _visit_all(work: Work, ids: list[str], resumed: set[str]) -> None:
    if len(ids) > 1:
        _guarded(work, ids[0], lambda: _poll_together(work, ids))
    for id in ids:
        _visit(work, id, resumed=id in resumed)


def _poll_together(work: Work, ids: list[str]) -> None:
    by_provider: dict[str | None, list[Stored]] = defaultdict(list)
    for stored in work.store.messages.get_many(ids).values():
        action = due_action(stored.message, work.now())
        if action and action.kind == "read":
            by_provider[stored.message.provider].append(stored)
    for batch in by_provider.values():
        work.tally("read", len(poll(work, batch)))


def _visit(work: Work, id: str, *, resumed: bool = False) -> bool:
    def step() -> None:
        if stored := work.store.messages.get(id, work.now()):
            if resumed:
                stored = work.change(
                    stored, lambda m, _: replace(m, parked=False, wait_until=None) if m.parked else None
                )
            advance(work, stored)

    return _guarded(work, id, step)


def wake_up(work: Work, ids: Sequence[str], hop: int) -> set[str]:
    """Does what is due for these messages, and returns the ids that failed."""
    work.hop = hop
    work.share = 1 / work.settings.queue_concurrency
    work.stop_at = work.runtime.clock.monotonic() + RUN_SECONDS

    def visit(id: str) -> bool:
        with suppress(OutOfTime):  # Not a failure: the row stays due for the next run.
            return _visit(work, id)
        return True

    ids = list(dict.fromkeys(ids))
    return {
        id
        for id, ok in zip(ids, in_parallel(visit, ids, work.settings.drain_concurrency), strict=True)
        if not ok
    }
