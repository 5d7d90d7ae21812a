"""An SQS queue with its event source mapping, in memory and on the stack's clock."""

import hashlib
import json
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sendledger.infra.clock import Clock
from sendledger.infra.messaging import Delayed, Received
from sendledger_local.function import Function, InvocationFailed
from sendledger_local.isolation import ACCOUNT, REGION
from sendledger_local.template import QueueSpec

MAX_DELAY_SECONDS = 900

Wanted = Callable[[dict[str, Any]], bool]


@dataclass
class QueuedMessage:
    body: dict[str, Any]
    sent_at: float
    visible_at: float
    receives: int = 0
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


class LocalQueue:
    def __init__(self, spec: QueueSpec, clock: Clock) -> None:
        self.dead_letters: list[dict[str, Any]] = []
        self._spec = spec
        self._clock = clock
        self._messages: list[QueuedMessage] = []
        self._retry_at: dict[str, float] = {}  # By id, for messages that a function holds.
        self._lock = threading.Lock()

    def put(self, messages: Sequence[Delayed]) -> None:
        if not all(0 <= message.delay_seconds <= MAX_DELAY_SECONDS for message in messages):
            raise ValueError(f"SQS takes a delay of 0 to {MAX_DELAY_SECONDS} seconds")
        now = self._clock.now()
        for message in messages:
            self.put_at(message.body, now + message.delay_seconds)

    def put_at(self, body: dict[str, Any], arrives_at: float) -> None:
        """For what another service will send, however far ahead."""
        with self._lock:
            self._messages.append(QueuedMessage(json.loads(json.dumps(body)), self._clock.now(), arrives_at))

    def retry_in(self, message: Received, seconds: int) -> None:
        self._retry_at[message.id] = self._clock.now() + seconds

    def waiting(self) -> list[QueuedMessage]:
        """Soonest first."""
        with self._lock:
            return sorted(self._messages, key=lambda message: message.visible_at)

    def discard(self, unwanted: Wanted) -> None:
        with self._lock:
            self._messages = [message for message in self._messages if not unwanted(message.body)]

    def take(self, wanted: Wanted = lambda body: True) -> list[QueuedMessage]:
        """One batch of the messages whose delay is over."""
        now = self._clock.now()
        with self._lock:
            ready = [message for message in self._messages if message.visible_at <= now]
            batch = [message for message in ready if wanted(message.body)][: self._spec.batch_size]
            for message in batch:
                self._messages.remove(message)
                message.receives += 1
                message.visible_at = now + self._spec.visibility_seconds
        return batch

    def deliver(self, batch: list[QueuedMessage], function: Function) -> None:
        try:
            result = function.invoke({"Records": [self._record(message) for message in batch]}) or {}
            failed = {failure["itemIdentifier"] for failure in result.get("batchItemFailures", ())}
        except InvocationFailed:
            failed = {message.id for message in batch}
        with self._lock:
            for message in batch:
                message.visible_at = self._retry_at.pop(message.id, message.visible_at)
                if message.id in failed and message.receives < self._spec.max_receives:
                    self._messages.append(message)
                elif message.id in failed:
                    self.dead_letters.append(message.body)

    def _record(self, message: QueuedMessage) -> dict[str, Any]:
        body = json.dumps(message.body)
        return {
            "messageId": message.id,
            "receiptHandle": f"{message.id}#{message.receives}",
            "body": body,
            "attributes": {
                "ApproximateReceiveCount": str(message.receives),
                "SentTimestamp": str(int(message.sent_at * 1000)),
                "SenderId": ACCOUNT,
            },
            "messageAttributes": {},
            "md5OfBody": hashlib.md5(body.encode(), usedforsecurity=False).hexdigest(),
            "eventSource": "aws:sqs",
            "eventSourceARN": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{self._spec.name}",
            "awsRegion": REGION,
        }


class AsyncInvocations(LocalQueue):
    """Invocations that another service will make. One that fails is not repeated."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(QueueSpec("AsyncInvocations", 1, 0, 1), clock)

    def deliver(self, batch: list[QueuedMessage], function: Function) -> None:
        for message in batch:
            with suppress(InvocationFailed):
                function.invoke(message.body)
