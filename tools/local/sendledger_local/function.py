"""A handler, called the way Lambda calls it."""

import json
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TextIO

from sendledger.infra.clock import Clock
from sendledger.runtime.invocation import Handler


class InvocationFailed(Exception):
    """The handler raised. Its traceback is in the log, as it would be in CloudWatch."""


@dataclass(frozen=True)
class Context:
    clock: Clock
    deadline: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.deadline - self.clock.monotonic()) * 1000))


class Instances:
    """As on Lambda, an instance serves one invocation at a time, and one that dies is not used again."""

    def __init__(self, build: Callable[[], Handler]) -> None:
        self._build = build
        self._idle: list[Handler] = []

    def __call__(self, event: Any, context: Any) -> Any:
        try:
            instance = self._idle.pop()
        except IndexError:
            instance = self._build()
        result = instance(event, context)
        self._idle.append(instance)
        return result

    def retire(self) -> None:
        self._idle.clear()


@dataclass
class Function:
    """A thread cannot be killed, so a handler that outruns its timeout is told so but not stopped."""

    handler: Callable[[Any, Any], Any]
    timeout_seconds: float
    clock: Clock
    log: TextIO

    def invoke(self, event: dict[str, Any]) -> Any:
        context = Context(self.clock, self.clock.monotonic() + self.timeout_seconds)
        try:
            return json.loads(json.dumps(self.handler(event, context)))
        except Exception as error:
            traceback.print_exc(file=self.log)
            raise InvocationFailed from error
