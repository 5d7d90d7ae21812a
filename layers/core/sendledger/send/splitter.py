"""Storing the messages that an email is split into. One transaction has them all, so none goes alone."""

from dataclasses import dataclass, replace

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.hashing import Hasher
from sendledger.message.record import Message, Staged
from sendledger.message.retention import first_content_lapse
from sendledger.message.settings import Settings
from sendledger.message.split import after_split, own_message, places_to_split
from sendledger.store import Store
from sendledger.store.contents import content_items
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter


@dataclass(frozen=True)
class Splitter:
    store: Store
    records: RecordWriter
    hasher: Hasher
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def split(self, stored: Stored) -> Stored | None:
        """The record as it then stands: unsplit, if a cancel came first. None if its content is gone."""
        message, ref, now = stored.message, stored.message.retention.content, self.clock.now()
        content = self.store.contents.get(ref) if ref else None
        if content is None:
            return None
        ids = {
            place: self.hasher.derived_id("split", f"{message.reference} {place}")
            for place in places_to_split(message)
        }
        staged = message.retention.staged
        version = staged.version if staged else message.version + 1
        # The same for each try at this version, so that a retry overwrites what a dead worker stored.
        token = self.hasher.derived_token(f"{message.reference} {version}")
        lapses_at = first_content_lapse(message, content, self.settings)
        drafts = [
            (
                own_message(message, place, id, token, now),
                replace(content, to_name=message.recipients[place].name),
                lapses_at,
            )
            for place, id in ids.items()
        ]
        if staged is None:
            staged = Staged(version, tuple(content_items(*draft)[0] for draft in drafts))
            stored = self.records.replace(stored, message.with_retention(staged=staged))
            if stored.message.retention.staged != staged:
                return stored
        made = [
            own.with_retention(content=ref) for (own, *_), ref in zip(drafts, staged.contents, strict=True)
        ]
        try:
            self.store.stage(drafts)
            return self.records.replace(stored, after_split(stored.message, ids, now), together_with=made)
        finally:
            with self.telemetry.best_effort("removing a lost split's content", message_id=message.id):
                self._take_back(message.id, staged, made)

    def _take_back(self, id: str, staged: Staged, made: list[Message]) -> None:
        """Deletes the stored content that no record names. An erasure may have finished before it landed."""
        whole = self.store.messages.get(id, self.clock.now())
        if whole and whole.message.retention.staged == staged:
            return
        stored = self.store.messages.get_many(one.id for one in made)
        if made[0].id not in stored or stored[made[0].id].message.token != made[0].token:
            self.store.unstage(made)
            return
        for one, content in zip(made, staged.contents, strict=True):
            if not stored[one.id].message.retention.content:
                self.store.contents.delete(content)
