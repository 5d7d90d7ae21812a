"""What learning the outcome of a text through Twilio takes, for each kind of receipt."""

import json
import time
from dataclasses import dataclass
from functools import cache

import httpx

from benchmarks.performance.meter import Json, Meter, Tally
from benchmarks.performance.traffic import NEVER, Traffic, with_traffic
from sendledger.providers.answers import Span
from sendledger.providers.http import Session, new_client
from sendledger_local.simulator import Call, Fate

# The texts that share each sweep. One run meets 35 new ones. With 1% of no receipts, 250 are open over 6 h
# of the list; these age together, so are half as far down on average, and half as many stand for them.
_TOGETHER, _TOGETHER_WITH_NO_RECEIPT = 35, 125


@dataclass(frozen=True)
class FollowUp:
    texts: int
    table: Tally
    pages: int
    listed_rows: int
    single_reads: int


def follow_up(fate: Fate) -> FollowUp:
    """All that comes after acceptance, less what an idle run does too."""

    def script(traffic: Traffic) -> FollowUp:
        meter, simulator, rows = Meter(), traffic.simulator, []
        texts = _TOGETHER_WITH_NO_RECEIPT if fate == NEVER else _TOGETHER

        def observe(operation: str, request: Json, reply: Json) -> None:
            if "MSG#" in json.dumps([request, reply]):
                meter.observe(operation, request, reply)

        def count_rows(call: Call, response: httpx.Response) -> None:
            if call.kind == "search":
                rows.append(len(response.json()["messages"]))

        traffic.stack.dynamodb.on_call = observe
        simulator.on_reply.append(count_rows)
        traffic.send([fate] * texts, at_once=True)
        meter.take()
        traffic.follow_to_the_end()
        single_reads = sum(call.kind == "read" for call in simulator.calls)
        return FollowUp(texts, meter.take(), len(rows), sum(rows), single_reads)

    return with_traffic("twilio", "sms", script)


@cache
def cpu_for_a_listed_row() -> float:
    def script(traffic: Traffic) -> float:
        now, replies = traffic.loop.now(), []
        adapter, span = traffic.stack.runtime.providers().by_name["twilio"].adapter, Span(now - 900, now)
        traffic.fill_list(span.since, span.until)
        traffic.simulator.on_reply.append(lambda _, response: replies.append(response.content))
        adapter.sweep(Session(traffic.stack.runtime.http, 10, now), span)
        canned = new_client(httpx.MockTransport(lambda _: httpx.Response(200, content=replies[0])))
        began = time.process_time()
        rows = sum(len(adapter.sweep(Session(canned, 10, now), span).rows) for _ in range(5))
        return (time.process_time() - began) / rows

    return with_traffic("twilio", "sms", script)
