"""All that was seen at the edges during one run. The oracle judges from this alone."""

import json
import math
import re
import zlib
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sendledger.api.views import message_view
from sendledger.infra.messaging import Event
from sendledger.message.record import Message
from sendledger.message.verdicts import lead
from sendledger.store.message_item import from_item
from sendledger_contract import responses
from sendledger_local.simulator import Call, Copy, Receipt
from sendledger_local.simulator.records import Draft
from soak.emulator import Json
from soak.loop import START, Entry, Invocation, SuppressionRead, Trail
from soak.scenario import NUMBER_TAG, Errand, Intent, Scenario

REPLY_LOST = 502  # The status of an answer that was no failure, and never reached its caller.


class Outcome(NamedTuple):
    """What a write says of a message, or of one of its recipients."""

    at: float
    state: str
    reason: str | None


class Lease(NamedTuple):
    token: str
    until: float
    send_id: str  # A replay has that of the send that it replays.
    provider: str


@dataclass(frozen=True)
class Write:
    """A message's record, as the table's stream showed it. Nothing else here knows how one is stored."""

    at: float
    item: Json

    # What a caller would have been shown.

    @cached_property
    def _view(self) -> responses.Message:
        return message_view(self._message, self.at, {})

    @property
    def state(self) -> str:
        return self._view.state

    @property
    def reason(self) -> str | None:
        return self._view.reason.code if self._view.reason else None

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.at, self.state, self.reason)

    def of(self, place: int) -> Outcome:
        one = self._view.recipients[place]
        return Outcome(self.at, one.state, one.reason.code if one.reason else None)

    @property
    def to(self) -> str | None:
        return self._view.to

    @property
    def number(self) -> int:
        """Of its intent; for a resend, of the original's."""
        return int(self._view.tags.get(NUMBER_TAG) or self._view.metadata["number"])

    @property
    def made_from(self) -> str | None:
        """The message that it is the fallback of, or was split from."""
        return self._view.fallback_of or self._view.split_from

    @property
    def is_resend(self) -> bool:
        return self._view.resend_of is not None

    @property
    def owners(self) -> tuple[str, str | None]:
        return self._view.app, self._view.tenant

    @property
    def polls(self) -> int:
        return self._view.polls

    # What only the record holds.

    @cached_property
    def _message(self) -> Message:
        return from_item(_with_bytes(self.item)).message

    @property
    def id(self) -> str:
        return self._message.id

    @property
    def version(self) -> int:
        return self._message.version

    @property
    def created_at(self) -> float:
        return self._message.created_at

    @property
    def meant_at(self) -> float:
        """When its writer made it, which a stall can put long before it landed."""
        return self._message.updated_at

    @property
    def accepted_at(self) -> float:
        return self._message.copy.accepted_at if self._message.copy else 0

    @property
    def missed(self) -> set[str]:
        """The ids of the sends that it holds to have been shown missing."""
        return {doubt.send.id for doubt in self._message.sending.doubts if doubt.missed_at is not None}

    @property
    def has_fallback_to_start(self) -> bool:
        return bool(self._message.fallback and self._message.fallback.draft)

    @property
    def lease(self) -> Lease | None:
        lease = self._message.sending.lease
        return Lease(lease.token, lease.until, lease.send.id, lease.send.provider) if lease else None

    @property
    def lease_token(self) -> str | None:
        return lease.token if (lease := self.lease) else None

    @property
    def held_ids(self) -> tuple[str, ...]:
        """The provider's ids of the copy that it was accepted as."""
        return self._message.copy.ids if self._message.copy else ()

    @property
    def known_ids(self) -> tuple[str, ...]:
        """Those, and the ids of every further copy that it has learned of."""
        return tuple(id for copy in self._message.copies for id in copy.ids)

    @property
    def lead(self) -> int:
        """The place of the recipient whom its state follows."""
        return lead(self._message) if self._message.copies else 0

    @property
    def text(self) -> str:
        return decoded_text(self.item)


def decoded_text(item: Json) -> str:
    """All that an item of any kind holds, unpacked, to be searched for what must not be there."""
    item = _with_bytes(item)  # Base64 can spell a message's code by chance.
    packed = (value["B"] for value in item.values() if "B" in value)
    return json.dumps(item, default=len) + "".join(zlib.decompress(data).decode() for data in packed)


def _is_record(item: Json) -> bool:
    return "record" in item


