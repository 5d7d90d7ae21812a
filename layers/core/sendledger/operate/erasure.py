"""Erasing one person from every record."""

from dataclasses import dataclass

from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.message.erase import erase, erase_from_fallback
from sendledger.message.recipients import place_of
from sendledger.message.record import Message
from sendledger.operate.whole_store import WholeStore
from sendledger.providers.deadline import Deadline
from sendledger.store.clean_up import clean_up
from sendledger.store.message_item import Stored
from sendledger.store.pointers import Pointer
from sendledger.store.writer import RecordWriter, Rule
from sendledger_contract.errors import Unavailable

_THREADS = 16
_BATCH = 200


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
        suppressed = self._mark(key)
        pointers = list(self.store.recipients.pointers(key))
        messages: dict[str, Message] = {}
        for start in range(0, len(pointers), _BATCH):
            if not self.deadline.fits(5):
                raise Unavailable(
                    "erasure_unfinished", "There was no time to erase every record. Repeat the request."
                )
            batch = pointers[start : start + _BATCH]
            loaded = self.store.messages.get_many(
                id for one in batch for id in (one.id, one.fallback_of) if id
            )
            for found in in_parallel(lambda one: self._erase_at(key, one, loaded), batch, _THREADS):  # noqa: B023
                messages |= {message.id: message for message in found}
        return Erased(list(messages.values()), suppressed)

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
        erased = []
        if first:
            erased = (
                self._erase_further(key, pointer, first) if pointer.further else self._erase_pair(key, first)
            )
        if pointer.content and not any(
            message.id == pointer.id and pointer.content.key.endswith(message.token) for message in erased
        ):
            self.store.contents.delete(pointer.content)  # No record names it.
            # The request may have died before its record, and then nothing else leads to its other half.
            owner = loaded.get(pointer.fallback_of or "")
            if pointer.partner and not (owner and pointer.partner.key.endswith(owner.message.token)):
                self.store.contents.delete(pointer.partner)
        return erased

    def _erase_pair(self, key: str, first: Stored) -> list[Message]:
        """A fallback goes to the same person, so the two are erased together, whichever was named."""
        erased = [self._erase_to(key, first)]
        fallback = erased[0].fallback  # As it stands now: it may have started since it was read.
        if fallback and (second := self.store.messages.get_many([fallback.id]).get(fallback.id)):
            erased.append(self._erase_to(key, second))
        return erased

    def _erase_to(self, key: str, stored: Stored) -> Message:
        request = stored.message.request
        if request.recipient_key != key and request.to is not None:
            self._mark(request.recipient_key)
        return self._change(stored, lambda m, now: erase(m, request.recipient_key, now))

    def _erase_further(self, key: str, pointer: Pointer, stored: Stored) -> list[Message]:
        """One who is not the message's `to`."""
        if stored.message.id != pointer.id:
            self._change(stored, lambda m, now: erase_from_fallback(m, key, now))
            started = self.store.messages.get_many([pointer.id]).get(pointer.id)
            if started is None:
                return []
            stored = started
        if place_of(stored.message, key) is None:
            return []
        return [self._change(stored, lambda m, now: erase(m, key, now))]

    def _change(self, stored: Stored, rule: Rule) -> Message:
        stored = self.records.change(stored, rule)
        if stored.message.retention.to_delete:
            stored = clean_up(self.store.contents, self.records, stored)
        return stored.message


def _is_for(pointer: Pointer, key: str, message: Message) -> bool:
    place = place_of(message, key)
    return place is not None and pointer.further == (place > 0)
