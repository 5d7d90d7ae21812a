"""A message's history, for people to read. It is trimmed, so no rule may depend on it."""

import json
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sendledger.message.copies import Report
from sendledger.message.reasons import Reason
from sendledger.message.times import DAY

PROVIDER_EVENT = "provider_event"
_MAX_OWN_ENTRIES = 50
_OLDEST_KEPT = 10
_MAX_EVENTS = 50  # Past this, only the first of each kind of verdict is added.
_MAX_RAW_BYTES = 1024
_PLAUSIBLE_SPAN = 3650 * DAY
_IMPERSONAL_DETAILS = frozenset(
    {"provider", "code", "event", "kind", "result", "replay", "passed_over", "id", "recipient"}
)


def is_plausible(at: float, now: float) -> bool:
    return abs(at - now) < _PLAUSIBLE_SPAN


@dataclass(frozen=True)
class Entry:
    at: float
    type: str
    detail: dict[str, Any] = field(default_factory=dict)
    key: str = ""  # Of a provider event, so that it is listed once however often it is read.


@dataclass(frozen=True)
class Timeline:
    entries: tuple[Entry, ...] = ()

    def add(self, type: str, now: float, **detail: Any) -> "Timeline":
        """Past the limit, the oldest entry after the first few is dropped."""
        entries = [*self.entries, Entry(now, type, {k: v for k, v in detail.items() if v not in (None, "")})]
        own = [index for index, entry in enumerate(entries) if entry.type != PROVIDER_EVENT]
        if len(own) > _MAX_OWN_ENTRIES:
            del entries[own[_OLDEST_KEPT]]
        return Timeline(tuple(entries))

    def add_wait(self, state: str, reason: Reason, now: float) -> "Timeline":
        """Adds nothing if the message was already waiting for this reason."""
        last = next((entry for entry in reversed(self.entries) if entry.type == state), None)
        if last and last.detail.get("code") == reason.code:
            return self
        return self.add(state, now, code=reason.code, detail=reason.detail)

    def add_reports(self, events: Sequence[Report], now: float) -> "Timeline":
        seen = {entry.key for entry in self.entries if entry.type == PROVIDER_EVENT}
        kinds = {entry.detail.get("kind") for entry in self.entries}
        added = []
        for event in sorted(events, key=lambda event: event.at or now):
            place = "" if event.place is None else f"|{event.place}"
            key = f"{zlib.crc32(f'{event.word}|{event.at}{place}'.encode()):08x}"
            is_first = event.kind != "pending" and event.kind not in kinds
            if key in seen or (len(seen) >= _MAX_EVENTS and not is_first):
                continue
            seen.add(key)
            kinds.add(event.kind)
            text = json.dumps(event.raw)
            raw = event.raw if len(text) <= _MAX_RAW_BYTES else {"truncated": text[: _MAX_RAW_BYTES // 2]}
            # A time that makes no sense stays in the raw event only.
            at = event.at if event.at and is_plausible(event.at, now) else now
            kind = {} if event.kind == "pending" else {"kind": event.kind}
            whose = {} if event.place is None else {"recipient": event.place}
            detail = {"event": event.word[:100], **kind, **whose, "raw": raw}
            added.append(Entry(round(at, 3), PROVIDER_EVENT, detail, key))
        return Timeline((*self.entries, *added))

    def without_last(self, type: str) -> "Timeline":
        last = max((index for index, entry in enumerate(self.entries) if entry.type == type), default=None)
        return Timeline(tuple(entry for index, entry in enumerate(self.entries) if index != last))

    def without_personal_data(self, keep: Collection[int] = ()) -> "Timeline":
        """`keep` has the places of recipients whose own events stay whole."""
        return Timeline(
            tuple(
                entry
                if entry.detail.get("recipient") in keep
                else replace(
                    entry, detail={k: v for k, v in entry.detail.items() if k in _IMPERSONAL_DETAILS}
                )
                for entry in self.entries
            )
        )
