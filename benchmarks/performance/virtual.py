"""The send and drain functions on a virtual clock, with Lambda's separate instances and queue concurrency."""

import io
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any, cast
from unittest.mock import patch

from botocore.exceptions import ClientError

import sendledger_drain.handler
import sendledger_send.handler
from sendledger.infra.aws import Aws
from sendledger.infra.telemetry import Telemetry
from sendledger.message.settings import Settings
from sendledger.operate.whole_store import WholeStore
from sendledger.providers.document import parse_document
from sendledger.providers.http import new_client
from sendledger.runtime.environment import Runtime
from sendledger.store.table import Item, Key, key_of
from sendledger_local import template
from sendledger_local.dynamodb_json import decode, encode
from sendledger_local.function import Function, Instances
from sendledger_local.gateway import IAM_API_ID, Gateway
from sendledger_local.queues import LocalQueue
from sendledger_local.ses_rule import SIMULATED_DEPLOYMENT, SesRule
from sendledger_local.simulator import Simulator
from soak.emulator import Emulator, Json
from soak.loop import Loop, TaskPool

_IN_DUE_INDEX = ("pk", "sk", "due_pk", "due_at", "due_hint")
_AWS_SECONDS = (0.003, 0.012)  # A call to the table takes between these.
_PROVIDER_SECONDS = 0.1
_QUEUE_SECONDS = 0.1  # How often an idle consumer looks at its queue.


class _DynamoDb:
    """Stands in for boto3's client, which would take most of the time."""

    def __init__(self, emulator: Emulator, loop: Loop) -> None:
        self.refused_partition: str | None = None  # Calls that name only rows with this prefix fail.
        self.on_call: Callable[[str, Json, Json], None] = lambda operation, request, reply: None
        self._emulator = emulator
        self._loop = loop
        self._due: dict[str, dict[Key, Item]] = defaultdict(dict)

    def __getattr__(self, operation: str) -> Any:
        return partial(self._call, operation.title().replace("_", ""))

    def first_due_at(self) -> float | None:
        times = (int(row["due_at"]["N"]) / 1000 for rows in self._due.values() for row in rows.values())
        return min(times, default=None)

    def _call(self, operation: str, **request: Any) -> Json:
        self._loop.sleep(random.uniform(*_AWS_SECONDS))
        if "Key" in request and key_of(request["Key"])[0].partition("#")[0] == self.refused_partition:
            raise ConnectionError
        if request.get("IndexName") == "due" and "Select" not in request:
            page = {"Items": self._due_rows(request["ExpressionAttributeValues"])}
            self.on_call(operation, request, page)
            return page
        body = encode(request)
        reply = self._emulator.dynamodb(operation, body)
        self.on_call(operation, json.loads(body), json.loads(reply.body))
        answer: Any = decode(reply.body)
        if reply.status != 200:
            raise ClientError(answer | {"Error": {"Code": answer["__type"].rpartition("#")[2]}}, operation)
        for change in self._emulator.new_changes():
            old, new = (change["dynamodb"].get(image, {}) for image in ("OldImage", "NewImage"))
            if "due_pk" in old:
                del self._due[old["due_pk"]["S"]][key_of(old)]
            if "due_pk" in new:
                self._due[new["due_pk"]["S"]][key_of(new)] = {name: new[name] for name in _IN_DUE_INDEX}
        return dict(answer)

    def _due_rows(self, values: Item) -> list[Item]:
        """The emulator would look through the whole table for each page."""
        since, horizon = int(values.get(":since", {"N": 0})["N"]), int(values[":horizon"]["N"])
        rows = self._due[values[":partition"]["S"]].values()
        due = (row for row in rows if since <= int(row["due_at"]["N"]) <= horizon)
        return sorted(due, key=lambda row: int(row["due_at"]["N"]))


