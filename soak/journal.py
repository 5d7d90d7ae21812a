"""All that was seen at the edges during one run. The oracle judges from this alone."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sendledger_local.simulator import Call, Copy
from soak.emulator import Json
from soak.loop import START, Invocation, SuppressionRead, Trail
from soak.scenario import Errand, Intent, Scenario


@dataclass(frozen=True)
class Write:
    """A message's record, as the table's stream showed it."""

    at: float
    record: Json

    @property
    def state(self) -> str:
        return str(self.record["state"])

    @property
    def reason(self) -> str | None:
        code: str | None = self.record.get("reason", {}).get("code")
        return code


@dataclass(frozen=True)
class Exchange:
    """A call to a provider, and what the thread that made it had done before."""

    call: Call
    left_at: float
    invocation: Invocation
    cleared: SuppressionRead | None
    claimed_at: float
    looked_up: frozenset[str | None]

    @property
    def fault(self) -> str | None:
        return self.call.fault.kind if self.call.fault else None

    @property
    def decided_at(self) -> float:
        """Nothing that happened after its last look at the table could have stopped it."""
        return self.cleared.at if self.cleared else self.left_at


@dataclass(frozen=True)
class Answer:
    asked_at: float
    at: float
    status: int
    body: Json


@dataclass
class History:
    """Of one message."""

    intent: Intent
    first: "History | None" = None  # For a fallback.
    ids: list[str] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    sends: list[Exchange] = field(default_factory=list)
    reads: list[Exchange] = field(default_factory=list)
    searches: list[Exchange] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    cancels: list[Answer] = field(default_factory=list)
    faults: set[str] = field(default_factory=set)

    @property
    def copies(self) -> list[Copy]:
        """What the recipient really got."""
        return list({send.call.copy.ids: send.call.copy for send in self.sends if send.call.copy}.values())

    @property
    def state(self) -> str | None:
        return self.writes[-1].state if self.writes else None

    def state_at(self, moment: float) -> str | None:
        return next((write.state for write in reversed(self.writes) if write.at <= moment), None)

    def story(self) -> list[str]:
        """Its timeline, for a person to read."""
        lines = [(w.at, f"stored {w.state} {w.reason or ''}") for w in self.writes]
        for kind, answers in (("request", self.answers), ("cancel", self.cancels)):
            lines += [(one.at, f"{kind} answered {one.status}") for one in answers]
        for one in (*self.sends, *self.reads, *self.searches):
            copy = f"copy {one.call.copy.ids[0]}" if one.call.copy else ""
            lines.append((one.call.at, f"{one.call.provider} {one.call.kind}: {one.fault or 'ok'} {copy}"))
        intent = self.intent
        head = f"{intent.to} {intent.route} {intent.options} {intent.fate} faults={sorted(self.faults)}"
        return [head, *(f"{at - START:12.3f}  {line}".rstrip() for at, line in sorted(lines))]


class Journal:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.histories = {intent: History(intent) for intent in scenario.messages}
        self.by_id: dict[str, History] = {}
        self.due: dict[str, tuple[float, str]] = {}  # Each row's time and lane.
        self.listed_at: dict[str, float] = {}  # When a recipient's partition first held a suppression.
        self.errands: list[tuple[Errand, Answer]] = []
        self.unpublished: list[Json] = []
        self.events: list[Json] = []
        self.told: list[str] = []  # Log lines and queue messages.
        self.tally: Counter[str] = Counter()  # Faults, and paths taken.
        self.table: list[Json] = []  # At the end.
        self.files: list[bytes] = []
        self.still_due: list[Json] = []
        self._faults_before_record: dict[str, set[str]] = defaultdict(set)
        self._by_number = {intent.number: history for intent, history in self.histories.items()}
        self._by_code: dict[str, list[History]] = defaultdict(list)
        for intent, history in self.histories.items():
            self._by_code[intent.code].append(history)
            if intent.fallback:
                self.histories[intent.fallback].first = history

    def note_fault(self, kind: str, ids: Iterable[str] = ()) -> None:
        self.tally[kind] += 1
        for id in ids:
            (self.by_id[id].faults if id in self.by_id else self._faults_before_record[id]).add(kind)

    def note_changes(self, changes: list[Json], trail: Trail, now: float) -> None:
        for change in changes:
            item = change["dynamodb"].get("NewImage")
            if item and "record" in item:
                self.unpublished.append(change)
                self._note_record(item, trail, now)
            elif item and holds_suppression(item):
                self.listed_at.setdefault(item["pk"]["S"], now)

    def sender_of(self, call: Call, trail: Trail) -> History:
        """Known by its text. Only between identical texts does the sender's own claim decide."""
        assert call.draft
        [code] = re.findall(r"Zq\d+x", call.draft.text or "")
        alike = self._by_code[code]
        return next((history for history in alike if trail.claimed in history.ids), alike[0])

    def _note_record(self, item: Json, trail: Trail, now: float) -> None:
        record = json.loads(item["record"]["S"])
        id = record["id"]
        if id not in self.by_id:
            history = self._by_number[json.loads(record["metadata"])["number"]]
            if "resend_of" in record:
                [history] = (h for i, h in self.histories.items() if i.resend_of is history.intent)
            self.by_id[id] = history
            history.ids.append(id)
            history.faults |= self._faults_before_record.pop(id, set())
        history = self.by_id[id]
        if record["state"] == "sending" and history.state != "sending":
            trail.claimed, trail.claimed_at, trail.looked_up = id, now, set()
        history.writes.append(Write(now, record))
        if "due_at" in item:
            self.due[id] = int(item["due_at"]["N"]) / 1000, item["due_pk"]["S"].partition("#")[0]
        else:
            self.due.pop(id, None)


def holds_suppression(item: Json) -> bool:
    return item["sk"]["S"] == "SUPPRESSION" and "entry" in json.loads(item["slot"]["S"])
