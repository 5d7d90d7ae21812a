"""One message: what was asked for, how sending and polling stand, and how long it is kept."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sendledger.domain.reasons import Reason
from sendledger.domain.timeline import Timeline
from sendledger_contract.states import END_STATES, Channel, OnUnknown, RecipientRole, State, may_move

# Why a message may not be sent again. `refused` still allows a replay, which makes no new copy.
Stop = Literal[
    "erased", "fallback_started", "expired", "suppressed", "recipient_not_allowed", "cancelled", "refused"
]


@dataclass(frozen=True, repr=False)
class Request:
    """What the caller asked for. Only an erasure changes it."""

    fingerprint: str  # Tells a repeated request from another one under the same idempotency key.
    channel: Channel
    recipient_key: str  # A keyed hash of `to`, which outlives an erasure.
    expires_at: float
    to: str | None = None
    to_spelling: str | None = None  # With the capitals that were typed, if there were any.
    region: str | None = None
    text_hash: str | None = None
    segments: int | None = None
    template: tuple[str, int] | None = None
    tags: dict[str, str] = field(default_factory=dict)
    metadata: str = "{}"  # JSON text, so that it comes back as given.
    send_at: float | None = None
    on_unknown: OnUnknown = "verify"
    pinned_provider: str | None = None
    sensitive: bool = False
    budget: str | None = None
    topic: str | None = None
    essential: bool = False
    batch: bool = False  # It came in a batch, so single messages go before it.
    resend_of: str | None = None
    fallback_of: str | None = None


@dataclass(frozen=True, repr=False)
class Recipient:
    """One of an email's several recipients."""

    role: RecipientRole
    key: str  # As `Request.recipient_key`.
    address: str | None  # None once erased.
    spelling: str | None = None
    name: str = ""
    left_out: bool = False  # Of every further send or, once there is one, of the accepted copy.
    state: State | None = None  # None while it is the message's.
    reason: Reason | None = None
    presumed: bool = False  # It is delivered by a receipt that named nobody.
    receipt_at: float | None = None  # As in `Polling`.


@dataclass(frozen=True)
class Send:
    """One send, with all that a replay needs to be the same bytes."""

    id: str
    provider: str
    at: float
    sender: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    key_suffix: str = ""
    replay_until: float | None = None  # None where no idempotency key protects it.
    paid: bool = False  # Its SMS spend is reserved.
    account: str | None = None  # A keyed hash of the credentials and URL. None in format 1.
    left_out: tuple[int, ...] = ()  # Places in `Message.recipients`.


@dataclass(frozen=True)
class Lease:
    """One worker's sole right to call the provider for this message, until its function must have ended."""

    token: str
    until: float
    send: Send

    @property
    def is_replay(self) -> bool:
        return self.token != self.send.id


@dataclass(frozen=True)
class Doubt:
    """A send that may have gone out, and how far we have got in finding out."""

    send: Send
    since: float  # When its first call was over.
    last_at: float  # The same for its latest replay that ended in doubt.
    due_at: float | None = None  # The next replay or search.
    lease_lapsed: bool = False  # The worker never reported on that latest call.
    empty_searches: int = 0  # Since `last_at`.
    witness_id: str | None = None  # A message that the provider accepted after `last_at`.
    missed_at: float | None = None  # When we learned that it did not go out.


@dataclass(frozen=True)
class Refusals:
    """How often one provider has refused the message for now, and when it may be asked again."""

    count: int
    first_at: float
    until: float


@dataclass(frozen=True)
class Sending:
    provider: str | None = None  # The latest one tried, or the one that accepted it.
    tried: tuple[str, ...] = ()  # Every provider that may have been given the message.
    price: int = 0  # Of one copy to one recipient, in millionths of a dollar.
    attempts: int = 0
    wait_until: float | None = None  # No send call before this.
    paused: bool = False  # The wait is for a pause, and ends with it.
    down: tuple[str, ...] = ()  # The wait is for these providers, and ends when one is back.
    refusals: dict[str, Refusals] = field(default_factory=dict)
    declined: tuple[str, ...] = ()  # Providers that will never take this message.
    prepaid: bool = False  # Spend was reserved for a send that did not go out.
    lease: Lease | None = None
    doubts: tuple[Doubt, ...] = ()
    dropped_doubts: int = 0  # Old ones that missed, taken out to keep the record small.
    stops: tuple[Stop, ...] = ()  # In the order in which they came.

    @property
    def doubt_count(self) -> int:
        return len(self.doubts) + self.dropped_doubts


@dataclass(frozen=True)
class Polling:
    """The copy that a provider accepted, and our reads of its status."""

    ids: tuple[str, ...]
    accepted_at: float
    sent_at: float
    sender: str | None = None
    account: str | None = None  # As in its `Send`; None if that is not known.
    handle: str | None = None  # From the adapter, and passed back to it with the next poll.
    extra_ids: tuple[str, ...] = ()  # Of further copies, which are not polled.
    due_at: float | None = None
    polls: int = 0
    failures: int = 0  # In a row.
    prompted_at: float | None = None  # When a row of a feed last called for reads of it.
    first_event_at: float | None = None  # When we first handled an event that the provider pushed.
    receipt_at: float | None = None  # The provider's time for the latest delivery or soft bounce it pushed.
    unnamed_bounce: bool = False  # One of several recipients bounced, and we have not learned which.
    unnamed_complaint: bool = False  # The same for a complaint.


