"""The drain over a backlog of due polls: its speed, its cost for each row, and its memory."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from benchmarks.performance import samples
from benchmarks.performance.cloud import PROVIDER_SECONDS, Cloud, running_cloud
from benchmarks.performance.functions import Build, Instance, Invocation
from benchmarks.performance.meter import Tally
from benchmarks.performance.report import Row
from sendledger.message.hashing import Hasher, new_token
from sendledger.message.record import Message
from sendledger.message.times import DAY, MINUTE
from sendledger.operate.whole_store import WholeStore
from sendledger.store.due import DueIndex
from sendledger.store.message_item import DUE_SHARDS, Stored, record_key, to_item
from sendledger.store.table import Item, Table
from sendledger_local.resources import emulator_aws, housekeeping_aws

_BACKLOG = 1000
_ROUNDS = 4
_MAX_RUNS = 40


class Seeder:
    """Fills the table with copies of one real accepted text, which is far quicker than sending each."""

    def __init__(self, build: Build, cloud: Cloud) -> None:
        aws = emulator_aws(cloud.emulator)
        cloud.meter.watch(aws.client("dynamodb"))
        self._table = Table(aws, cloud.table)
        with build.start("send", cloud.environment(metered=False)) as send:
            id = json.loads(send.send(samples.send_event(samples.sms(0))).result["body"])["id"]
        stored = WholeStore(aws, cloud.table, "").messages.get(id, time.time())
        assert stored
        self._accepted = stored.message
        self._table.write_many(deletes=[record_key(id)])

    def due_polls(self, count: int) -> list[Item]:
        return self._copies(_read_at(self._accepted, round(time.time(), 3)), count)

    def other_rows(self, count: int) -> None:
        """Equal parts ended, awaiting a late check, awaiting a poll, and scheduled for soon."""
        now, accepted = round(time.time(), 3), self._accepted
        delivered = replace(accepted, state="delivered").with_retention(ended_at=now)
        for message in (
            _read_at(delivered, None),
            _read_at(delivered, now + DAY),
            _read_at(accepted, now + DAY),
            replace(accepted, state="queued", copies=()).with_request(send_at=now + 10 * MINUTE),
        ):
            self._copies(message, count // 4)

    def _copies(self, message: Message, count: int) -> list[Item]:
        copies = (replace(message, id=Hasher(lambda: "").message_id(None)) for _ in range(count))
        items = [to_item(Stored(copy, (new_token(), new_token())), notable=False) for copy in copies]
        self._table.write_many(items)
        return items


def _read_at(message: Message, at: float | None) -> Message:
    return message.with_copy(message.copies[0].with_reads(planned_at=at))


def clear(cloud: Cloud, drain: Instance, polls: int) -> list[Invocation]:
    """Runs the schedule, and what that spreads through the queue, until all the texts are delivered."""
    invocations: list[Invocation] = []
    while len(invocations) < _MAX_RUNS:
        invocations.append(drain.invoke({}))
        invocations += map(drain.invoke, cloud.take_runs())
        if not _any_due(cloud):
            assert _delivered(cloud) >= polls
            return invocations
    raise RuntimeError("The drain does not clear its backlog.")


def _any_due(cloud: Cloud) -> bool:
    due = DueIndex(Table(housekeeping_aws(cloud.emulator), cloud.table))
    return any(due.until("poll", shard, time.time()) for shard in range(DUE_SHARDS))


def _delivered(cloud: Cloud) -> int:
    pages = cloud.dynamodb.get_paginator("scan").paginate(
        TableName=cloud.table,
        Select="COUNT",
        # A delivered message is the only kind that is not in the state index.
        FilterExpression="begins_with(pk, :message) AND attribute_not_exists(state_pk) AND notable = :yes",
        ExpressionAttributeValues={":message": {"S": "MSG#"}, ":yes": {"BOOL": True}},
    )
    return sum(page["Count"] for page in pages)


def speed_rows(build: Build) -> Iterator[Row]:
    """Each round is the drain's 1,000 polls, then a share of the loop's."""
    drains: list[list[Invocation]] = []
    loop_seconds = 0.0
    for _ in range(_ROUNDS):
        with running_cloud(PROVIDER_SECONDS) as cloud:
            seeder, environment = Seeder(build, cloud), cloud.environment(metered=False)
            with build.start("drain", environment) as drain, build.start("poll_loop", environment) as loop:
                drain.invoke({})  # Warm, as the schedule keeps it.
                seeder.due_polls(_BACKLOG)
                drains.append(clear(cloud, drain, _BACKLOG))
                rows = [
                    [{"pk": item["pk"], "sk": item["sk"]}, item["provider_id"]["S"]]
                    for item in seeder.due_polls(_BACKLOG // _ROUNDS)
                ]
                looped = loop.invoke({"rows": rows})
                assert looped.result["delivered"] == len(rows)
                loop_seconds += looped.wall
    wall = fmean(sum(run.wall for run in runs) for runs in drains)
    cpu = fmean(sum(run.cpu for run in runs) for runs in drains)
    throttled = max(wall, cpu / build.core_share("drain"))
    for what, seconds in {
        "Drain of 1,000 polls": wall,
        f"The same on paper, at {build.megabytes('drain')} MB": throttled,
    }.items():
        yield Row(what, f"{seconds:.1f} s, {loop_seconds / seconds:.0f} x the loop's speed")
    yield Row("Its CPU time", f"{cpu:.1f} s")


@dataclass(frozen=True)
class Cleared:
    rows: int
    tally: Tally
    megabytes: float

    @property
    def each_row(self) -> str:
        totals = (self.tally.requests, self.tally.read_units, self.tally.writes)
        return "{:.2f} requests, {:.2f} read units, {:.2f} write units".format(
            *(n / self.rows for n in totals)
        )


def _cleared(build: Build, due: int, others: int = 0) -> Cleared:
    with running_cloud(PROVIDER_SECONDS) as cloud:
        seeder = Seeder(build, cloud)
        seeder.other_rows(others)
        seeder.due_polls(due)
        cloud.meter.take()
        with build.start("drain", cloud.environment(metered=True)) as drain:
            clear(cloud, drain, due)
            return Cleared(due, cloud.meter.take(), drain.peak_megabytes())


def scale_rows(build: Build) -> Iterator[Row]:
    small = _cleared(build, _BACKLOG)
    yield Row("Each due row: 1,000 due", small.each_row)
    yield Row(
        "Each due row: 1,000 due among 10,000 others", _cleared(build, _BACKLOG, 10 * _BACKLOG).each_row
    )
    large = _cleared(build, 10 * _BACKLOG)
    yield Row("Each due row: 10,000 due", large.each_row)
    yield Row(
        "Drain's peak memory",
        f"{small.megabytes:.0f} MB with 1,000 due, {large.megabytes:.0f} MB with 10,000",
    )
