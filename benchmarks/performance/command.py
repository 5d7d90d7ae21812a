"""The command in a process of its own: its start, and its memory over a long list."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median
from urllib.parse import parse_qs, urlsplit

from benchmarks.performance.report import Row
from sendledger_contract.responses import Suppression
from sendledger_local.loopback import LoopbackServer, Reply

_STARTS = 7
_LISTS = (1000, 100_000)
_COMMAND = "from sendledger_cli.start import main; main()"
_ONE_CALL = "import httpx, sys; httpx.get(sys.argv[1] + '/v1/suppressions').json()"
# getrusage would count the memory that the parent held when it forked.
_MEASURE = (
    "import atexit, sys, time; atexit.register(lambda: print("
    "open('/proc/self/status').read(), time.process_time(), file=sys.stderr)); "
)
_ENTRY = Suppression.model_validate(
    {
        "address": "",
        "channel": "email",
        "reason": "hard_bounce",
        "kind": "hard_bounce",
        "blocks": "everything",
    }
    | {"created_at": "2024-05-06T07:08:09Z", "message_id": None, "topic": None, "id": "a" * 26}
).model_dump(mode="json")


def _page(total: int, method: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
    """Stands for a stack with this many suppressions, which would take the emulator too long."""
    start = int(parse_qs(urlsplit(target).query).get("cursor", ["0"])[0])
    end = min(start + 100, total)
    items = [_ENTRY | {"address": f"customer.{number}@example.com"} for number in range(start, end)]
    page = {"items": items, "next_cursor": str(end) if end < total else None, "without_address": 0}
    return 200, {"Content-Type": "application/json"}, json.dumps(page).encode()


def _run(program: str, *arguments: str) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    command = [sys.executable, "-c", _MEASURE + program, *arguments]
    # An installed command is not compiled at each start.
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    said = subprocess.run(
        command, env=cached, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True
    )
    [peak] = re.findall(r"VmHWM:\s*(\d+) kB", said.stderr)
    return float(said.stderr.split()[-1]), int(peak) / 1024


def rows() -> Iterator[Row]:
    with LoopbackServer(partial(_page, 1)) as api:
        floor = median(_run(_ONE_CALL, api.url)[0] for _ in range(_STARTS))
        own = median(_run(_COMMAND, "suppressions", "list", "--url", api.url)[0] for _ in range(_STARTS))
    yield Row("The command's start and one call", f"{own:.2f} s of CPU time, {own / floor:.2f} x httpx alone")
    for total in _LISTS:
        with LoopbackServer(partial(_page, total)) as api:
            for typed in (["list", "--limit", str(total)], ["export"]):
                seconds, megabytes = _run(_COMMAND, "suppressions", *typed, "--url", api.url)
                yield Row(
                    f"suppressions {typed[0]}, {total:,}", f"{megabytes:.0f} MB, {seconds:.1f} s of CPU time"
                )
