"""Round trips and write units. They are counts, so they are taken in process, on a frozen clock."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.performance import capacity, samples
from benchmarks.performance.meter import Meter, Tally
from benchmarks.performance.report import Row
from sendledger.events.stream import message_in
from sendledger.message.record import Message
from sendledger.message.times import DAY
from sendledger.providers.document import adapter_class, parse_document
from sendledger.store.message_item import record_key
from sendledger_local.clock import LocalClock
from sendledger_local.simulator import Simulator
from sendledger_local.simulator.services import SERVICES
from sendledger_local.stack import Stack

_START = 1_930_000_000.123  # A whole second would make every stored time two bytes shorter.
_PAST_THE_LATE_CHECKS = 4 * DAY


@dataclass(frozen=True)
class Metered:
    stack: Stack
    simulator: Simulator
    meter: Meter

    def send(self, request: samples.Request, **headers: str) -> str:
        answer = self.stack.functions["SendFunction"].invoke(samples.send_event(request, **headers))
        assert answer["statusCode"] == 202, answer
        return str(json.loads(answer["body"])["id"])

    def message(self, id: str) -> Message:
        return message_in(self.meter.items[record_key(id)])

    def take(self) -> Tally:
        """Without a drain run's own writes, which an idle stack makes too."""
        tally = self.meter.take()
        tally.emulator_write_units -= tally.write_units.pop("runs", 0)
        return tally


@contextmanager
def metered(emulator: str, provider: str = "infrai") -> Iterator[Metered]:
    simulator, meter = Simulator(LocalClock(frozen=True, start=_START)), Meter()
    channels = adapter_class(provider).abilities.channels
    email, sms = ([provider] if channel in channels else [] for channel in ("email", "sms"))
    providers = parse_document(json.dumps(simulator.document(email=email, sms=sms)))
    assert isinstance(simulator.clock, LocalClock)
    with Stack(
        emulator, lambda: providers, clock=simulator.clock, transport=simulator.transport(), log=io.StringIO()
    ) as stack:
        meter.watch(stack.aws.client("dynamodb"))
        yield Metered(stack, simulator, meter)
    stack.delete_data()


def round_trips(emulator: str, *requests: samples.Request, **headers: str) -> int:
    """DynamoDB calls before the answer to the last request. None of them overlap."""
    with metered(emulator) as service:
        for request in requests:
            service.take()
            service.send(request, **headers)
        return service.take().requests


def delivery(emulator: str, request: samples.Request, provider: str = "infrai") -> Tally:
    """The whole life of a message that is delivered on its first poll, alone in its stream batches."""
    with metered(emulator, provider) as service:
        id = service.send(request)
        service.stack.stream.pump()
        service.stack.advance((service.message(id).copies[0].reads.due_at or 0) - _START)
        message = service.message(id)
        assert (message.state, message.copies[0].reads.count) == ("delivered", 1)
        service.stack.advance(_PAST_THE_LATE_CHECKS)
        assert service.message(id).due_copy is None
        return service.take()


def empty_poll(emulator: str, request: samples.Request) -> tuple[int, int]:
    """Its write units, and the record's size in write units."""
    with metered(emulator) as service:
        service.simulator.set_fate("no_receipt")
        id = service.send(request)
        service.stack.advance(30)  # The first poll learns that the provider has sent it.
        service.take()
        service.stack.advance(30)
        assert service.message(id).copies[0].reads.count == 2
        return service.take().writes, capacity.table_write_units(None, service.meter.items[record_key(id)])


def event_units(emulator: str, messages: int, *, batched: bool) -> float:
    """The event log's write units for each event. Batched events share their items."""
    with metered(emulator) as service:
        for number in range(messages):
            service.send(samples.plain_email(number))
            if not batched:
                service.stack.stream.pump()
        events = len(service.stack.events())
        return service.take().write_units["events"] / events


def round_trip_rows(emulator: str) -> Iterator[Row]:
    email = samples.plain_email(0)
    for what, count in {
        "plain email": round_trips(emulator, email),
        "email while the last to its address is open": round_trips(emulator, email, email),
        "SMS": round_trips(emulator, samples.sms(0)),
        "before an async answer": round_trips(emulator, email, prefer="respond-async"),
    }.items():
        yield Row(f"Round trips: {what}", str(count))


def write_unit_rows(emulator: str) -> Iterator[Row]:
    size = len(samples.ordinary_html())
    yield Row("The HTML", f"{size:,} bytes, compresses {samples.html_compression():.1f} to 1")
    alone, together = (event_units(emulator, 50, batched=batched) for batched in (False, True))
    yield Row("Write units, an event", f"{alone:.2f} alone in its stream batch, {together:.2f} in a full one")
    for request in (samples.html_email(0), samples.sms(0)):
        channel = request["channel"]
        tallies = {
            provider: delivery(emulator, request, provider)
            for provider in SERVICES
            if channel in adapter_class(provider).abilities.channels
        }
        gap = max(abs(tally.writes - tally.emulator_write_units) for tally in tallies.values())
        for provider, tally in tallies.items():
            parts = ", ".join(f"{kind} {units}" for kind, units in sorted(tally.write_units.items()))
            yield Row(
                f"Write units, {channel}: through {provider}",
                f"{tally.message_writes} without events: {parts}",
            )
        yield Row(f"Write units, {channel}: the emulator's differ by at most", f"{gap:g}")
        units, record = empty_poll(emulator, request)
        yield Row(f"Write units, {channel}: a poll that learns nothing", f"{units}, for a record of {record}")
