"""Posts events to `EventsUrl`. A rule on the bus queues them for it."""

import os
import time
from functools import cache, lru_cache
from typing import Any

from sendledger.events.post import Poster
from sendledger.events.post_rules import Endpoint
from sendledger.infra.aws import Aws, SqsQueue
from sendledger.infra.clock import SystemClock
from sendledger.infra.messaging import Received
from sendledger.infra.secrets import read_secret
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.http import new_client
from sendledger.runtime.invocation import Context, Handler

_SECRETS_FRESH_SECONDS = 4 * 60


def build(poster: Poster) -> Handler:
    def handle(event: dict[str, Any], _: Context) -> dict[str, Any]:
        try:
            failed = poster.post([_received(record) for record in event["Records"]])
        finally:
            poster.telemetry.flush()
        return {"batchItemFailures": [{"itemIdentifier": one.id} for one in failed]}

    return handle


def _received(record: dict[str, Any]) -> Received:
    attributes = record["attributes"]
    return Received(
        id=record["messageId"],
        receipt=record["receiptHandle"],
        body=record["body"],
        sent_at=int(attributes["SentTimestamp"]) / 1000,
        count=int(attributes["ApproximateReceiveCount"]),
    )


@cache
def _deployed() -> Handler:
    aws, environment = Aws(), os.environ

    @lru_cache(maxsize=1)
    def endpoint_during(period: float) -> Endpoint:
        url = read_secret(aws, environment["SENDLEDGER_EVENTS_ENDPOINT_SECRET"])
        signing = read_secret(aws, environment["SENDLEDGER_EVENTS_SIGNING_SECRET"])
        return Endpoint(url, tuple(signing.split()))

    return build(
        Poster(
            lambda: endpoint_during(time.time() // _SECRETS_FRESH_SECONDS),
            new_client(),
            SqsQueue(aws, environment["SENDLEDGER_POST_QUEUE_URL"]),
            SqsQueue(aws, environment["SENDLEDGER_POST_DLQ_URL"]),
            SystemClock(),
            time.time,
            Telemetry(environment["SENDLEDGER_STACK"]),
        )
    )


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    return _deployed()(event, context)
