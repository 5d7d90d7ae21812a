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
from sendledger.domain.hashing import Hasher, new_token
from sendledger.domain.message import Message
from sendledger.domain.times import DAY, MINUTE
from sendledger.store import Store
from sendledger.store.due import DueIndex
from sendledger.store.records import DUE_SHARDS, Stored, record_key, to_item
from sendledger.store.table import Item, Table
from sendledger_local.resources import emulator_aws, housekeeping_aws

_BACKLOG = 1000
_ROUNDS = 4
_FLAT = 1.05
_MAX_RUNS = 40


class Seeder:
    """Fills the table with copies of one real accepted text, which is far quicker than sending each."""

    def __init__(self, build: Build, cloud: Cloud) -> None:
        aws = emulator_aws(cloud.emulator)
        cloud.meter.watch(aws.client("dynamodb"))
        self._table = Table(aws, cloud.table)
        with build.start("send", cloud.environment(metered=False)) as send:
            id = json.loads(send.send(samples.send_event(samples.sms(0))).result["body"])["id"]
        stored = Store(aws, cloud.table, "").messages.get(id, time.time())
        assert stored
        self._accepted = stored.message
        self._table.write_many(deletes=[record_key(id)])

    def due_polls(self, count: int) -> list[Item]:
        return self._copies(replace(self._accepted, read_at=round(time.time(), 3)), count)

    def other_rows(self, count: int) -> None:
        """Equal parts ended, awaiting a late check, awaiting a poll, and scheduled for soon."""
        now, accepted = round(time.time(), 3), self._accepted
        delivered = replace(accepted, state="delivered", ended_at=now, read_at=None)
        for message in (
            delivered,
            replace(delivered, read_at=now + DAY),
            replace(accepted, read_at=now + DAY),
            replace(accepted, state="queued", acceptance=None, read_at=None, send_at=now + 10 * MINUTE),
        ):
            self._copies(message, count // 4)

    def _copies(self, message: Message, count: int) -> list[Item]:
        copies = (replace(message, id=Hasher("").message_id(None)) for _ in range(count))
        items = [to_item(Stored(copy, (new_token(), new_token())), notable=False) for copy in copies]
        self._table.write_many(items)
        return items


def clear(cloud: Cloud, drain: Instance, polls: int) -> list[Invocation]:
    """Runs the schedule, and what that spreads through the queue, until all the texts are delivered."""
    invocations: list[Invocation] = []
    while len(invocations) < _MAX_RUNS:
        invocations.append(drain.invoke({}))
        invocations += map(drain.invoke, cloud.take_sweeps())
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
        FilterExpression="contains(#record, :delivered) AND notable = :changed",
        ExpressionAttributeNames={"#record": "record"},
        ExpressionAttributeValues={":delivered": {"S": '"state":"delivered"'}, ":changed": {"BOOL": True}},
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
    detail = f"{wall:.2f} s, of which our CPU {cpu:.2f} s; loop {loop_seconds:.1f} s"
    yield Row("Drain of 1,000 polls, speed over a loop's", loop_seconds / wall, "x", detail, at_least=15)
    throttled = max(wall, cpu / build.core_share("drain"))
    yield Row(
        f"The same on paper, at {build.megabytes('drain')} MB",
        loop_seconds / throttled,
        "x",
        f"{throttled:.1f} s",
    )


@dataclass(frozen=True)
class Cleared:
    rows: int
    tally: Tally
    megabytes: float

    @property
    def each_row(self) -> tuple[float, ...]:
        return tuple(n / self.rows for n in (self.tally.requests, self.tally.read_units, self.tally.writes))

    def __str__(self) -> str:
        return "{:.3f} requests, {:.3f} read units, {:.3f} write units".format(*self.each_row)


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
    yield Row("Drain, cost of a row, 1,000 due", 1, "x", str(small))
    crowded, large = _cleared(build, _BACKLOG, others=10 * _BACKLOG), _cleared(build, 10 * _BACKLOG)
    for what, cleared in (("1,000 due among 10,000 others", crowded), ("10,000 due", large)):
        growth = max(now / before for now, before in zip(cleared.each_row, small.each_row, strict=True))
        yield Row(f"Drain, cost of a row, {what}", growth, "x", str(cleared), _FLAT)
    ratio, detail = large.megabytes / small.megabytes, f"{small.megabytes:.0f} MB at 1,000"
    yield Row("Drain, peak memory, 10,000 due over 1,000", ratio, "x", detail, 1.2)
    yield Row("Drain, peak memory, 10,000 due", large.megabytes, "MB", at_most=160)