def _with_bytes(item: Json) -> Json:
    """The stream gives binary values in base64."""
    coded = (name for name, value in item.items() if isinstance(value.get("B"), str))
    return item | {name: {"B": b64decode(item[name]["B"])} for name in coded}


@dataclass(eq=False)
class Exchange:
    """A call to a provider, and what the thread that made it had done before."""

    call: Call
    left_at: float
    invocation: Invocation
    cleared: SuppressionRead | None
    claimed_at: float
    looked_up: frozenset[str | None]
    new_credential: bool  # It was made with the scenario's new one.
    ended_at: float = math.inf
    shown: list[Copy] = field(default_factory=list)  # The copies that a read or a search was told of.
    came_back_at: float = math.inf  # The provider sent nothing of its copy, and it was queued again.

    @property
    def fault(self) -> str | None:
        return self.call.fault.kind if self.call.fault else None

    @property
    def key(self) -> tuple[str, str | None]:
        return self.call.provider, self.call.draft.idempotency_key if self.call.draft else None

    @property
    def sender_is_unregistered(self) -> bool:
        return bool(
            self.call.copy and any(one.kind == "unregistered_sender" for one in self.call.copy.receipts)
        )

    @property
    def heard(self) -> bool:
        """It was answered, and nothing kept its function from acting on the answer."""
        invocation = self.invocation
        return not (self.fault or invocation.dead or invocation.stalled or invocation.troubled)

    @property
    def addresses(self) -> tuple[str, ...]:
        """Whom a send was for."""
        return self.call.draft.addresses if self.call.draft else ()

    @property
    def decided_at(self) -> float:
        """Nothing that happened after its last look at the table could have stopped it."""
        return self.cleared.at if self.cleared else self.left_at


@dataclass(frozen=True)
class PushedEvent:
    """An event that SES published, and when it reached the stack's queue: never, if it was lost."""

    copy: Copy
    receipt: Receipt
    arrives_at: float
    recipient: str  # For an event about the whole copy, its first To.


@dataclass(frozen=True)
class Answer:
    asked_at: float
    at: float
    status: int
    body: Json


@dataclass(eq=False)
class History:
    """Of one message."""

    intent: Intent
    first: "History | None" = None  # For a fallback.
    whole: "History | None" = None  # For a recipient's own message.
    own: dict[str, "History"] = field(default_factory=dict)  # Those, by address, once they are stored.
    ids: list[str] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    sends: list[Exchange] = field(default_factory=list)
    reads: list[Exchange] = field(default_factory=list)  # Of its copies, for whatever purpose.
    polls: list[Exchange] = field(default_factory=list)  # Those made for its own sake, when it was due one.
    searches: list[Exchange] = field(default_factory=list)  # Made for it while it was in doubt.
    pushed: list[PushedEvent] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)  # What the recipient really got; see `credit_copies`.
    answers: list[Answer] = field(default_factory=list)
    cancels: list[Answer] = field(default_factory=list)
    drops: list[Answer] = field(default_factory=list)  # Requests to drop its fallback alone.
    sent_anyway: list[Answer] = field(default_factory=list)
    other_apps_cancels: list[Answer] = field(default_factory=list)
    faults: set[str] = field(default_factory=set)
    struck: list[tuple[float, float]] = field(default_factory=list)  # Faults of its rows and its workers.
    unanswered: list[tuple[float, float]] = field(default_factory=list)  # Failed looks into its doubt.

    @property
    def made(self) -> list[Copy]:
        """The copies that its own send calls made, less those that came back."""
        copies = (send.call.copy for send in self.sends if send.came_back_at == math.inf)
        return list({copy.ids: copy for copy in copies if copy}.values())

    @property
    def came_back(self) -> list[Copy]:
        return [send.call.copy for send in self.sends if send.call.copy and send.came_back_at < math.inf]

    @property
    def state(self) -> str | None:
        return self.writes[-1].state if self.writes else None

    @property
    def held_ids(self) -> list[str]:
        """The provider's ids of the copy that its record follows."""
        return list(self.writes[-1].held_ids) if self.writes else []

    @property
    def known_ids(self) -> tuple[str, ...]:
        return self.writes[-1].known_ids if self.writes else ()

    def state_at(self, moment: float) -> str | None:
        return next((write.state for write in reversed(self.writes) if write.at <= moment), None)

    def story(self) -> list[str]:
        """Its timeline, for a person to read."""
        lines = [(w.at, f"stored {w.state} {w.reason or ''} {self._each(w)}") for w in self.writes]
        lines += [(start, f"struck for {end - start:.0f} s") for start, end in self.struck]
        asked = {
            "request": self.answers,
            "cancel": self.cancels,
            "drop": self.drops,
            "anyway": self.sent_anyway,
            "another app's cancel": self.other_apps_cancels,
        }
        for kind, answers in asked.items():
            lines += [(one.at, f"{kind} answered {one.status}") for one in answers]
        for one in dict.fromkeys((*self.sends, *self.reads, *self.searches)):
            call, copy = one.call, f"copy {one.call.copy.ids[0]}" if one.call.copy else ""
            provider = f"{call.provider} (new credential)" if one.new_credential else call.provider
            lines.append((call.at, f"{provider} {call.kind}: {one.fault or 'ok'} {copy}"))
        for event in self.pushed:
            lost = event.arrives_at == math.inf
            at = event.receipt.at if lost else event.arrives_at
            lines.append((at, f"event {'lost' if lost else 'arrived'}: {event.receipt.kind}"))
        intent = self.intent
        way = f"{intent.route} by {intent.door or 'the API'}"
        head = f"{intent.to} {way} {intent.options} {intent.fate} {intent.others or ''}"
        head += f" app={intent.app} tenant={intent.tenant} faults={sorted(self.faults)}"
        return [head, *(f"{at - START:12.3f}  {line}".rstrip() for at, line in sorted(lines))]

    def _each(self, write: Write) -> str:
        places = range(len(self.intent.addresses) if self.intent.others else 0)
        return " ".join(write.of(place).state for place in places)


