"""Runs on the schedule, when a queue wakes it, and on SES's events."""

import json
from functools import cache, partial
from typing import Any

from sendledger.drain.run import RunRequest
from sendledger.infra.telemetry import InvocationFailed
from sendledger.providers.vendors.ses_reports import is_pushed, names_recipients
from sendledger.runtime.drain_wiring import wire_drain, wire_ses_events
from sendledger.runtime.environment import Runtime, runtime_from_environment
from sendledger.runtime.invocation import Context, Handler, seconds_left


def build(runtime: Runtime) -> Handler:
    return partial(_handle, runtime)


def _handle(runtime: Runtime, event: dict[str, Any], context: Context) -> dict[str, Any]:
    try:
        if "Records" in event:
            failed = _from_queue(runtime, event["Records"], context)
            return {"batchItemFailures": [{"itemIdentifier": id} for id in failed]}
        if names_recipients(event):
            wire_ses_events(runtime, seconds_left(context)).handle_named(event)
            return {}
        run = wire_drain(runtime, seconds_left(context)).run(RunRequest("schedule"))
        return {"status": run.status, "counts": run.counts}
    except Exception as error:
        runtime.telemetry.error("drain failed", error)
        runtime.telemetry.count("DrainFailed")
        raise InvocationFailed from None
    finally:
        runtime.telemetry.flush()


def _from_queue(runtime: Runtime, records: list[dict[str, Any]], context: Context) -> list[str]:
    """Returns the queue messages to deliver again."""
    failed: list[str] = []
    named: dict[str, list[str]] = {}
    hop, ses_events = 0, wire_ses_events(runtime, seconds_left(context))
    for record in records:
        try:
            body = json.loads(record["body"])
            if "ids" in body:
                named[record["messageId"]], hop = (
                    [str(id) for id in body["ids"]],
                    max(hop, int(body.get("hop", 0))),
                )
            elif "probe" in body:
                wire_drain(runtime, seconds_left(context), int(body["hop"])).probe(
                    body["probe"], body["channel"]
                )
            elif is_pushed(body):
                ses_events.handle(body)
            else:
                wire_drain(runtime, seconds_left(context)).run(RunRequest(**body))
        except Exception as error:
            runtime.telemetry.error("queue message failed", error)
            runtime.telemetry.count("DrainFailed")
            failed.append(record["messageId"])
    faulty = wire_drain(runtime, seconds_left(context), hop).wake_up(
        [id for ids in named.values() for id in ids]
    )
    return failed + [message for message, ids in named.items() if faulty.intersection(ids)]


@cache
def _deployed() -> Handler:
    return build(runtime_from_environment())


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    return _deployed()(event, context)
