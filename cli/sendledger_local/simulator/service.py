"""What one simulated provider must do: understand a request, and word the answers."""

from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.header import decode_header, make_header
from email.utils import parseaddr
from typing import Any, ClassVar, Literal
from urllib.parse import parse_qsl

import httpx

from sendledger_contract.content import Attachment
from sendledger_contract.states import Channel
from sendledger_local.simulator.own_list import Listing, OwnList
from sendledger_local.simulator.records import (
    Call,
    CallKind,
    Copy,
    Draft,
    FateKind,
    InboundText,
    Receipt,
    ReceiptKind,
)

Refusal = Literal[
    "error", "rate_limit", "revoked_key", "no_credit", "no_plan", "refuse", "suppressed", "key_conflict"
]


@dataclass
class Archive:
    """One account's copies."""

    copies: list[Copy] = field(default_factory=list)
    by_id: dict[str, Copy] = field(default_factory=dict)
    by_recipient: dict[str, list[Copy]] = field(default_factory=dict)
    inbound: list[InboundText] = field(default_factory=list)
    own_list: OwnList = field(default_factory=OwnList)

    def add(self, copy: Copy, aliases: tuple[str, ...]) -> None:
        self.copies.append(copy)
        self.by_id |= dict.fromkeys(copy.ids + aliases, copy)
        self.by_recipient.setdefault(copy.to, []).append(copy)


@dataclass(frozen=True)
class View:
    """What one call can see of an archive."""

    archive: Archive
    now: float
    search_lag: float
    stale: bool
    ses_insights: bool
    feed_lag: float

    def find(self, message_id: str) -> Copy | None:
        return self.archive.by_id.get(message_id)

    def listed(self, to: str | None = None) -> list[Copy]:
        """What a search shows, newest first."""
        copies = self.archive.copies if to is None else self.archive.by_recipient.get(to, [])
        return [copy for copy in reversed(copies) if copy.accepted_at + self.search_lag <= self.now]

    def listings(self, address: str, scope: str | None = None) -> list[Listing]:
        """The address's entries on the provider's own suppression list."""
        return self.archive.own_list.find(address, self.now, scope)

    def in_feed(self, at: float) -> bool:
        """Whether a feed shows a row of this date yet."""
        return at + self.feed_lag <= self.now

    def feed_listings(self, *kinds: ReceiptKind) -> list[tuple[str, Listing]]:
        """Addresses on the provider's own list for these causes, newest first. Each has one row."""
        rows = []
        for address in self.archive.own_list.addresses():
            shown = (each for each in self.listings(address) if each.kind in kinds and self.in_feed(each.at))
            listed_at: float | None = None
            for each in sorted(shown, key=lambda each: each.at):
                # No provider sends to a listed address. If a test lets one, it is as if the entry was lifted.
                sent_anyway = (
                    listed_at and each.kind != "blocked" and each.copy and each.copy.accepted_at > listed_at
                )
                if listed_at is None or sent_anyway:
                    rows.append((address, each))
                    listed_at = each.at
        return sorted(rows, key=lambda row: -row[1].at)

    def lift(self, address: str, scope: str | None = None, kind: ReceiptKind | None = None) -> bool:
        """Says whether there was such an entry."""
        found = [each for each in self.listings(address, scope) if kind in (None, each.kind)]
        self.archive.own_list.lift(address, found)
        return bool(found)

    def history(self, copy: Copy) -> list[Receipt]:
        """The events so far, oldest first. `pending` is the provider's own "sent"."""
        receipts = [] if self.stale else [receipt for receipt in copy.receipts if receipt.at <= self.now]
        if copy.fate.out_of_order and receipts:
            return [*receipts, Receipt("pending", receipts[-1].at + 0.001)]
        return [Receipt("pending", copy.accepted_at), *receipts]

    def latest(self, copy: Copy, *, or_delay: bool = False) -> Receipt:
        """The last verdict, or else `pending`. `or_delay` is for a provider that has a status for delays."""
        skipped = ("pending", "auto_reply") if or_delay else ("pending", "auto_reply", "delayed")
        shown = (receipt for receipt in reversed(self.history(copy)) if receipt.kind not in skipped)
        return next(shown, Receipt("pending", copy.accepted_at))


@dataclass(frozen=True)
class Query:
    """Any request but a send."""

    kind: CallKind
    answer: Callable[[View], httpx.Response]
    ids: Sequence[str] = ()
    to: str | None = None


class Service(ABC):
    credentials: ClassVar[dict[str, str]]  # Its entry in a providers document.
    credential_header: ClassVar[str] = "Authorization"
    refuses_suppressed: ClassVar[bool] = True
    # The receipts after which it puts the address on its own list.
    lists_after: ClassVar[tuple[ReceiptKind, ...]] = ("hard_bounce", "complained", "blocked", "opted_out")
    in_feed: ClassVar[tuple[ReceiptKind, ...]] = ()  # The receipts that its feeds show.
    stand_ins: ClassVar[dict[FateKind, FateKind]] = {}  # For fates that this provider cannot show.

    @abstractmethod
    def understand(self, request: httpx.Request, path: str) -> Draft | Query | None:
        """None for an unknown route. A malformed request raises `LookupError` or `ValueError`."""

    @abstractmethod
    def new_ids(self, draft: Draft, digits: str) -> tuple[str, ...]:
        """Ids in the provider's style, from 32 hex digits."""

    @abstractmethod
    def accepted(self, copy: Copy) -> httpx.Response: ...

    @abstractmethod
    def refusal(self, why: Refusal, call: Call) -> httpx.Response:
        """Like real providers, these quote the recipient where they can."""

    def aliases(self, copy: Copy) -> tuple[str, ...]:
        """Other ids by which a copy can be read."""
        return ()

    def possible_fate(self, kind: FateKind, channel: Channel) -> FateKind:
        kind = _CHANNEL_STAND_INS[channel].get(kind, kind)
        return self.stand_ins.get(kind, kind)


_CHANNEL_STAND_INS: dict[Channel, dict[FateKind, FateKind]] = {
    "email": {"opted_out": "blocked", "unregistered_sender": "failed"},
    "sms": {
        **dict.fromkeys(("hard_bounce", "soft_bounce", "unclassified_bounce"), "failed"),
        **dict.fromkeys(("late_bounce", "soft_then_hard"), "failed"),
        **dict.fromkeys(("complained", "auto_reply"), "delivered"),
        "soft_then_delivered": "delayed",
    },
}


def credentials_in(header: str) -> list[str]:
    scheme, _, value = header.partition(" ")
    if scheme == "Basic":
        return b64decode(value).decode().split(":", 1)
    if scheme.startswith("AWS4"):
        return [value.removeprefix("Credential=").partition("/")[0]]
    return [value if scheme == "Bearer" else header]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def split_mailbox(mailbox: str) -> tuple[str, str]:
    name, address = parseaddr(mailbox)
    return str(make_header(decode_header(name))), address


def addressee(mailbox: str) -> dict[str, Any]:
    """The fields of a `Draft` that say who an email is for."""
    name, address = split_mailbox(mailbox)
    return {"channel": "email", "to": address.lower(), "to_name": name}


def form(request: httpx.Request) -> dict[str, str]:
    return dict(parse_qsl(request.content.decode()))


def attachment(filename: str, content_type: str, encoded: str) -> Attachment:
    data = b64decode(encoded, validate=True)
    return Attachment(filename, content_type, len(data), data)
