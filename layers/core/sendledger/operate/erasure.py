"""Erasing one person from every record."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.message.erase import erase
from sendledger.message.recipients import own_message_ids, place_of
from sendledger.message.record import Message
from sendledger.operate.whole_store import WholeStore
from sendledger.providers.deadline import Deadline
from sendledger.store.clean_up import clean_up
from sendledger.store.listing import position_at
from sendledger.store.message_item import Stored
from sendledger.store.messages import is_live
from sendledger.store.pointers import Pointer
from sendledger.store.writer import RecordWriter, Rule
from sendledger_contract.errors import Unavailable

_THREADS = 16
_BATCH = 200
_LONGEST_REQUEST = 60  # Seconds.


@dataclass(frozen=True)
class Erased:
    messages: list[Message]
    suppressed: bool

    @property
    def cancelled(self) -> int:
        return sum(
            m.state == "cancelled" and m.reason is not None and m.reason.code == "erased"
            for m in self.messages
        )

    @property
    def providers(self) -> list[str]:
        """Every provider that was given the data, including those that refused it."""
        sendings = [message.sending for message in self.messages]
        return sorted({name for one in sendings for name in (*one.tried, one.provider) if name})


@dataclass(frozen=True)
class Eraser:
    store: WholeStore
    records: RecordWriter
    deadline: Deadline
    clock: Clock

    def erase(self, key: str) -> Erased:
        """`key` is the keyed hash of the address. A second call finishes what a first one left."""
        suppressed, recipients = self._mark(key), self.store.recipients
        messages: dict[str, Message] = {}
        for batch in _batches(recipients.pointers(key)):
            messages |= self._erase_batch(key, batch)
        # A help desk's address may be in every email, so each call takes up where the last one stopped.
        for batch in _batches(recipients.mentions(key)):
            messages |= self._erase_batch(key, batch)
            recipients.forget(batch)
        return Erased(list(messages.values()), suppressed)

    def _erase_batch(self, key: str, batch: list[Pointer]) -> dict[str, Message]:
        if not self.deadline.fits(5):
            raise Unavailable(
                "erasure_unfinished", "There was no time to erase every record. Repeat the request."
            )
        loaded = self.store.messages.get_many(id for one in batch for id in (one.id, one.fallback_of) if id)
        found = in_parallel(lambda one: self._erase_at(key, one, loaded), batch, _THREADS)
        return {message.id: message for some in found for message in some}

    def _mark(self, recipient_key: str) -> bool:
        self.store.recipients.mark_erased(recipient_key, self.clock.now())
        return self.store.suppressions.erase(recipient_key, self.clock.now())

    def _erase_at(self, key: str, pointer: Pointer, loaded: dict[str, Stored]) -> list[Message]:
        first = loaded.get(pointer.fallback_of or pointer.id)
        fallback = first and first.message.fallback
        if pointer.fallback_of and not (fallback and fallback.id == pointer.id):
            first = loaded.get(pointer.id)  # The first has lapsed, or its fallback was dropped.
        elif first and not pointer.fallback_of and not _is_for(pointer, key, first.message):
            first = None  # Left by a request whose key belongs to someone else's message.
        erased = self._erase_pair(key, first, pointer.further) if first else []
        drafts = (one.fallback.draft for one in erased if one.fallback and one.fallback.draft)
        # Its request may be about to store the record, and the others must still get it.
        now, record = self.clock.now(), loaded.get(pointer.fallback_of or pointer.id)
        is_stored = record is not None and is_live(record.message, now)
        is_young = pointer.position > position_at(now - _LONGEST_REQUEST)
        is_needed = pointer.shared and is_young and not is_stored
        if (
            pointer.content
            and not is_needed
            and not any(
                one.id == pointer.id and pointer.content.key.endswith(one.token) for one in (*erased, *drafts)
            )
        ):
            self.store.contents.delete(pointer.content)  # No record names it.
            # The request may have died before its record, and then nothing else leads to its other half.
            owner = loaded.get(pointer.fallback_of or "")
            if pointer.partner and not (owner and pointer.partner.key.endswith(owner.message.token)):
                self.store.contents.delete(pointer.partner)
        return erased

    def _erase_pair(self, key: str, first: Stored, further: bool) -> list[Message]:
        """A fallback goes to the same person, so the `to` of both is erased, whichever was named."""

        def erase_from(stored: Stored) -> Message:
            request = stored.message.request
            whose = key if further else request.recipient_key
            if whose != key and request.to is not None:
                self._mark(whose)
            return self._erase_with_own_messages(whose, stored)

        erased = [erase_from(first)]
        fallback = erased[0].fallback  # As it stands now: it may have started since it was read.
        if fallback and (second := self.store.messages.get_many([fallback.id]).get(fallback.id)):
            erased.append(erase_from(second))
        return erased

    def _erase_with_own_messages(self, key: str, stored: Stored) -> Message:
        """Those that it was split into have its content."""
        message = self._change(stored, lambda m, now: erase(m, key, now))
        for own in self.store.messages.get_many(own_message_ids(message)).values():
            self._change(own, lambda m, now: erase(m, key, now))
        return message

    def _change(self, stored: Stored, rule: Rule) -> Message:
        stored = self.records.change(stored, rule)
        if stored.message.retention.to_delete:
            stored = clean_up(self.store.contents, self.records, stored)
        return stored.message


def _is_for(pointer: Pointer, key: str, message: Message) -> bool:
    place = place_of(message, key)
    return key in message.request.also_named if place is None else pointer.further == (place > 0)


def _batches(pointers: Iterator[Pointer]) -> Iterator[list[Pointer]]:
    return iter(lambda: list(islice(pointers, _BATCH)), [])
