"""Stands where botocore would write to a socket: passes each request to the emulator, or spoils it."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError, ConnectionClosedError

from sendledger.infra.aws import Aws
from sendledger_local.dynamodb_json import decode, encode
from sendledger_local.resources import emulator_aws
from soak.emulator import Emulator, Json, Reply
from soak.faults import LATEST_LANDING, Step, TableFault
from soak.journal import entries_in, partition_of
from soak.loop import Entry, SuppressionRead, Trail, current_task
from soak.steps import Steps

_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")
_MESSAGE_ID = re.compile(r'[#"](msg_[a-z2-7]{22})"')
_THROTTLED = Reply.of({"__type": "ThrottlingException", "message": "Slow down"}, 400)
_BOTO3_TRIES = 4
_INDEX_LAG = 60
_ONE_WAY_SECONDS = 0.004


@cache
def hookable_aws() -> Aws:
    """Clients are slow to make, so runs share them. The hooks answer every request: no socket is opened."""
    aws = emulator_aws("http://127.0.0.1:1")
    for service in ("dynamodb", "s3"):
        aws.client(service).meta.events.register_first("choose-signer", lambda **_: UNSIGNED)
    return aws


class AwsEdge:
    def __init__(self, steps: Steps, emulator: Emulator) -> None:
        self._steps = steps
        self._journal = steps.journal
        self._emulator = emulator
        self._index_pages: dict[str, Reply] = {}  # The last true answer to each question.

    def s3(self, request: Any, **_: object) -> AWSResponse:
        with self._steps.taking(Step(f"S3 {request.method}", request.method != "GET"), _ONE_WAY_SECONDS):
            body = request.body.read() if request.body else b""
            return self._emulator.s3(request.method, request.url, body).for_botocore()

    def call(self, operation: str, send: Callable[..., Json], **request: Any) -> Json:
        """Stands in for a method of the client. To save time, only a call with a fault goes by botocore."""
        if request.get("IndexName") == "due" and not self._due_ids(request["ExpressionAttributeValues"]):
            return {"Items": [], "Count": 0}
        body, trail = encode(request), current_task().trail
        if fault := self._choose_fault(operation, body):
            trail.chosen_fault = fault
        if fault or trail.throttled:
            return send(**request)
        reply = self._answer(operation, body, None)
        answer = decode(reply.body)
        if reply.status != 200:
            answer["Error"] = {"Code": answer["__type"].rpartition("#")[2]}
            raise ClientError(cast(Any, answer), operation)
        return answer

    def dynamodb(self, request: Any, event_name: str, **_: object) -> AWSResponse:
        operation, trail = event_name.rpartition(".")[2], current_task().trail
        fault, trail.chosen_fault = trail.chosen_fault or self._choose_fault(operation, request.body), None
        return self._answer(operation, request.body, cast(TableFault | None, fault)).for_botocore()

    def _due_ids(self, values: Json) -> list[str]:
        partition, horizon = values[":partition"]["S"], int(values[":horizon"]["N"]) / 1000
        return [
            id for id, row in self._journal.due.items() if row.partition == partition and row.at <= horizon
        ]

    def _choose_fault(self, operation: str, body: bytes) -> TableFault | None:
        task, on_index = current_task(), b'"IndexName"' in body
        trail = task.trail
        trail.about = _MESSAGE_ID.findall(body.decode()) or trail.about
        trail.touched.update(trail.about)
        fault = (
            None
            if trail.throttled
            else self._steps.faults.at_table(operation, operation in _WRITES, on_index)
        )
        if fault:
            assert task.invocation
            task.invocation.troubled = True
            self._journal.note_fault(fault, trail.about[:1])
        if fault in ("throttled_hard", "reply_lost_for_good"):  # boto3 rides out the others.
            self._journal.note_struck(trail.about[:1], self._steps.loop.now())
        if fault in ("throttled", "throttled_hard"):
            trail.throttled = 1 if fault == "throttled" else _BOTO3_TRIES * self._steps.rng.choice((1, 1, 3))
        return fault

    def _answer(self, operation: str, body: bytes, fault: TableFault | None) -> Reply:
        trail = current_task().trail
        with self._steps.taking(Step(operation, operation in _WRITES), _ONE_WAY_SECONDS):
            if trail.throttled:
                trail.throttled -= 1
                return _THROTTLED
            return (
                self._index(body, fault)
                if b'"IndexName"' in body
                else self._table(operation, body, fault, trail)
            )

    def _index(self, body: bytes, fault: TableFault | None) -> Reply:
        request = json.loads(body)
        index, values = request["IndexName"], request["ExpressionAttributeValues"]
        # The due index is asked up to a horizon that moves, so its last page is kept by partition alone.
        question = values[":partition"]["S"] if index == "due" else body.decode()
        if fault == "stale_index" and (index != "provider_id" or self._just_accepted(values[":id"]["S"])):
            hidden = self._due_ids(values) if index == "due" else ()
            self._journal.note_struck(hidden, self._steps.loop.now())
            return self._index_pages.get(question) or Reply.of({"Items": []})
        self._index_pages[question] = self._emulator.dynamodb("Query", body)
        return self._index_pages[question]

    def _just_accepted(self, provider_id: str) -> bool:
        """An id's entry in its index is written once, so only a new one can be missing."""
        holders = (one for one in self._journal.by_id.values() if provider_id in one.held_ids)
        earlier = self._steps.loop.now() - _INDEX_LAG
        return any(one.state_at(earlier) in ("sending", "unresolved", "queued", None) for one in holders)

    def _table(self, operation: str, body: bytes, fault: TableFault | None, trail: Trail) -> Reply:
        if fault == "half_done":
            return self._half_done(operation, json.loads(body), trail)
        if fault == "lands_late":
            self._steps.loop.spawn(
                lambda: self._apply(operation, body, trail), self._steps.rng.uniform(0, LATEST_LANDING)
            )
        else:
            reply = self._apply(operation, body, trail)
            if fault is None:
                return reply
        if fault == "reply_lost_for_good":
            trail.throttled = _BOTO3_TRIES - 1
        raise ConnectionClosedError(endpoint_url="dynamodb")

    def _half_done(self, operation: str, request: Json, trail: Trail) -> Reply:
        [(table, asked)] = request["RequestItems"].items()
        reads = operation == "BatchGetItem"
        items = list(asked["Keys"] if reads else asked)
        self._steps.rng.shuffle(items)
        cut = (len(items) + 1) // 2
        done, left = (
            {table: asked | {"Keys": part} if reads else part} for part in (items[:cut], items[cut:])
        )
        has_begun = trail.half_read or (reads and any(key["sk"]["S"] == "SUPPRESSION" for key in items[:cut]))
        reply = json.loads(self._apply(operation, json.dumps({"RequestItems": done}).encode(), trail).body)
        trail.half_read = has_begun and bool(items[cut:])
        return Reply.of(
            reply | {"UnprocessedKeys" if reads else "UnprocessedItems": left if items[cut:] else {}}
        )

    def _apply(self, operation: str, body: bytes, trail: Trail) -> Reply:
        reply, now = self._emulator.dynamodb(operation, body), self._steps.loop.now()
        if operation in _WRITES:
            self._journal.note_changes(self._emulator.new_changes(), trail, now)
        elif operation != "Query" and b'"SUPPRESSION"' in body:
            read, earlier = _suppression_read(json.loads(body), json.loads(reply.body), now), trail.cleared
            if read and earlier and trail.half_read:  # The rest of a batch that was answered in parts.
                read = SuppressionRead(earlier.at, earlier.found | read.found)
            trail.cleared = read
        trail.half_read = False
        return reply


def _suppression_read(request: Json, reply: Json, now: float) -> SuppressionRead | None:
    if "RequestItems" in request:
        [request], [items] = request["RequestItems"].values(), reply["Responses"].values()
    else:
        request, items = request | {"Keys": [request["Key"]]}, [reply["Item"]] if "Item" in reply else []
    found: dict[str, list[Entry]] = {
        key["pk"]["S"]: [] for key in request["Keys"] if key["sk"]["S"] == "SUPPRESSION"
    }
    for item in items:
        found.get(partition_of(item), []).extend(entries_in(item))
    return SuppressionRead(now, found) if request.get("ConsistentRead") else None
