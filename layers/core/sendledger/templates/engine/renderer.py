"""Renders templates in a child process, started on first use. See `worker` for why."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sendledger.templates.source import Source
from sendledger_contract.compose import Parts
from sendledger_contract.content import MAX_BODY_BYTES
from sendledger_contract.errors import Problem, Unavailable
from sendledger_contract.json_numbers import write_json

RENDER_SECONDS = 2


class Renderer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        # Hashes of requests that ran out of time, so that a repeated batch gets past them to the rest.
        self._too_costly: deque[int] = deque(maxlen=1000)

    def uses(self, parts: Parts) -> dict[str, dict[str, bool]]:
        """For each part, the templates that it names, and whether each has to exist."""
        return self._ask("uses", Source(parts))

    def check(self, source: Source) -> None:
        self._ask("check", source)

    def render(
        self,
        source: Source,
        variables: dict[str, Any],
        *,
        locale: str | None = None,
        timezone: str | None = None,
        sms: bool = False,
        has_time: Callable[[], bool] = lambda: True,
    ) -> Parts:
        """Renders take turns, so `has_time` is asked when this one's turn comes."""
        parts = self._ask(
            "render", source, has_time, variables=variables, locale=locale, timezone=timezone, sms=sms
        )
        return {name: part for name, part in parts.items() if part.strip()}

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
                [sys.executable, "-P", "-m", "sendledger.templates.engine.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
            )
        return self._process

    def _exchange(self, request: str, has_time: Callable[[], bool]) -> bytes:
        """The worker's answer, which is empty if it was stopped at one of its limits."""
        with self._lock:
            if not has_time():
                raise Unavailable(
                    "unavailable", "No time was left to render it. Repeat it, with the same key."
                )
            process = self._started()
            assert process.stdin
            assert process.stdout
            process.stdin.write(request.encode() + b"\n")
            process.stdin.flush()
            line: bytes = process.stdout.readline()
            if not line:
                if process.wait() not in (-signal.SIGALRM, -signal.SIGSEGV, -signal.SIGKILL):
                    raise ChildProcessError(process.returncode)
                self._too_costly.append(hash(request))
            return line

    def _ask(
        self, task: str, source: Source, has_time: Callable[[], bool] = lambda: True, **given: Any
    ) -> dict[str, Any]:
        limits = {"limit": MAX_BODY_BYTES, "seconds": RENDER_SECONDS}
        request = write_json({"task": task, "source": vars(source), **limits, **given})
        line = None if hash(request) in self._too_costly else self._exchange(request, has_time)
        if not line:
            raise Problem(
                "template_too_costly", f"It takes more than {RENDER_SECONDS} s to render.", "template"
            )
        answer = json.loads(line)
        if "code" not in answer:
            return dict(answer["results"])
        if task != "render":  # The request is the template itself, so the part is its field.
            raise Problem(answer["code"], answer["detail"], answer["part"])
        where = f" (in the template's {answer['part']})" if answer["part"] else ""
        raise Problem(answer["code"], answer["detail"] + where, answer["field"] or "template")
