"""One outage in quiet traffic, met by Sendledger or by a loop that retries blindly."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.performance import samples
from benchmarks.performance.virtual import QuietStack, VirtualStack, virtual_stack
from sendledger.message.times import DAY, HOUR, MINUTE
from sendledger.providers.base import Envelope
from sendledger.providers.http import Session
from sendledger_contract.content import Content
from sendledger_contract.states import Channel
from sendledger_local.ses_rule import UNDER_THE_ROLE
from sendledger_local.simulator import Call, Copy
from sendledger_local.simulator.records import CallKind, FaultKind

CODE_LIFE = 5 * MINUTE
_BEFORE = 3  # Messages before the outage.
_AFTER = {20: 7, 120: 17}  # And after it, by its minutes.
_PATIENCE = HOUR  # After the last of them.
_LONGEST_BLIND_WAIT = 15 * MINUTE

# Each way of failing: its fault, and the calls that meet it if not all do.
WAYS: dict[str, tuple[FaultKind, tuple[CallKind, ...] | None]] = {
    "503": ("html_before", None),
    "lost replies": ("timeout_after", ("send", "probe")),
    "timeouts": ("timeout_before", None),
    "no connection": ("refuse_connect", None),
    "429": ("rate_limit", None),
    "bad key": ("revoked_key", None),
    "probes pass": ("html_before", ("send",)),
}


@dataclass(frozen=True)
class Case:
    provider: str
    channel: Channel
    way: str
    has_backup: bool
    minutes: int
    has_codes: bool

    def __str__(self) -> str:
        backup, codes = "a" if self.has_backup else "no", "" if self.has_codes else "no "
        return (
            f"{self.provider} {self.channel}, {self.way}, {self.minutes} min, {backup} backup, {codes}codes"
        )

    @property
    def via(self) -> list[str]:
        others = ("postmark", "sendgrid") if self.channel == "email" else ("twilio", "vonage")
        backup = next(name for name in others if name != self.provider)
        return [self.provider, backup] if self.has_backup else [self.provider]


@dataclass
class Sent:
    """One message, as the providers saw it."""

    request: dict[str, Any]
    at: float
    is_code: bool
    held_in_doubt: bool = False  # Still, a minute later.
    copies: list[Copy] = field(default_factory=list)
    failed_calls: list[float] = field(default_factory=list)

    @property
    def expires_at(self) -> float:
        return self.at + (CODE_LIFE if self.is_code else DAY)


@dataclass(frozen=True)
class Run:
    case: Case
    back_at: float
    messages: list[Sent]


def quiet_stack(email: list[str], sms: list[str]) -> AbstractContextManager[VirtualStack]:
    return virtual_stack(email, sms, QuietStack, ses=UNDER_THE_ROLE)


def by_sendledger(case: Case) -> Run:
    with _stack_for(case) as stack:
        loop, outage, ids = stack.loop, _Outage(stack, case), []

        def states(ids: list[str]) -> set[str]:
            return {one.message.state for one in stack.runtime.store.messages.get_many(ids).values()}

        def send(sent: Sent) -> None:
            ids.append(id := stack.post("/v1/messages", sent.request)["id"])
            loop.sleep_until(sent.at + MINUTE)
            sent.held_in_doubt = states([id]) == {"unresolved"}

        def script() -> None:
            outage.send_each_minute(send)
            until = loop.now() + _PATIENCE
            while loop.now() < until and states(ids) & {"queued", "sending", "unresolved"}:
                loop.sleep(5 * MINUTE)

        stack.run(script)
        return outage.result()


def by_blind_retries(case: Case) -> Run:
    """After any failure it sends again, by the next provider if there is one, under a new key."""
    with _stack_for(case) as stack:
        loop, runtime, outage = stack.loop, stack.runtime, _Outage(stack, case)
        providers = runtime.providers()

        def send(sent: Sent) -> None:
            to, content = sent.request["to"], Content(subject="Hello", text=sent.request["text"])
            for attempt, provider in enumerate(itertools.cycle(providers.route(case.channel)), 1):
                sender, key = providers.senders[case.channel], f"{to}-{attempt}"
                http = Session(runtime.http, runtime.settings.send_timeout_seconds, loop.now())
                result = provider.send(http, Envelope(case.channel, to, sender, content, "blind", key, HOUR))
                if result.outcome == "accepted":
                    return
                loop.sleep(min(2**attempt, _LONGEST_BLIND_WAIT))
                sent.held_in_doubt |= result.outcome == "unknown" and loop.now() >= sent.at + MINUTE
                if loop.now() >= sent.expires_at:
                    return

        loop.spawn(partial(outage.send_each_minute, send))
        loop.run()
        return outage.result()


def _stack_for(case: Case) -> AbstractContextManager[VirtualStack]:
    return quiet_stack(case.via, []) if case.channel == "email" else quiet_stack([], case.via)


class _Outage:
    def __init__(self, stack: VirtualStack, case: Case) -> None:
        self._stack, self._case = stack, case
        self._sent: dict[str | None, Sent] = {}
        # Neither the traffic nor the outage keeps step with the drain's runs.
        chance = random.Random(str(case))
        self._first_at = stack.loop.now() + chance.uniform(1, MINUTE)
        self._down_at = self._first_at + _BEFORE * MINUTE - chance.uniform(1, MINUTE - 1)
        self._back_at = self._down_at + case.minutes * MINUTE
        stack.simulator.choose_fault = self._fault
        stack.simulator.before_reply = self._stall

    def send_each_minute(self, send: Callable[[Sent], None]) -> None:
        for sent in self._traffic():
            self._stack.loop.sleep_until(sent.at)
            self._sent[sent.request["to"]] = sent
            self._stack.loop.spawn(partial(send, sent))
        self._stack.loop.sleep(MINUTE + 1)

    def result(self) -> Run:
        for copy in self._stack.simulator.inbox:
            self._sent[copy.to].copies.append(copy)
        for call in self._stack.simulator.calls:
            if call.kind == "send" and call.fault:
                self._sent[call.to].failed_calls.append(call.at)
        return Run(self._case, self._back_at, list(self._sent.values()))

    def _traffic(self) -> Iterator[Sent]:
        """Where there are codes, one of them is the first to meet the outage."""
        sample = samples.plain_email if self._case.channel == "email" else samples.sms
        for serial in range(_BEFORE + self._case.minutes + _AFTER[self._case.minutes]):
            is_code = self._case.has_codes and serial % 3 == _BEFORE % 3
            code = {"essential": True, "ttl_seconds": CODE_LIFE} if is_code else {}
            yield Sent({**sample(serial), **code}, self._first_at + serial * MINUTE, is_code)

    def _fault(self, call: Call) -> FaultKind | None:
        fault, kinds = WAYS[self._case.way]
        is_out = call.provider == self._case.provider and self._down_at <= call.at < self._back_at
        return fault if is_out and (kinds is None or call.kind in kinds) else None

    def _stall(self, call: Call) -> None:
        """In process, a timeout would take no time."""
        if call.fault and call.fault.kind.startswith("timeout"):
            settings, is_send = self._stack.runtime.settings, call.kind in ("send", "probe")
            self._stack.loop.sleep(
                settings.send_timeout_seconds if is_send else settings.read_timeout_seconds
            )
