"""ministack's DynamoDB, called directly. Importing this imports ministack, which then reads its settings."""

from functools import lru_cache

from ministack.services import dynamodb

from sendledger_local.loopback import Reply

# Pure functions of a text. It would parse an expression again for each item, and a number for each check.
for _name in (
    "_tokenize",
    "_condition_syntax_error",
    "_ddb_canonicalize_number",
    "_number_error",
    "_number_size_bytes",
):
    setattr(dynamodb, _name, lru_cache(maxsize=4096)(getattr(dynamodb, _name)))


def answer(operation: str, body: bytes) -> Reply:
    handling = dynamodb.handle_request("POST", "/", {"x-amz-target": f".{operation}"}, body, {})
    try:
        handling.send(None)  # A coroutine that never waits.
    except StopIteration as done:
        status, headers, content = done.value
        return status, headers, content.encode() if isinstance(content, str) else content
    raise RuntimeError("The emulator tried to wait")
