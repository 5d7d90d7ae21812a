"""The emulator's process. It serves the socket that it inherits until its stdin closes.

The operating system closes that pipe however the parent dies, SIGKILL included.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import threading
from typing import Any

from sendledger_local.loopback import foreign_reason


def _exit_with_parent(state: str) -> None:
    sys.stdin.buffer.read()
    shutil.rmtree(state, ignore_errors=True)
    os._exit(0)


def main(descriptor: int) -> None:
    state = tempfile.mkdtemp(prefix="sendledger-emulator-")
    threading.Thread(target=_exit_with_parent, args=(state,), daemon=True).start()
    os.environ.update(SERVICES="dynamodb,dynamodbstreams,s3,secretsmanager", LOG_LEVEL="ERROR")
    os.environ.update(STATE_DIR=state, S3_DATA_DIR=state, TMPDIR=state)

    # ministack reads its settings as it is imported.
    from hypercorn.asyncio import serve
    from hypercorn.config import Config
    from ministack.app import app

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        # ministack's start-up runs the machine's init scripts and clears Docker containers. We need neither.
        if scope["type"] != "http":
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if foreign_reason(headers):  # Left to itself, ministack allows every origin.
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    config = Config()
    config.bind = [f"fd://{descriptor}"]
    config.backlog = 512
    config.keep_alive_timeout = 3600
    config.keep_alive_max_requests = sys.maxsize
    print("ready", flush=True)
    asyncio.run(serve(guarded, config))


if __name__ == "__main__":
    main(int(sys.argv[1]))