class EventPage(NamedTuple):
    details: list[Json]
    short: bool
    published: int  # How many events the bus had been given when the page was asked for.


class Post(NamedTuple):
    """One try at the application's endpoint."""

    left_at: float
    url: str
    headers: dict[str, str]
    body: bytes
    taken: bool  # The application got the event, whether or not its answer came back.


class DueRow(NamedTuple):
    at: float
    partition: str
    hint: str

    @property
    def lane(self) -> str:
        return self.partition.partition("#")[0]


class Journal:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.histories = {intent: History(intent) for intent in scenario.messages}
        self.by_id: dict[str, History] = {}
        self.due: dict[str, DueRow] = {}
        self.cursors: dict[str, Json] = {}  # Of sweeps and feeds, as last stored.
        self.feed_pages: list[tuple[Exchange, str]] = []  # Each read of a feed, and its answer in lower case.
        self.news: list[float] = []  # When a feed gains a row.
        self.strangers: list[str] = []  # The ids of another application's messages.
        self.lookups: list[Exchange] = []  # Every read and search.
        self.probes: list[Exchange] = []
        self.probe_events: list[PushedEvent] = []
        # By the minute of each tick, when its run finished: never, if it died, failed or was skipped.
        self.runs_finished: dict[int, float] = {}
        # By a recipient's partition, when each suppression entry first stood.
        self.entries: dict[str, dict[Entry, float]] = defaultdict(dict)
        self.errands: list[tuple[Errand, Answer]] = []
        self.unpublished: list[Json] = []
        self.events: list[Json] = []
        self.on_bus: list[Event] = []  # With those that an operator sends on from the dead letters.
        self.posts: list[Post] = []
        self.given_up: list[tuple[float, Json]] = []  # The posts' dead letters, and when each came.
        self.event_pages: list[EventPage] = []
        self.told: list[str] = []  # Log lines and queue messages.
        self.tally: Counter[str] = Counter()  # Faults, and paths taken.
        self.table: list[Json] = []  # At the end.
        self.files: list[bytes] = []
        self.still_due: list[Json] = []
        self._faults_before_record: dict[str, set[str]] = defaultdict(set)
        self._by_number = {
            intent.number: history for intent, history in self.histories.items() if not intent.split_from
        }
        self._by_code: dict[str, list[History]] = defaultdict(list)
        for intent, history in self.histories.items():
            self._by_code[intent.code].append(history)
            if intent.fallback:
                self.histories[intent.fallback].first = history
            if intent.split_from:
                history.whole = self.histories[intent.split_from]

    def note_fault(self, kind: str, ids: Iterable[str] = ()) -> None:
        self.tally[kind] += 1
        for id in ids:
            (self.by_id[id].faults if id in self.by_id else self._faults_before_record[id]).add(kind)

    def note_struck(self, ids: Iterable[str], at: float, seconds: float = 0) -> None:
        """A fault kept these messages from being worked on."""
        for id in ids:
            if id in self.by_id:
                self.by_id[id].struck.append((at, at + seconds))

    def note_given_up(self, bodies: list[Json], at: float) -> None:
        self.tally.update("post given up" for _ in bodies)
        self.given_up += [(at, body) for body in bodies]

    def note_changes(self, changes: list[Json], trail: Trail, now: float) -> None:
        for change in changes:
            item = change["dynamodb"].get("NewImage")
            if item and _is_record(item):
                self.unpublished.append(change)
                self._note_record(item, trail, now)
            elif item and item["pk"]["S"] == "CURSORS":
                self.cursors[item["sk"]["S"]] = json.loads(item["cursor"]["S"])
            elif item and "slot" in item:
                self.unpublished.append(change)
                for entry in entries_in(item):
                    self.entries[partition_of(item)].setdefault(entry, now)

    def sender_of(self, draft: Draft, trail: Trail) -> History:
        """Known by its text. Only between identical texts does the sender's own claim decide."""
        [code] = re.findall(r"Zq\d+x", draft.text or "")
        alike = self._by_code[code]
        return next((history for history in alike if trail.claimed in history.ids), alike[0])

    def credit_copies(self) -> None:
        """Identical texts are interchangeable, so a group's copies are shared out among its messages.

        A copy goes to the message that holds its id, or else stays with its maker. A spare one then goes
        to a message that was left in doubt with none.
        """
        for alike in self._by_code.values():
            for maker in alike:
                for copy in maker.made:
                    holders = (one for one in (maker, *alike) if one.held_ids == list(copy.ids))
                    next(holders, maker).copies.append(copy)
            for empty in (
                one for one in alike if one.state == "unknown" and not one.copies and not one.whole
            ):
                # A second copy under `resend` is not spare: it is a duplicate that its caller chose.
                spare = (
                    (one, copy)
                    for one in alike
                    if len(one.copies) > 1 and one.intent.on_unknown != "resend" and not one.whole
                    for copy in one.copies
                    if list(copy.ids) != one.held_ids
                )
                for one, copy in islice(spare, 1):
                    one.copies.remove(copy)
                    empty.copies.append(copy)

    def _is_one_send(self, one: Exchange, other: Exchange) -> bool:
        """All the calls under a key that is honoured make one copy at most."""
        is_keyed = self.scenario.honours_keys(one.call.provider) and one.key == other.key
        return one is other or (is_keyed and one.call.copy in (None, other.call.copy))

    def _history_of(self, write: Write) -> History:
        """For the first write of a record."""
        if write.made_from is None:
            intent = self._by_number[write.number].intent
            return next(
                h for i, h in self.histories.items() if (i.resend_of if write.is_resend else i) is intent
            )
        first = self.by_id[write.made_from]
        for intent in (one for one in first.intent.own_messages if one.to == write.to):
            return first.own.setdefault(intent.to, self.histories[intent])
        assert first.intent.fallback
        return self.histories[first.intent.fallback]

    def _note_record(self, item: Json, trail: Trail, now: float) -> None:
        write = Write(now, item)
        id = write.id
        if id not in self.by_id:
            history = self._history_of(write)
            self.by_id[id] = history
            history.ids.append(id)
            history.faults |= self._faults_before_record.pop(id, set())
        history = self.by_id[id]
        if write.lease and not any(last.lease_token == write.lease_token for last in history.writes[-1:]):
            trail.claimed, trail.claimed_at, trail.looked_up = id, now, set()
        if history.state == "accepted" and write.state in ("queued", "unresolved"):
            for send in history.sends:
                copy = send.call.copy
                is_unsent = copy and (send.sender_is_unregistered or copy.dropped)
                if copy and is_unsent and list(copy.ids) == history.held_ids and copy.receipts[0].at <= now:
                    for one in (one for one in history.sends if self._is_one_send(one, send)):
                        one.came_back_at = now
        history.writes.append(write)
        if "due_at" in item:
            self.due[id] = DueRow(int(item["due_at"]["N"]) / 1000, item["due_pk"]["S"], item["due_hint"]["S"])
        else:
            self.due.pop(id, None)


def partition_of(item: Json) -> str:
    """The recipient's own, for an item that holds suppression entries."""
    return str(item["pk"]["S"].replace("UNSUBSCRIBE#", "TO#"))


def entries_in(item: Json) -> list[Entry]:
    entries = json.loads(item["slot"]["S"]).get("entries", ()) if "slot" in item else ()
    return [Entry(entry["kind"], entry.get("topic"), entry.get("tenant")) for entry in entries]