@dataclass(frozen=True)
class ContentRef:
    key: str
    lapses_at: float  # Its time to live in the table.
    parts: int = 1
    attachments: int = 0
    drop_at: float | None = None  # When it should go; known once the message has ended.


@dataclass(frozen=True)
class Retention:
    days: int
    content: ContentRef | None = None
    to_delete: tuple[ContentRef, ...] = ()  # Content that must go now.
    ended_at: float | None = None


@dataclass(frozen=True)
class Fallback:
    id: str
    draft: "Message | None" = None  # Held here until it starts or is dropped.
    start_at: float | None = None
    started: bool = False


@dataclass(frozen=True, repr=False)
class Message:
    id: str
    token: str  # Random, so that two stacks on one provider account never share a key.
    state: State
    created_at: float
    serial: int  # Orders messages of the same millisecond.
    updated_at: float
    request: Request
    retention: Retention
    recipients: tuple[Recipient, ...] = ()  # `to` and then the others; empty where `to` is the only one.
    sending: Sending = field(default_factory=Sending)
    polling: Polling | None = None  # From when a provider accepts it.
    fallback: Fallback | None = None
    reason: Reason | None = None
    timeline: Timeline = field(default_factory=Timeline)
    version: int = 0
    rebuilt: bool = False
    resends: tuple[str, ...] = ()  # Their ids, oldest first.
    dismissed_at: float | None = None

    @property
    def reference(self) -> str:
        """Our name for it at the provider."""
        return f"{self.id}-{self.token}"

    @property
    def ended(self) -> bool:
        return self.state in END_STATES

    @property
    def erased(self) -> bool:
        return "erased" in self.sending.stops

    @property
    def soft_bounced(self) -> bool:
        return self.state == "bounced" and self.reason is not None and self.reason.code == "soft_bounce"

    @property
    def first_due_at(self) -> float:
        return max(self.created_at, self.request.send_at or 0)

    @property
    def position(self) -> str:
        """Sorts by age, and is the cursor of a list."""
        return list_position(self.created_at, self.serial, self.id[4:])

    @property
    def cost(self) -> int:
        """What its copies may have cost, counting each one in doubt."""
        left_out = [len(doubt.send.left_out) for doubt in self.sending.doubts if doubt.missed_at is None]
        if self.polling:
            left_out.append(sum(one.left_out for one in self.recipients))
        return self.sending.price * sum((len(self.recipients) or 1) - count for count in left_out)

    def with_request(self, **changes: Any) -> "Message":
        return replace(self, request=replace(self.request, **changes))

    def with_sending(self, **changes: Any) -> "Message":
        return replace(self, sending=replace(self.sending, **changes))

    def with_polling(self, **changes: Any) -> "Message":
        return replace(self, polling=replace(polling_of(self), **changes))

    def with_retention(self, **changes: Any) -> "Message":
        return replace(self, retention=replace(self.retention, **changes))

    def with_recipient(self, place: int, **changes: Any) -> "Message":
        recipients = list(self.recipients)
        recipients[place] = replace(recipients[place], **changes)
        return replace(self, recipients=tuple(recipients))

    def with_stop(self, stop: Stop) -> "Message":
        return self.with_sending(stops=tuple(dict.fromkeys((*self.sending.stops, stop))))

    def with_doubt(self, doubt: Doubt) -> "Message":
        """Adds it, or replaces the one about the same send."""
        doubts = {one.send.id: one for one in (*self.sending.doubts, doubt)}
        return self.with_sending(doubts=tuple(doubts.values()))

    def doubt_about(self, send: Send) -> Doubt | None:
        return next((doubt for doubt in self.sending.doubts if doubt.send.id == send.id), None)

    def noted(self, type: str, now: float, **detail: Any) -> "Message":
        return replace(self, timeline=self.timeline.add(type, now, **detail))

    def moved(self, state: State, now: float, reason: Reason | None = None, **detail: Any) -> "Message":
        """Every change of state goes through here, so a move that `states.py` forbids is never stored."""
        if not may_move(self.state, state):
            raise ValueError(f"{self.state} cannot become {state}")
        if reason:
            detail |= {"code": reason.code, "detail": reason.detail}
        return replace(self, state=state, reason=reason, timeline=self.timeline.add(state, now, **detail))


def list_position(at: float, serial: int, tiebreak: str) -> str:
    return f"{round(at * 1000):013d}{serial:010x}{tiebreak[:5]}"


def serial_from(monotonic: float) -> int:
    return int(monotonic * 1_000_000) % 16**10


def polling_of(message: Message) -> Polling:
    """For a message that a provider is known to have accepted."""
    assert message.polling is not None
    return message.polling
