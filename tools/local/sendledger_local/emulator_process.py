"""The emulator's process. It prints its URL, and serves until its stdin closes.

The operating system closes that pipe however the parent dies, SIGKILL included.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import threading
from typing import Any
from urllib.parse import unquote

from sendledger_local.collector import collect_seldom
from sendledger_local.loopback import LoopbackServer, Reply, foreign_reason, problem

_TO_DYNAMODB = "DynamoDB_20120810."


class _Ministack:
    """ministack's own server and router cost several times what its DynamoDB does, so calls go round them."""

    def __init__(self) -> None:
        # ministack reads its settings as it is imported.
        from ministack.app import app

        from sendledger_local import dynamodb

        self._app = app
        self._dynamodb = dynamodb.answer
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()  # It is written for one thread.

    def handle(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
        # The server lets a link through, as to a page. ministack would allow every origin.
        if reason := foreign_reason(headers):
            return problem(403, "foreign_origin", reason)
        operation = headers.get("x-amz-target", "")
        with self._lock:
            if operation.startswith(_TO_DYNAMODB):
                return self._dynamodb(operation.removeprefix(_TO_DYNAMODB), body)
            return self._loop.run_until_complete(self._ask_app(method, target, headers, body))

    async def _ask_app(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
        """By ASGI, with no start-up event: that runs the machine's init scripts and clears its containers."""
        path, _, query = target.partition("?")
        scope = {
            "type": "http",
            "method": method,
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": [(name.encode(), value.encode("latin-1")) for name, value in headers.items()],
        }
        sent: list[dict[str, Any]] = []

        async def receive() -> dict[str, Any]:
            return {"type": "http.request", "body": body}

        async def send(message: dict[str, Any]) -> None:
            sent.append(message)

        await self._app(scope, receive, send)
        start, *parts = sent
        fields = {name.decode(): value.decode("latin-1") for name, value in start["headers"]}
        return start["status"], fields, b"".join(part.get("body", b"") for part in parts)


def main() -> None:
    state = tempfile.mkdtemp(prefix="sendledger-emulator-")
    try:
        server = LoopbackServer(lambda *request: ministack.handle(*request))
        os.environ.update(SERVICES="dynamodb,dynamodbstreams,s3,secretsmanager", LOG_LEVEL="ERROR")
        os.environ.update(STATE_DIR=state, S3_DATA_DIR=state, TMPDIR=state)
        os.environ.update(GATEWAY_PORT=str(server.server_address[1]))
        ministack = _Ministack()
        collect_seldom()
        with server:
            print(server.url, flush=True)
            sys.stdin.buffer.read()
    finally:
        shutil.rmtree(state, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
