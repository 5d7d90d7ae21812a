"""Each door as users call it, beside plain HTTP calls that do the same. It needs no build.

The stack runs in this process and the callers in another, so that each has its own CPU time.
"""

import io
import itertools
import json
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from benchmarks.performance import callers, command, samples
from benchmarks.performance.callers import Caller, Items
from benchmarks.performance.report import Row
from sendledger.providers.document import parse_document
from sendledger_local.clock import LocalClock
from sendledger_local.emulator import embedded_emulator
from sendledger_local.isolation import isolate_environment
from sendledger_local.loopback import LoopbackServer, Reply
from sendledger_local.simulator import Simulator
from sendledger_local.stack import Stack

_SENDS = 15
_VIEWS = 3
_FILES = (20, 1000)  # Rows.
_NAMES = ("Ada", "Zoë", "José María", "O'Neil", "美咲", "Łukasz", "Smith, Jr.")
_STATEMENT = {
    "channel": "email",
    "subject": "Your statement, {{ name }}",
    "html": "<p>Hello {{ name }},</p><p>{{ amount }} is due for order {{ order }}.</p>",
}
_serials = itertools.count()


@dataclass(frozen=True)
class Cost:
    """For each item."""

    api_calls: float
    table_calls: float
    caller_ms: float
    stack_ms: float

    def beside(self, plain: "Cost") -> str:
        ratio = (self.caller_ms + self.stack_ms) / (plain.caller_ms + plain.stack_ms)
        calls = f"{self.api_calls:.3f} API and {self.table_calls:.2f} table calls"
        return f"{calls}; {self.caller_ms:.2f} + {self.stack_ms:.2f} ms of CPU time, {ratio:.2f} x"


