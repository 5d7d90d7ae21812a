"""Single messages during a backlog of batch emails, at a provider that enforces its rate limit."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.performance import samples
from benchmarks.performance.report import Row
from benchmarks.performance.virtual import VirtualStack, virtual_stack
from sendledger.message.record import Message
from sendledger_contract.requests import MAX_BATCH

BACKLOG = 6000
# Each provider, and the calls a second that it allows. Postmark does not say what its limit is.
_CASES = (("resend", 2), ("postmark", 5))
_SINGLE_EVERY = 7.3  # Seconds. It shares no factor with the drain's runs.
_RECEIPT_SECONDS = 5
_FALLBACK_SECONDS = 30
_SETTLE_SECONDS = 150


@dataclass(frozen=True)
class Outcome:
    late: dict[str, float]  # For each kind of single message, the slowest, in seconds. Infinite if unsent.
    unsent: int  # Of the backlog.
    share_used: float
    share_refused: float
    verdict_seconds: float  # The longest from acceptance to a stored verdict.


class _Traffic:
    """A backlog, and while it lasts one single message after another, of each kind in turn."""

    def __init__(self, stack: VirtualStack, backlog: int, patience: float) -> None:
        self.batch_ids: list[str] = []
        self.singles: list[tuple[str, str, float]] = []  # Its kind, its id and when it was due.
        self._stack = stack
        self._backlog = backlog
        self._patience = patience

    def __call__(self) -> None:
        loop, copies = self._stack.loop, self._stack.simulator.inbox
        loop.spawn(self._record_backlog)
        for serial in itertools.count(self._backlog):
            loop.sleep(_SINGLE_EVERY)
            sent = sum(copy.to.startswith("customer") for copy in copies)
            if sent >= self._backlog or loop.monotonic() > self._patience:
                break
            loop.spawn(partial(self._single, serial))
        loop.sleep(_SETTLE_SECONDS)

    def _record_backlog(self) -> None:
        for start in range(0, self._backlog, MAX_BATCH):
            serials = range(start, min(start + MAX_BATCH, self._backlog))
            answer = self._stack.post(
                "/v1/messages/batch", {"messages": [*map(samples.plain_email, serials)]}
            )
            self.batch_ids += [item["id"] for item in answer["items"]]

    def _single(self, serial: int) -> None:
        post, now = partial(self._stack.post, "/v1/messages"), self._stack.loop.now()
        email = samples.plain_email(serial) | {"to": f"single.{serial}@example.com"}
        code = email | {"ttl_seconds": 300}
        match serial % 5:
            case 0:
                self.singles.append(("direct", post(code)["id"], now))
            case 1:
                self.singles.append(("async", post(code, prefer="respond-async")["id"], now))
            case 2:
                answer = post(code | {"essential": True}, prefer="respond-async")
                self.singles.append(("essential", answer["id"], now))
            case turn:  # A fallback that goes by the busy provider, or one that follows a send by it.
                text = samples.sms(serial % 1600)
                first, second = (text, email) if turn == 3 else (email, text)
                self._stack.simulator.set_fate("delivered", to=first["to"], after=_FALLBACK_SECONDS + 15)
                answer = post(first | {"fallback": second | {"after_seconds": _FALLBACK_SECONDS}})
                self.singles.append(("fallback", answer["id"], now + _FALLBACK_SECONDS))


def measure(stack: VirtualStack, provider: str, limit: int, backlog: int) -> Outcome:
    stack.simulator.enforce_rate(provider, limit)
    stack.simulator.set_fate("delivered", after=_RECEIPT_SECONDS)
    traffic = _Traffic(stack, backlog, patience=60 + 3 * backlog / limit)
    found: dict[str, Message] = {}

    def read(ids: list[str]) -> None:
        found.update({id: one.message for id, one in stack.runtime.store.messages.get_many(ids).items()})

    def script() -> None:
        traffic()
        read(traffic.batch_ids + [id for _, id, _ in traffic.singles])
        read([one.fallback.id for one in found.values() if one.fallback])

    stack.run(script)
    late: dict[str, float] = {}
    for kind, id, due_at in traffic.singles:
        fallback = found[id].fallback
        message = found.get(fallback.id if fallback else "") if kind == "fallback" else found[id]
        went_at = message.copy.accepted_at if message and message.copy else math.inf
        late[kind] = max(late.get(kind, 0), went_at - due_at)
    accepted = [copy.accepted_at for id in traffic.batch_ids if (copy := found[id].copy)]
    began, ended = found[traffic.batch_ids[0]].created_at, max(accepted)
    calls = [call for call in stack.simulator.calls if call.provider == provider and call.at <= ended]
    counted = [call for call in calls if provider == "resend" or call.kind == "send"]
    return Outcome(
        late=late,
        unsent=backlog - len(accepted),
        share_used=sum(call.fault is None for call in counted) / (limit * (ended - began)),
        share_refused=sum(call.fault is not None for call in calls) / len(calls),
        verdict_seconds=max(
            (one.retention.ended_at or math.inf) - one.copy.accepted_at
            for one in found.values()
            if one.copy and not one.fallback  # Those with a fallback get their receipts late.
        ),
    )


def rows(_: object) -> Iterator[Row]:
    for provider, limit in _CASES:
        with virtual_stack([provider], ["twilio"]) as stack:
            outcome = measure(stack, provider, limit, BACKLOG)
        assert not outcome.unsent
        late = ", ".join(f"{kind} {seconds:.1f} s" for kind, seconds in sorted(outcome.late.items()))
        yield Row(f"Backlog of {BACKLOG:,}, {provider} at {limit} a second: slowest", late)
        yield Row(
            "The same: limit used; calls refused; slowest verdict",
            f"{outcome.share_used:.0%}; {outcome.share_refused:.2%}; {outcome.verdict_seconds:.0f} s",
        )
