"""Renders templates in a child process, started on first use. See `worker` for why."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from sendledger.domain.compose import Parts
from sendledger.domain.content import MAX_BODY_BYTES
from sendledger.domain.errors import Problem

RENDER_SECONDS = 2


class Renderer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def check(self, source: Parts) -> None:
        self._ask(source, None)

    def render(self, source: Parts, variables: dict[str, Any]) -> Parts:
        return {name: part for name, part in self._ask(source, variables).items() if part.strip()}

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError):
                process.communicate()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            environment = {
                "PYTHONPATH": os.pathsep.join(sys.path),
                "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            }
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sendledger.templating.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
            )
        return self._process

    def _ask(self, source: Parts, variables: dict[str, Any] | None) -> Parts:
        request = {
            "parts": source,
            "variables": variables,
            "limit": MAX_BODY_BYTES,
            "seconds": RENDER_SECONDS,
        }
        with self._lock:
            process = self._started()
            assert process.stdin
            assert process.stdout
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            line = process.stdout.readline()
            if not line and process.wait() not in (-signal.SIGALRM, -signal.SIGSEGV, -signal.SIGKILL):
                raise ChildProcessError(process.returncode)
        if not line:
            raise Problem(
                "template_too_costly", f"It takes more than {RENDER_SECONDS} s to render.", "template"
            )
        answer = json.loads(line)
        if "code" in answer:
            raise Problem(answer["code"], answer["detail"], answer["part"])
        parts: Parts = answer["parts"]
        return parts