class Bench:
    def __init__(self, stack: Stack, pool: ProcessPoolExecutor) -> None:
        self._stack, self._pool = stack, pool
        self._table_calls: list[None] = []  # Threads may append to a list at once.
        self.targets: list[str] = []  # Of the API calls that the last `cost` counted.
        self.server = LoopbackServer(self._handle)
        stack.aws.client("dynamodb").meta.events.register(
            "before-send", lambda **_: self._table_calls.append(None)
        )

    def _handle(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
        self.targets.append(target)
        return self._stack.gateway.handle(method, target, headers, body)

    def cost(self, caller: Caller, items: Items, count: int = 0) -> Cost:
        self.targets.clear()
        self._table_calls.clear()
        began, count = time.process_time(), count or len(items)
        own = self._pool.submit(callers.cpu_of, caller, self.server.url, items).result()
        stack = time.process_time() - began
        totals = len(self.targets), len(self._table_calls), 1000 * own, 1000 * stack
        return Cost(*(total / count for total in totals))

    def compare(
        self, what: str, doors: dict[str, Caller], make: Callable[[Caller, int], Items], count: int
    ) -> Iterator[Row]:
        """The first of the doors is the plain API."""
        plain = None
        for name, caller in doors.items():
            self.cost(caller, make(caller, 1))  # To warm it up.
            cost = self.cost(caller, make(caller, count))
            plain = plain or cost
            yield Row(f"{what}: {name}", cost.beside(plain))


@contextmanager
def _bench(pool: ProcessPoolExecutor) -> Iterator[Bench]:
    """With an emulator of its own, since that slows as it fills."""
    clock = LocalClock(frozen=True)
    simulator = Simulator(clock)
    providers = parse_document(json.dumps(simulator.document(email=["infrai"], sms=["infrai"])))
    with (
        embedded_emulator() as emulator,
        Stack(
            emulator, lambda: providers, clock=clock, transport=simulator.transport(), log=io.StringIO()
        ) as stack,
    ):
        stack.scheduler.stop()  # The drain's work is the same behind every door.
        bench = Bench(stack, pool)
        with bench.server:
            url = f"{bench.server.url}/v1/templates/{callers.TEMPLATE}"
            httpx.put(url, json=_STATEMENT, trust_env=False, timeout=60).raise_for_status()
            yield bench


def _messages(sample: samples.Sample) -> Callable[[Caller, int], Items]:
    def make(caller: Caller, count: int) -> Items:
        made: list[dict[str, Any]] = [sample(next(_serials)) for _ in range(count)]
        return [callers.as_mail(one) for one in made] if caller is callers.smtp else made

    return make


def _long_text(serial: int) -> samples.Request:
    text = samples.sms(serial)
    return text | {"text": f"{text['text']} Zoë’s café. " * 4}


def _rows(_: Caller, count: int) -> Items:
    chance = random.Random(count)
    return [
        {
            "to": f"customer.{next(_serials)}@example.com",
            "name": chance.choice(_NAMES),
            "amount": f"{chance.uniform(1, 900):.2f}",
            "order": f"A-{chance.randrange(10**6)}",
        }
        for _ in range(count)
    ]


def _entries(caller: Caller, count: int) -> Items:
    entry = {"reason": "hard_bounce", "created_at": "2024-05-06T07:08:09Z"}
    return [{"address": row["to"], **entry} for row in _rows(caller, count)]


def _send_rows(bench: Bench) -> Iterator[Row]:
    emails = {
        "plain HTTP": callers.plain_send,
        "Client": callers.client,
        "AsyncClient": callers.async_client,
        "Django": callers.django,
        "SMTP": callers.smtp,
        "/resend": callers.resend,
    }
    texts: dict[str, Caller] = {"plain HTTP": callers.plain_send, "/twilio": callers.twilio}
    yield from bench.compare("A short email", dict(emails), _messages(samples.plain_email), _SENDS)
    yield from bench.compare("A 20 KB email", dict(emails), _messages(samples.html_email), _SENDS)
    yield from bench.compare("A short text", texts, _messages(samples.sms), _SENDS)
    yield from bench.compare("A long text", texts, _messages(_long_text), _SENDS)


def _file_rows(bench: Bench, count: int) -> Iterator[Row]:
    sends: dict[str, Caller] = {
        "plain batches": callers.plain_batches,
        "send --csv --dry-run": callers.dry_run,
        "send --csv": callers.send_csv,
    }
    imports: dict[str, Caller] = {"plain HTTP": callers.plain_import, "import": callers.import_file}
    yield from bench.compare(f"A row of {count}", sends, _rows, count)
    yield from bench.compare(f"A suppression of {count}", imports, _entries, count)
    stored = 2 * (count + 1)  # By two doors, each warmed up.
    for what, plain_list, export in (
        ("message", callers.plain_messages, callers.export_messages),
        ("suppression", callers.plain_suppressions, callers.export_suppressions),
    ):
        bench.cost(export, (), stored)  # To warm both up.
        plain = bench.cost(plain_list, (), stored)
        yield Row(f"A {what} of {stored}: plain list", plain.beside(plain))
        yield Row(f"A {what} of {stored}: export", bench.cost(export, (), stored).beside(plain))
    yield from _page_rows(bench, stored)


def _page_rows(bench: Bench, stored: int) -> Iterator[Row]:
    [message] = httpx.get(f"{bench.server.url}/v1/messages?limit=1", trust_env=False, timeout=60).json()[
        "items"
    ]
    pages = {
        "overview": {"page": "/", "route": "/v1/status"},
        "messages": {"page": "/messages", "route": "/v1/messages"},
        "a message": {"page": f"/messages/{message['id']}", "route": f"/v1/messages/{message['id']}"},
        "suppressions": {"page": "/suppressions", "route": "/v1/suppressions"},
    }
    for name, page in pages.items():
        bench.cost(callers.console, [page])
        plain, shown = (bench.cost(one, [page] * _VIEWS) for one in (callers.plain_reads, callers.console))
        same = bench.cost(callers.plain_reads, [{"route": target} for target in bench.targets], _VIEWS)
        yield Row(f"The console, {stored} stored: {name}, beside its main route", shown.beside(plain))
        yield Row(f"The console, {stored} stored: {name}, beside all that it reads", shown.beside(same))


def rows() -> Iterator[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with _bench(pool) as bench:
            yield from _send_rows(bench)
        for count in _FILES:
            with _bench(pool) as bench:
                yield from _file_rows(bench, count)
    yield from command.rows()


if __name__ == "__main__":
    isolate_environment()
    for row in rows():
        print(row, flush=True)