class VirtualStack:
    def __init__(self, loop: Loop, emulator: Emulator, simulator: Simulator, document: Json) -> None:
        self.loop, self.simulator, self.log = loop, simulator, io.StringIO()
        self.dynamodb = _DynamoDb(emulator, loop)
        self.queues_work = True
        self._queues = [self._new_queue(name) for name in ("SendQueue", "SweepQueue")]
        providers = parse_document(json.dumps(document), SIMULATED_DEPLOYMENT)
        aws = cast(Aws, SimpleNamespace(client=lambda _: self.dynamodb))
        self.runtime = runtime = Runtime(
            settings=Settings(),
            clock=loop,
            store=WholeStore(aws, emulator.name, emulator.name),
            providers=lambda: providers,
            hash_key=lambda: "benchmark-hash-key",
            http=new_client(simulator.transport()),
            send_queue=self._queues[0],
            run_queue=self._queues[1],
            telemetry=Telemetry("benchmark", self.log),
            iam_api_id=IAM_API_ID,
        )

        def function(name: str, module: Any) -> Function:
            instances = Instances(lambda: module.build(runtime.for_new_instance()))
            return Function(instances, template.timeout_seconds(name), loop, self.log)

        self._send = function("SendFunction", sendledger_send.handler)
        self._drain = function("DrainFunction", sendledger_drain.handler)
        self._running = True

    def post(self, path: str, body: Json, **headers: str) -> Json:
        headers["content-type"] = "application/json"
        event = Gateway({}, self.loop).event(f"POST {path}", "POST", path, headers, json.dumps(body).encode())
        answer = self._send.invoke(event)
        assert answer["statusCode"] == 202, answer
        return dict(json.loads(answer["body"]))

    def run_drain(self) -> None:
        """For a script that keeps its own schedule."""
        self._drain.invoke({})

    def run(self, script: Any) -> None:
        """Runs the schedule and the queues for as long as the script, a function, takes."""

        def main() -> None:
            script()
            self._running = False

        self.loop.spawn(main)
        self.loop.spawn(self._tick)
        self._start_consumers()
        self.loop.run()

    def _new_queue(self, name: str) -> LocalQueue:
        return LocalQueue(template.queue_spec(name), self.loop)

    def _start_consumers(self) -> None:
        for queue in self._queues * self.runtime.settings.queue_concurrency:
            self.loop.spawn(partial(self._consume, queue))

    def _tick(self) -> None:
        while self._running:
            self.loop.spawn(partial(self._drain.invoke, {}))
            self.loop.sleep(60)

    def _consume(self, queue: LocalQueue) -> None:
        while self._running and self.queues_work:
            if batch := queue.take():
                queue.deliver(batch, self._drain)
            else:
                self.loop.sleep(_QUEUE_SECONDS)


class QuietStack(VirtualStack):
    """For hours of little traffic: a consumer starts when a message is due, and none polls.

    It also gets SES's events.
    """

    def _new_queue(self, name: str) -> LocalQueue:
        stack, consumers = self, 0

        def consume() -> None:
            nonlocal consumers
            if consumers < self.runtime.settings.queue_concurrency:
                consumers += 1
                while self._running and (batch := queue.take()):
                    queue.deliver(batch, self._drain)
                consumers -= 1

        class Waking(LocalQueue):
            def put_at(self, body: Json, arrives_at: float) -> None:
                super().put_at(body, arrives_at)
                stack.loop.spawn(consume, arrives_at - stack.loop.now() + _QUEUE_SECONDS)

        queue = Waking(template.queue_spec(name), self.loop)
        return queue

    def _start_consumers(self) -> None:
        # Only an email with several recipients has events that invoke the drain.
        rule = SesRule(self.loop, self._new_queue("SesEventQueue").put_at, lambda *_: None)
        self.simulator.on_accept.append(rule.publish)


@contextmanager
def virtual_stack(
    email: list[str], sms: list[str], kind: type[VirtualStack] = VirtualStack, /, **options: Json
) -> Iterator[VirtualStack]:
    """The providers have their default rates, unless `options` give others."""
    loop, emulator, tokens = Loop(), Emulator(), random.Random(0)
    simulator = Simulator(loop)
    simulator.latency, simulator.magic = _PROVIDER_SECONDS, False
    defaults = {"send_rate": None, "read_rate": None}
    entries = {name: defaults | options.get(name, {}) for name in (*email, *sms)}
    document = simulator.document("https://simulator.invalid", email=email, sms=sms, **entries)
    stand_ins = {
        "sendledger.infra.parallel.ThreadPoolExecutor": partial(TaskPool, loop),
        "sendledger.message.hashing.secrets": SimpleNamespace(token_hex=lambda n: tokens.randbytes(n).hex()),
        "sendledger.providers.http.time": loop,
        "sendledger.store.table.time": loop,
    }
    with ExitStack() as parts:
        for target, stand_in in stand_ins.items():
            parts.enter_context(patch(target, stand_in))
        parts.callback(emulator.close)
        parts.callback(random.setstate, random.getstate())
        random.seed(0)
        yield kind(loop, emulator, simulator, document)
