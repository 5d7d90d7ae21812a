"""Settling many of one provider's open messages from its list, in place of a read of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sendledger.infra.clock import Clock
from sendledger.infra.counts import Counts
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.message.next_action import due_action
from sendledger.message.record import Message
from sendledger.message.settings import Settings
from sendledger.outcome.recorder import Outcomes
from sendledger.outcome.sources import sweep_rules
from sendledger.outcome.sources.cursors import Cursors
from sendledger.outcome.sources.list_walk import ListWalker, Walk
from sendledger.outcome.sources.poll import Poller
from sendledger.outcome.sources.sweep_rules import Rest, SweepCursor
from sendledger.providers.answers import PollResult
from sendledger.providers.provider import Provider
from sendledger.store import Store
from sendledger.store.due import DueRow
from sendledger.store.message_item import DUE_SHARDS, Stored

_MOST_DUE = 4000  # About as many as one run can write.
_SAMPLE = 25  # Records that show whether reading the rest is worth it: they may all be unlisted texts.


@dataclass(frozen=True)
class _Open:
    row: DueRow
    stored: Stored
    parked: bool

    @property
    def sent_at(self) -> float:
        return self.stored.message.copies[0].sent_at

    @property
    def provider_id(self) -> str:
        return self.stored.message.copies[0].ids[0]


_Result = tuple[_Open, PollResult | None]


@dataclass(frozen=True)
class Sweeper:
    walker: ListWalker
    poller: Poller
    outcomes: Outcomes
    store: Store
    cursors: Cursors
    stop_at: float  # No work starts after this, on the monotonic clock.
    counts: Counts
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def has_work(self, provider: Provider, cursor: SweepCursor, due: int) -> bool:
        look_is_due = cursor.due_at is not None and cursor.due_at <= self.clock.now()
        return look_is_due or (self._may_start(provider, cursor) and due >= sweep_rules.FEWEST_DUE)

    def sweep(
        self, provider: Provider, cursor: SweepCursor, due: Sequence[DueRow], *, main_run: bool
    ) -> list[DueRow]:
        """Gives the rows that need a single read. Only the main run looks for parked messages, or parks."""
        now, cutoff = self.clock.now(), self.settings.poll_cutoff_seconds
        ladder, cursor = (
            self.outcomes.plan(provider.name).ladder,
            sweep_rules.under_cutoff(cursor, cutoff, now),
        )
        age = sweep_rules.oldest_age_to_look_at(cursor, ladder, now) if main_run else 0
        parked = self._parked(provider, cursor, age)
        fresh = self._fresh(provider, due) if self._may_start(provider, cursor) else []
        wanted = [*parked, *fresh] if parked or len(fresh) >= sweep_rules.FEWEST_DUE else []
        walk, rest = self._walk(provider, cursor, wanted, None), cursor.rest if main_run else None
        if walk.rest and parked and not rest:  # With two left over, sweeps are not keeping up.
            wanted, cursor = _met(wanted, walk), replace(cursor, rest=walk.rest)
        elif rest:
            in_hand = {one.row.id for one in wanted}
            older = [
                one
                for one in self._parked(provider, cursor, max(cursor.cutoffs))
                if one.row.id not in in_hand
            ]
            older = [one for one in older if one.sent_at <= rest.reached]
            further = self._walk(provider, cursor, older, rest)
            walk = Walk(walk.rows | further.rows, pause=walk.pause or further.pause)
            wanted, cursor = [*wanted, *_met(older, further)], replace(cursor, rest=further.rest)
        results = [(one, self._result(one, walk, now)) for one in wanted]
        if main_run and (wanted or cursor.due_at):
            # Before any message is parked, so that a crash cannot leave one with no look to come.
            pending = [one for one, result in results if result and _is_pending(result)]
            accepted = [one.stored.message.copies[0].accepted_at for one in pending]
            self._save(provider, sweep_rules.after_look(cursor, accepted, ladder, now), walk)
        settled = self._settle_all(results, now, may_park=main_run)
        rows = {row.id: row for row in (*(one.row._replace(at=now) for one in wanted), *due)}
        return [row for id, row in rows.items() if id not in settled]

    def _may_start(self, provider: Provider, cursor: SweepCursor) -> bool:
        return bool(provider.abilities.sweeps) and self.clock.now() >= cursor.paused_until

    def _parked(self, provider: Provider, cursor: SweepCursor, age: int) -> list[_Open]:
        """A parked message is due at the cutoff under which it was parked, so its due time tells its age."""
        now, rows = self.clock.now(), dict[str, DueRow]()
        for cutoff in cursor.cutoffs if age else ():
            read = partial(
                self.store.due.until, "poll", horizon=now + cutoff, since=now + cutoff - min(age, cutoff)
            )
            found = in_parallel(read, range(DUE_SHARDS), 4)
            rows |= {row.id: row for shard in found for row in shard if row.hint == provider.name}
        records = self._read([*rows.values()], parked=True)
        return [one for one in records if sweep_rules.is_parked(one.stored.message, cursor)]

    def _fresh(self, provider: Provider, due: Sequence[DueRow]) -> list[_Open]:
        def listed(rows: Sequence[DueRow]) -> list[_Open]:
            return [
                one for one in self._read(rows, parked=False) if self._is_due(provider, one.stored.message)
            ]

        newest_first = sorted(due, key=lambda row: -row.at)[:_MOST_DUE]  # They are nearest the list's top.
        sample = listed(newest_first[:: len(due) // _SAMPLE + 1]) if len(due) > 4 * _SAMPLE else None
        return [] if sample == [] else listed(newest_first)

    def _is_due(self, provider: Provider, message: Message) -> bool:
        now, abilities = self.clock.now(), provider.abilities
        action = due_action(message, now)
        return (
            action is not None
            and action.kind == "poll"
            and message.sending.provider == provider.name
            and message.request.channel in abilities.sweeps
            and sweep_rules.may_sweep(message, self.settings.poll_cutoff_seconds, now)
        )

    def _read(self, rows: Sequence[DueRow], *, parked: bool) -> list[_Open]:
        # Parked records are read at every look and seldom change, so the read at half the price will do.
        found = self.store.messages.get_many((row.id for row in rows), consistent=not parked)
        return [_Open(row, found[row.id], parked) for row in rows if row.id in found]

    def _walk(
        self, provider: Provider, cursor: SweepCursor, wanted: Sequence[_Open], rest: Rest | None
    ) -> Walk:
        if not wanted or not self._may_start(provider, cursor):
            return Walk()
        halfway = (self.clock.monotonic() + self.stop_at) / 2  # The rest is for writes and single reads.
        return self.walker.walk(provider, [one.stored.message.copies[0] for one in wanted], halfway, rest)

    def _result(self, one: _Open, walk: Walk, now: float) -> PollResult | None:
        message = one.stored.message
        may_sweep = sweep_rules.may_sweep(message, self.settings.poll_cutoff_seconds, now)
        return sweep_rules.result_from(message, walk.rows) if may_sweep else None

    def _save(self, provider: Provider, new: SweepCursor, walk: Walk) -> None:
        if walk.pause:
            new = replace(new, paused_until=self.clock.now() + walk.pause)
        if len(walk.rows) >= sweep_rules.BUSY:
            new = replace(new, busy_at=new.looked_at)
        self.cursors.put_sweep(provider.name, new)

    def _settle_all(self, results: Sequence[_Result], began: float, may_park: bool) -> set[str]:
        def settle(result: _Result) -> bool:
            with self.telemetry.best_effort("recording a sweep", message_id=result[0].row.id):
                return self._settle(*result, began, may_park)
            return False

        done = in_parallel(settle, results, self.settings.drain_concurrency)
        self.counts.add("swept", sum(done))
        return {one.row.id for (one, _), settled in zip(results, done, strict=True) if settled}

    def _settle(self, one: _Open, result: PollResult | None, began: float, may_park: bool) -> bool:
        """Says whether the message needs no single read."""
        if result and one.parked and _is_pending(result):
            return True
        if self.clock.monotonic() >= self.stop_at:
            return False
        copy = one.stored.message.copies[0]
        if result:
            self.poller.record(one.stored, copy, result, began, park=may_park)
        elif one.parked:  # Back to the ladder, on which it is overdue.
            self.outcomes.record_reports(one.stored, copy, ())
        return result is not None


def _met(wanted: Sequence[_Open], walk: Walk) -> list[_Open]:
    """Leaves out the parked messages that the rest of the walk will come to."""
    reached = walk.rest.reached if walk.rest else 0
    return [one for one in wanted if not one.parked or one.sent_at > reached or one.provider_id in walk.rows]


def _is_pending(result: PollResult) -> bool:
    return all(report.kind == "pending" for report in result.reports)
