"""How many provider reads a message takes over its life, and how soon a feed's news suppresses."""

from collections.abc import Iterator, Sequence

from benchmarks.performance.meter import Json
from benchmarks.performance.report import Row
from benchmarks.performance.traffic import A_DAY, QUICK, Traffic, mixed, with_traffic
from sendledger.message.times import DAY, MINUTE
from sendledger_contract.states import Channel
from sendledger_local.simulator import Fate, FateKind

_ROUTES: dict[str, Channel] = {"resend": "email", "sendgrid": "email", "twilio": "sms", "infrai": "email"}
_WARM_UP = 105  # Messages: three runs' worth.
_WALKED_A_DAY = 1000  # Infrai's daily walk takes pages in proportion to the traffic, so a thin list shows it.


def reads_a_message(provider: str, channel: Channel, fates: Sequence[Fate]) -> float:
    """Every call but a send. Feeds go on without these messages, so they count for the time of sending."""

    def script(traffic: Traffic) -> float:
        calls, now, walk = traffic.simulator.calls, traffic.loop.now(), 0.0
        if provider == "infrai":
            traffic.fill_list(now - 5 * DAY, now - 20 * MINUTE, _WALKED_A_DAY)
        traffic.fill_list(now - 20 * MINUTE, now, A_DAY if provider != "infrai" else _WALKED_A_DAY)
        earlier = traffic.send([QUICK] * _WARM_UP)
        if provider == "infrai":  # Its first walk is as long as each later one.
            walk = sum(call.kind == "search" for call in calls) / _WALKED_A_DAY
        first = len(calls)
        traffic.send(fates)
        feeds = sum(call.kind == "feed" for call in calls[first:])
        next_walk_at = now + DAY  # Sweeps are long over by then, and the walk has been counted.
        traffic.follow_to_the_end()
        polls = sum(call.kind == "read" and call.to not in earlier for call in calls[first:])
        pages = sum(call.kind == "search" and (not walk or call.at < next_walk_at) for call in calls[first:])
        return (polls + pages + feeds) / len(fates) + walk

    return with_traffic(provider, channel, script)


def seconds_to_suppress(provider: str, kind: FateKind, count: int = 14) -> list[float]:
    """The news comes 10 s apart, so that some of it just misses a read of the feed."""

    def script(traffic: Traffic) -> list[float]:
        stored: dict[str, float] = {}

        def note(operation: str, request: Json, _: Json) -> None:
            if operation == "PutItem" and request["Item"]["sk"]["S"] == "SUPPRESSION":
                stored.setdefault(request["Item"]["pk"]["S"], traffic.loop.now())

        traffic.stack.dynamodb.on_call = note
        traffic.send([Fate(kind, then_after=3 * MINUTE + 10 * n) for n in range(count)])
        traffic.run_until(traffic.loop.now() + 8 * MINUTE + 10 * count)
        key = traffic.stack.runtime.hasher.recipient
        copies = traffic.simulator.inbox
        return [stored.get(f"TO#{key(one.to)}", float("inf")) - one.receipts[-1].at for one in copies]

    return with_traffic(provider, "email", script)


def read_rows() -> Iterator[Row]:
    for provider, channel in (*_ROUTES.items(), ("postmark", "email")):
        yield Row(f"Reads a message, {provider}", f"{reads_a_message(provider, channel, [QUICK] * 278):.3f}")
    for provider, channel in _ROUTES.items():
        reads = reads_a_message(provider, channel, mixed(700))
        yield Row(f"Reads a message, 5% late and 1% never, {provider}", f"{reads:.3f}")


def feed_rows() -> Iterator[Row]:
    kinds: tuple[FateKind, ...] = ("complained", "late_bounce")
    for provider in ("resend", "postmark", "sendgrid"):
        slowest = max(seconds for kind in kinds for seconds in seconds_to_suppress(provider, kind))
        yield Row(f"From late bad news to its suppression, {provider}", f"{slowest:.0f} s at most")
