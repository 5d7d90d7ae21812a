"""Erasing one person from every record."""

from dataclasses import dataclass

from sendledger.delivery.process import tidy
from sendledger.delivery.work import Work, in_parallel
from sendledger.domain.errors import Unavailable
from sendledger.domain.message import Message
from sendledger.domain.settling import erase
from sendledger.store.recipients import Pointer
from sendledger.store.records import Stored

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
        tried = {entry.detail.get("provider") for message in self.messages for entry in message.timeline}
        return sorted(name for name in tried | {message.provider for message in self.messages} if name)


def erase_recipient(work: Work, address: str) -> Erased:
    """Safe to repeat: a second call finishes what a first one left."""
    key = work.runtime.hasher.recipient(address)
    suppressed = _mark(work, key)
    pointers = list(work.store.recipients.pointers(key))
    messages: dict[str, Message] = {}
    for start in range(0, len(pointers), _BATCH):
        if not work.fits(5):
            raise Unavailable(
                "erasure_unfinished", "There was no time to erase every record. Repeat the request."
            )
        batch = pointers[start : start + _BATCH]
        records = work.store.messages.get_many(id for one in batch for id in (one.id, one.fallback_of) if id)
        for found in in_parallel(lambda one: _erase_at(work, key, one, records), batch, _THREADS):  # noqa: B023
            messages |= {message.id: message for message in found}
    return Erased(list(messages.values()), suppressed)


def _mark(work: Work, recipient_key: str) -> bool:
    work.store.recipients.mark_erased(recipient_key, work.now())
    return work.store.suppressions.erase(recipient_key, work.now())


def _erase_at(work: Work, key: str, pointer: Pointer, records: dict[str, Stored]) -> list[Message]:
    """A fallback goes to the same person, so the two are erased together, whichever was named."""
    first = records.get(pointer.fallback_of or pointer.id)
    fallback = first and first.message.fallback
    erased = []
    if pointer.fallback_of and not (fallback and fallback.id == pointer.id):
        first = records.get(pointer.id)  # The first has lapsed, or its fallback was dropped.
    elif first and not pointer.fallback_of and first.message.recipient_key != key:
        first = None  # Left by a request whose key belongs to someone else's message.
    if first:
        erased.append(_erase(work, key, first))
        fallback = erased[0].fallback  # As it stands now: it may have started since it was read.
        if fallback and (second := work.store.messages.get_many([fallback.id]).get(fallback.id)):
            erased.append(_erase(work, key, second))
    if pointer.content and not any(
        message.id == pointer.id and pointer.content.key.endswith(message.token) for message in erased
    ):
        work.store.contents.delete(pointer.content)  # No record names it.
        # The request may have died before its record, and then nothing else leads to its other half.
        owner = records.get(pointer.fallback_of or "")
        if pointer.partner and not (owner and pointer.partner.key.endswith(owner.message.token)):
            work.store.contents.delete(pointer.partner)
    return erased


def _erase(work: Work, key: str, stored: Stored) -> Message:
    if stored.message.recipient_key != key and not stored.message.erased:
        _mark(work, stored.message.recipient_key)
    stored = work.change(stored, erase)
    return (tidy(work, stored) if stored.message.litter else stored).message
