"""Moves the clock from each due time straight to the next, so that days pass in seconds."""

import json
import threading
from collections import Counter

from sendledger.infra.aws import Aws
from sendledger.outcome.sources.cursors import Cursors
from sendledger.providers.answers import FEED_EVERY
from sendledger.providers.health.controls import Controls, ControlsView
from sendledger.store.message_item import waiting_for
from sendledger.store.table import Item, Table
from sendledger_local.bookmark import Bookmark
from sendledger_local.clock import LocalClock
from sendledger_local.queues import LocalQueue
from sendledger_local.scheduler import TICK_SECONDS, Scheduler

# A step can leave its row due at the same instant, so one run that changes nothing is no proof of a jam.
_RUNS_BEFORE_JAMMED = 2
_LONGEST_JAM_WAIT = 3600
_RUN_IS_LATER = 2  # A probe or a trial is due this long before the run that makes it.

Row = tuple[float, str]  # Its due time, and all of its index entry.


def _due_at(item: Item, controls: ControlsView, began: float) -> float:
    """A resume, a probe or a trial changes no row, so the run that notices it is needed sooner.

    A simulated outage does not end within one advance, so probes grow rarer from when that `began`.
    """
    hint, times = item["due_hint"]["S"], [int(item["due_at"]["N"]) / 1000]
    if controls.wait_is_over(hint):
        return 0
    if (wait := waiting_for(hint)) and wait.channel not in controls.paused:
        for name in (name for name in wait.down if not controls.holds(name, wait.channel)):
            health = controls.health(name, wait.channel)
            if probe_at := health.probe_at(mail_waits=True):
                times.append(max(probe_at + _RUN_IS_LATER, 2 * health.probed_at - began))
            if not wait.to_search and (trial_at := health.trial_at(mail_waits=True)):
                times.append(trial_at + _RUN_IS_LATER)
    return min(times)


class TimeTravel:
    def __init__(
        self,
        aws: Aws,
        table: str,
        clock: LocalClock,
        scheduler: Scheduler,
        sweep_queue: LocalQueue,
        bookmark: Bookmark | None,
    ) -> None:
        self._aws = aws
        self._table = table
        self._controls = Controls(Table(aws, table))
        self._cursors = Cursors(Table(aws, table))
        self._clock = clock
        self._scheduler = scheduler
        self._sweep_queue = sweep_queue
        self._bookmark = bookmark
        self._lock = threading.Lock()
        self._feed_reads: list[float] = []
        self._began = clock.now()

    def expect_news(self, at: float) -> None:
        """A feed gains a row then. Feeds are read for ever, so the clock stops only for news."""
        self._feed_reads.append(round(at + FEED_EVERY + 0.001, 3))

    def jump(self, seconds: float) -> None:
        self._move_to(self._after(seconds))

    def advance(self, seconds: float) -> None:
        with self._lock, self._scheduler.held():
            self._began, end = self._clock.now(), self._after(seconds)
            jam_wait, looks = TICK_SECONDS / 2, self._looks()
            while True:
                now = min(self._clock.now(), end)
                self._read_in_bulk(looks, now)
                rows, looks = self._settle(now), self._looks()
                stops = [due for due, _ in rows if due > now]
                if len(stops) < len(rows):  # Some stay due: behind a dead run's lease, say.
                    stops.append(now + jam_wait)
                    jam_wait = min(jam_wait * 2, _LONGEST_JAM_WAIT)
                else:
                    jam_wait = TICK_SECONDS / 2
                if (delivery := self._scheduler.next_delivery()) is not None:
                    stops.append(delivery)
                stops += self._feed_reads
                stops += [at for at in looks if at > now]
                if not stops or min(stops) > end:
                    break
                self._move_to(min(stops))
            self._move_to(end)
            # An idle stack still has a run every minute. The last is the one that shows.
            last_tick = self._scheduler.last_tick
            if last_tick is None or end - last_tick >= TICK_SECONDS:
                self._scheduler.tick()
                self._settle(end)  # A feed that it read may have made reads due.

    def _after(self, seconds: float) -> float:
        return round(self._clock.now() + seconds, 3)  # Due times are whole milliseconds.

    def _looks(self) -> list[float]:
        """When a run is next to look for messages that the due index hides: parked, or left to a feed."""
        cursors = self._cursors.get(self._clock.now())
        gaps = [cover.gap.due_at for cover in cursors.covers.values() if cover.gap]
        return gaps + [cursor.due_at for cursor in cursors.sweeps.values() if cursor.due_at]

    def _read_in_bulk(self, looks: list[float], now: float) -> None:
        due = [at for at in self._feed_reads if at <= now]
        for at in due:  # One by one, as another thread may be adding to them.
            self._feed_reads.remove(at)
        if due or any(at <= now for at in looks):
            self._scheduler.wait_until_idle()
            self._scheduler.tick()

    def _settle(self, now: float) -> list[Row]:
        """Does all that can be done at this instant, and gives the rows that still have work pending."""
        seen: Counter[frozenset[Row]] = Counter()
        while True:
            self._scheduler.wait_until_idle()
            self._drop_half_ticks()
            self._scheduler.deliver()
            rows = self._pending_rows()
            due = frozenset(row for row in rows if row[0] <= now)
            if not due or seen[due] == _RUNS_BEFORE_JAMMED:
                return rows
            seen[due] += 1
            self._scheduler.tick()

    def _drop_half_ticks(self) -> None:
        # They only bring a run closer to a due time, and here every due time has a run of its own.
        self._sweep_queue.discard(lambda body: body.get("trigger") == "half_tick")

    def _pending_rows(self) -> list[Row]:
        items = self._scan_due()
        waits = any(waiting_for(item["due_hint"]["S"]) for item in items)
        controls = self._controls.get() if waits else ControlsView(None)
        return [(_due_at(item, controls, self._began), json.dumps(item, sort_keys=True)) for item in items]

    def _scan_due(self, **start: Item) -> list[Item]:
        page = self._aws.client("dynamodb").scan(TableName=self._table, IndexName="due", **start)
        last = page.get("LastEvaluatedKey")
        return [*page["Items"], *(self._scan_due(ExclusiveStartKey=last) if last else ())]

    def _move_to(self, moment: float) -> None:
        if self._bookmark and moment > self._clock.now():
            self._bookmark.save_time(self._clock, moment)
        self._clock.move_to(moment)
