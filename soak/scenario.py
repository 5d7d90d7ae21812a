"""What callers and operators do, and how the providers behave. The baselines meet the same scenarios."""

import math
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from sendledger.domain.settings import Settings
from sendledger_local.simulator import Fate, Fault
from soak.loop import START

MINUTE, HOUR, DAY = 60, 3600, 86400
TEMPLATE = "notice"


@dataclass(eq=False)
class Intent:
    """One message that a caller wants sent. Times are seconds after the start."""

    number: int
    to: str
    at: float = 0
    options: dict[str, Any] = field(default_factory=dict)  # More fields of the request.
    route: Literal["sync", "async", "batch"] = "sync"
    key: str | None = None
    racers: int = 1  # Callers that make this same request at once.
    templated: bool = False
    attached: bool = False
    delay: float = 0  # From `at` to `send_at`.
    cancel_at: float | None = None
    fallback: "Intent | None" = None
    twin_of: "Intent | None" = None  # It has that message's very text.
    resend_of: "Intent | None" = None
    send_faults: tuple[Fault | None, ...] = ()  # What its first, second and later send calls meet.
    fate: Fate = field(default_factory=Fate)

    @property
    def channel(self) -> Literal["email", "sms"]:
        return "email" if "@" in self.to else "sms"

    @property
    def code(self) -> str:
        """A word of its text, by which a copy is known."""
        original = self.twin_of or self.resend_of
        return original.code if original else f"Zq{self.number}x"

    @property
    def text(self) -> str:
        return f"Your code is {self.code}"

    @property
    def on_unknown(self) -> str:
        return str((self.resend_of or self).options.get("on_unknown", "verify"))

    def request(self) -> dict[str, Any]:
        words: dict[str, Any] = {"text": self.text} | ({"subject": self.text} if "@" in self.to else {})
        if self.templated:
            words = {"template": TEMPLATE, "variables": {"code": self.code}}
        request = {"channel": self.channel, "to": self.to, "metadata": {"number": self.number}, **words}
        if self.attached:
            request["attachments"] = [
                {"filename": "code.txt", "content": b64encode(self.text.encode()).decode()}
            ]
        if self.delay:
            request["send_at"] = datetime.fromtimestamp(START + self.at + self.delay, UTC).isoformat()
        if self.fallback:
            request["fallback"] = self.fallback.request()
        return request | self.options


@dataclass(frozen=True)
class Errand:
    """An operator's request, repeated until it succeeds."""

    at: float
    kind: Literal["suppress", "unsuppress", "erase", "pause", "resume", "edit_template", "drain"]
    target: str = ""


@dataclass(frozen=True)
class Span:
    start: float
    seconds: float

    def holds(self, elapsed: float) -> bool:
        return self.start <= elapsed < self.start + self.seconds


@dataclass(frozen=True)
class Outage:
    """Every call to the provider meets this fault."""

    provider: str
    span: Span
    fault: Fault


@dataclass
class Scenario:
    intents: list[Intent]
    seed: int = 0
    email: tuple[str, ...] = ("infrai",)
    sms: tuple[str, ...] = ("infrai",)
    keys: bool = True  # If not, no provider honours idempotency keys, and the providers document says so.
    rate: float | None = None  # Calls a second to one provider.
    search_lag: float = 0
    settings: Settings = field(default_factory=Settings)
    errands: list[Errand] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    reconfigured_at: float = math.inf  # The senders change, and all but the last provider leave `via`.
    blackout: Span = Span(0, 0)  # The schedule does not tick.

    @property
    def messages(self) -> list[Intent]:
        return [one for intent in self.intents for one in (intent, intent.fallback) if one]

    def honours_keys(self, provider: str) -> bool:
        return self.keys and provider in ("infrai", "resend")

    def outage(self, provider: str, elapsed: float) -> Fault | None:
        return next((o.fault for o in self.outages if o.provider == provider and o.span.holds(elapsed)), None)

    def send_fault(self, intent: Intent, nth: int, provider: str, elapsed: float) -> Fault | None:
        planned = intent.send_faults[nth] if nth < len(intent.send_faults) else None
        return self.outage(provider, elapsed) or planned
