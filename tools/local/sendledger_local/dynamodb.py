"""ministack's DynamoDB, called directly. Importing this imports ministack, which then reads its settings."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ministack.services import dynamodb

from sendledger_local.loopback import Reply


def _once_for_each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lru_cache(maxsize=1000)(function)


# It would parse an expression again for each item that a query looks at.
dynamodb._tokenize = _once_for_each(dynamodb._tokenize)
dynamodb._condition_syntax_error = _once_for_each(dynamodb._condition_syntax_error)


def answer(operation: str, body: bytes) -> Reply:
    handling = dynamodb.handle_request("POST", "/", {"x-amz-target": f".{operation}"}, body, {})
    try:
        handling.send(None)  # A coroutine that never waits.
    except StopIteration as done:
        status, headers, content = done.value
        return status, headers, content.encode() if isinstance(content, str) else content
    raise RuntimeError("The emulator tried to wait")
