"""One message: what was asked for, how sending stands, its copies, and how long it is kept.

These classes are also the stored format: see `The stored format` in docs/architecture.md.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from sendledger.message.copies import Copy
from sendledger.message.reasons import Reason
from sendledger.message.timeline import Timeline
from sendledger.message.times import Time
from sendledger_contract.operating import DEFAULT_APP
from sendledger_contract.states import END_STATES, Channel, OnUnknown, RecipientRole, State, may_move

# Why a message may not be sent again. `refused` still allows a replay, which makes no new copy.
Stop = Literal[
    "erased",
    "fallback_started",  # A provider has accepted its fallback.
    "not_needed",  # It is a fallback, and the first message has arrived.
    "expired",
    "suppressed",
    "recipient_not_allowed",
    "cancelled",
    "refused",
]
_InKey = Annotated[str, Field(max_length=200)]  # A tag is part of its usage counter's key.


@dataclass(frozen=True)
class Split:
    """Where a message came from that was made for one recipient of another."""

    reference: str  # That message's.
    place: int
    maybe_reached: bool = False  # As in `Recipient`.

    @property
    def id(self) -> str:
        return self.reference.rpartition("-")[0]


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
    tags: dict[_InKey, _InKey] = field(default_factory=dict)
    metadata: str = "{}"  # JSON text, so that it comes back as given.
    send_at: float | None = None
    on_unknown: OnUnknown = "verify"
    pinned_provider: str | None = None
    sensitive: bool = False
    budget: str | None = None
    topic: str | None = None
    app: str = DEFAULT_APP
    tenant: str | None = None
    essential: bool = False
    batch: bool = False  # It came in a batch, so single messages go before it.
    resend_of: str | None = None
    fallback_of: str | None = None
    split: Split | None = None
    also_named: tuple[str, ...] = ()  # The keys of people whom it names but does not go to, as in `reply_to`.
    first_topic: tuple[str, str] | None = None  # Of a fallback: the first message's recipient key and topic.
    refusal: Reason | None = None  # It may not go where it is addressed, but its partner can.

    @property
    def pausing_tenant(self) -> str | None:
        """The tenant whose pause would hold it."""
        return None if self.essential else self.tenant


@dataclass(frozen=True, repr=False)
class Recipient:
    """One of an email's several recipients."""

    role: RecipientRole
    key: str  # As `Request.recipient_key`.
    address: str | None  # None once erased.
    spelling: str | None = None
    name: str = ""
    left_out: Reason | None = None  # Why every further send goes without them.
    maybe_reached: bool = False  # By a send that was in doubt when they were left out.
    message_id: str | None = None  # Of their own message, which goes in this one's place.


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
    may_come_back: bool = False  # The provider may accept it and then not send it, and it could go again.
    later_accounts: tuple[str, ...] = ()  # Hashes of other credentials that were shown to be that account's.

    @property
    def accounts(self) -> tuple[str | None, ...]:
        return (self.account, *self.later_accounts)

    def is_of(self, account: str | None) -> bool:
        """Whether these credentials are known to be those of the account that it was made on."""
        return self.account is None or account in self.accounts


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
class Probe:
    """The first that a sink accepted after a doubtful call, sent to be its witness."""

    id: str
    at: float
    heard_at: float | None = None  # When we first handled an event that the provider pushed for any such.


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
    replays: int = 0
    back_at: float | None = None  # When its provider was last found to be back from an outage.
    probe: Probe | None = None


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
    resumed_at: float | None = None  # When such a wait last ended.
    refusals: dict[str, Refusals] = field(default_factory=dict)
    declined: tuple[str, ...] = ()  # Providers that will never take this message.
    prepaid: bool = False  # Spend was reserved for a send that did not go out.
    lease: Lease | None = None
    doubts: tuple[Doubt, ...] = ()
    dropped_doubts: int = 0  # Old ones that missed, taken out to keep the record small.
    stops: tuple[Stop, ...] = ()  # In the order in which they came.
    sent_anyway_at: int | None = None  # An operator allowed one repeat, when `doubt_count` was this.
    failed_copies: tuple[Copy, ...] = ()  # Those that came back unsent, so that it went again.

    @property
    def doubt_count(self) -> int:
        return len(self.doubts) + self.dropped_doubts

    @property
    def failed_ids(self) -> frozenset[str]:
        return frozenset(id for copy in self.failed_copies for id in copy.ids)


@dataclass(frozen=True)
class ContentRef:
    key: str
    lapses_at: float  # Its time to live in the table.
    parts: int = 1
    attachments: int = 0
    drop_at: float | None = None  # When it should go; known once the message has ended.
    file_bytes: int = 0  # Of its attachments together. Formats 1 and 2 did not record it.


@dataclass(frozen=True)
class Staged:
    """The content that a split is storing for its new messages, named first in case the worker dies."""

    version: int  # The split can be stored only over this version of the record.
    contents: tuple[ContentRef, ...]


@dataclass(frozen=True)
class Retention:
    days: Annotated[int, Field(ge=0, le=36500)]
    content: ContentRef | None = None
    to_delete: tuple[ContentRef, ...] = ()  # Content that must go now.
    ended_at: Time | None = None
    someone_erased: bool = False  # The content may name them, so it is kept only while a send needs it.
    staged: Staged | None = None


@dataclass(frozen=True)
class Fallback:
    id: str
    draft: "Message | None" = None  # Held here until it starts or is dropped.
    start_at: float | None = None
    started: bool = False
    dropped: bool = False  # After it started.


@dataclass(frozen=True, repr=False)
class Message:
    id: str
    token: str  # Random, so that two stacks on one provider account never share a key.
    state: State
    created_at: Time
    serial: int  # Orders messages of the same millisecond.
    updated_at: Time
    request: Request
    retention: Retention
    recipients: tuple[Recipient, ...] = ()  # `to` and then the others; empty where `to` is the only one.
    sending: Sending = field(default_factory=Sending)
    copies: tuple[Copy, ...] = ()  # In the order in which we learned of them. Nearly always one at most.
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
    def copy(self) -> Copy | None:
        """The first that a provider is known to have accepted."""
        return self.copies[0] if self.copies else None

    @property
    def due_copy(self) -> Copy | None:
        """The one whose next read comes first."""
        return min((one for one in self.copies if one.reads.due_at), key=_due_at, default=None)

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
        left_out += [len(copy.left_out) for copy in (*self.copies, *self.sending.failed_copies)]
        return self.sending.price * sum((len(self.recipients) or 1) - count for count in left_out)

    def with_request(self, **changes: Any) -> "Message":
        return replace(self, request=replace(self.request, **changes))

    def with_sending(self, **changes: Any) -> "Message":
        return replace(self, sending=replace(self.sending, **changes))

    def with_copy(self, copy: Copy) -> "Message":
        """Adds it, or replaces the one with the same ids."""
        return replace(self, copies=tuple({one.ids: one for one in (*self.copies, copy)}.values()))

    def copy_with(self, id: str) -> Copy:
        return next(copy for copy in self.copies if id in copy.ids)

    def holds_id(self, id: str) -> bool:
        return any(id in copy.ids for copy in self.copies)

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


def _due_at(copy: Copy) -> float:
    return copy.reads.due_at or 0
