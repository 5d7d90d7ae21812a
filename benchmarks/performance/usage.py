"""What the built functions use, idle and over half a minute of texts at a million a day."""

import base64
import json
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchmarks.performance import capacity, samples
from benchmarks.performance.backlog import clear
from benchmarks.performance.cloud import PROVIDER_SECONDS, Cloud, queue_event, running_cloud
from benchmarks.performance.functions import Build, Invocation
from benchmarks.performance.meter import Json, Tally
from sendledger.drain.run import HALF_TICK
from sendledger.events.stream import message_in
from sendledger.message.times import DAY
from sendledger.providers.vendors.infrai import Infrai
from sendledger.store.table import number
from sendledger_local.resources import housekeeping_aws

TEXTS = round(1_000_000 * HALF_TICK / DAY)  # What one drain run meets.
READ_RATE = Infrai.abilities.read_rate
STREAM_SHARDS = 16  # One for each partition, which holds 10 GB at most. More shards mean smaller batches.
_IDLE_MINUTES = 10
_TTL_LAG = 2 * DAY


@dataclass(frozen=True)
class Used:
    """By one function."""

    invocations: list[Invocation]
    table: Tally
    queue_requests: int
    other_calls: int
    events: int
    byte_seconds: float = 0  # Of storage, over the life of the items that it left.


@dataclass(frozen=True)
class Usage:
    idle_minutes: int
    idle: Used
    send: Used
    drain: Used
    publish: Used


def _used(cloud: Cloud, invocations: list[Invocation], *stored: str) -> Used:
    items = (item for (partition, _), item in cloud.meter.items.items() if partition.startswith(stored))
    kept = sum(capacity.stored_bytes(item) * (number(item, "ttl") + _TTL_LAG - time.time()) for item in items)
    calls = cloud.other_calls
    used = Used(invocations, cloud.meter.take(), calls["SendMessageBatch"], calls.total(), cloud.events, kept)
    calls.clear()
    cloud.events = 0
    return used


def measure(build: Build) -> Usage:
    with running_cloud(PROVIDER_SECONDS) as cloud:
        environment = cloud.environment(metered=True)
        with build.start("drain", environment) as drain:
            drain.invoke({})
            _used(cloud, [])
            minute = [{}, queue_event(cloud.queued.pop()["MessageBody"])]
            idle = _used(cloud, [drain.invoke(event) for event in minute * _IDLE_MINUTES], "RUNS")
            with build.start("send", environment) as send:
                events = (samples.send_event(samples.sms(serial)) for serial in range(TEXTS))
                sent = _used(cloud, list(map(send.send, events)))
            time.sleep(HALF_TICK)
            polled = _used(cloud, clear(cloud, drain, TEXTS), "MSG#", "TO#", "CONTENT#")
        with build.start("publish", environment) as publish:
            batches = _batches(_notable_records(cloud), build.stream_window_seconds)
            published = _used(cloud, [publish.invoke({"Records": batch}) for batch in batches], "EVENTS#")
    return Usage(_IDLE_MINUTES, idle, sent, polled, published)


def _notable_records(cloud: Cloud) -> Iterable[Json]:
    streams = housekeeping_aws(cloud.emulator).client("dynamodbstreams")
    arn = cloud.dynamodb.describe_table(TableName=cloud.table)["Table"]["LatestStreamArn"]
    [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
    iterator = streams.get_shard_iterator(**start)["ShardIterator"]
    while (page := streams.get_records(ShardIterator=iterator))["Records"]:
        iterator = page["NextShardIterator"]
        for record in page["Records"]:
            if "notable" in record["dynamodb"].get("NewImage", {}):
                yield json.loads(json.dumps(record, default=_as_lambda_writes))


def _as_lambda_writes(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _batches(records: Iterable[Json], window: float) -> list[list[Json]]:
    """As Lambda would cut them: texts arrive evenly, and the drain's polls go at the provider's rate cap."""
    places: dict[str, int] = {}
    shards: dict[int, list[tuple[float, Any]]] = defaultdict(list)
    for record in records:
        key = record["dynamodb"]["Keys"]["pk"]["S"]
        place = places.setdefault(key, len(places))
        sent_at = place * HALF_TICK / TEXTS
        # These receipts stand for those of the half minute before, which share batches with new texts.
        times = {"sending": sent_at, "accepted": sent_at + 2 * PROVIDER_SECONDS}
        state = message_in(record["dynamodb"]["NewImage"]).state
        at = times.get(state, (TEXTS - 1 - place) / READ_RATE)
        shards[zlib.crc32(key.encode()) % STREAM_SHARDS].append((at, record))
    batches: list[list[Json]] = []
    for timed in shards.values():
        closes_at = float("-inf")
        for at, record in sorted(timed, key=lambda pair: pair[0]):
            if at > closes_at:
                batches.append([])
                closes_at = at + window
            batches[-1].append(record)
    return batches
