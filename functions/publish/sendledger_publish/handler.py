"""Reads the table's stream."""

import os
from functools import cache
from typing import Any

from sendledger.events.publish import Publisher
from sendledger.events.stream import read_batch
from sendledger.infra.aws import Aws, EventBridgeBus, SqsQueue
from sendledger.infra.clock import Clock, SystemClock
from sendledger.infra.messaging import EventBus, Queue
from sendledger.infra.telemetry import InvocationFailed, Telemetry
from sendledger.operate.whole_store import WholeStore
from sendledger.runtime.invocation import Context, Handler


def build(
    store: WholeStore, bus: EventBus, dead_letters: Queue, clock: Clock, telemetry: Telemetry
) -> Handler:
    publisher = Publisher(store.suppressions, store.events, store.usage, bus, dead_letters, clock, telemetry)

    def handle(event: dict[str, Any], _: Context) -> dict[str, Any]:
        try:
            batch = read_batch(event)
            publisher.publish(batch)
        except Exception as error:
            telemetry.error("publish failed", error)
            raise InvocationFailed from None
        finally:
            telemetry.flush()
        return {"changes": len(batch.changes)}

    return handle


@cache
def _deployed() -> Handler:
    aws, environment = Aws(), os.environ
    return build(
        WholeStore(aws, environment["SENDLEDGER_TABLE"], ""),
        EventBridgeBus(aws, environment["SENDLEDGER_EVENT_BUS"]),
        SqsQueue(aws, environment["SENDLEDGER_EVENTS_DLQ_URL"]),
        SystemClock(),
        Telemetry(environment["SENDLEDGER_STACK"]),
    )


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    return _deployed()(event, context)
