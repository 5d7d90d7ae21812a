"""The suppression list: one item a recipient, under a keyed hash of the address."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from sendledger.domain.hashing import new_token
from sendledger.domain.message import Message, list_position
from sendledger.domain.times import DAY
from sendledger.store.listing import list_partition, newest
from sendledger.store.recipients import recipient_partition
from sendledger.store.table import ConditionFailed, Item, Key, StoreBusy, Table, new_item, pause

_LIST = "SUPPRESSION"
_MEMORY = 45 * DAY  # Of a removal: longer than any message is read for. An erasure is never forgotten.
_MAX_CAUSES = 200
_OWN_REASONS = frozenset({"hard_bounce", "complaint", "opt_out", "provider_list"})
MANUAL = "manual"


@dataclass(frozen=True, repr=False)
class Suppression:
    reason: str
    created_at: float
    serial: int = 0
    address: str | None = None  # None once the person is erased.
    message_id: str | None = None


@dataclass(frozen=True, repr=False)
class _Slot:
    entry: Suppression | None = None
    causes: tuple[str, ...] = ()  # Messages whose events have been acted on. They outlive a removal.
    erased_at: float | None = None


_SLOT = TypeAdapter(_Slot)


def suppression_key(recipient_key: str) -> Key:
    return recipient_partition(recipient_key), "SUPPRESSION"


def _slot(item: Item | None) -> _Slot:
    return _SLOT.validate_json(item["slot"]["S"]) if item else _Slot()


def entry_in(item: Item | None) -> Suppression | None:
    return _slot(item).entry


def _anonymous(entry: Suppression) -> Suppression:
    return replace(entry, address=None, reason=entry.reason if entry.reason in _OWN_REASONS else MANUAL)


class Suppressions:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, recipient_key: str) -> Suppression | None:
        return entry_in(self._table.get(suppression_key(recipient_key)))

    def add_for(self, message: Message, reason: str, now: float) -> None:
        def added(slot: _Slot) -> _Slot:
            if message.id in slot.causes:
                return slot
            erased = slot.erased_at is not None and message.created_at <= slot.erased_at
            entry = Suppression(
                reason, now, message.serial, None if erased else message.request.to, message.id
            )
            return replace(slot, entry=slot.entry or entry, causes=(*slot.causes, message.id)[-_MAX_CAUSES:])

        self._change(message.request.recipient_key, added, now)

    def put(self, recipient_key: str, entry: Suppression, keep_reason: bool, now: float) -> Suppression:
        """An address that is already listed keeps its earlier date. An old export undoes no erasure."""

        def merged(slot: _Slot) -> _Slot:
            old = slot.entry
            predates_erasure = slot.erased_at is not None and entry.created_at < slot.erased_at
            new = _anonymous(entry) if predates_erasure or (old and old.address is None) else entry
            if old is None:
                return replace(slot, entry=new)
            reason = old.reason if keep_reason else new.reason
            since = min(old.created_at, new.created_at)
            return replace(slot, entry=replace(old, reason=reason, created_at=since))

        return self._change(recipient_key, merged, now).entry or entry

    def remove(self, recipient_key: str, now: float) -> None:
        self._change(recipient_key, lambda slot: replace(slot, entry=None), now)

    def erase(self, recipient_key: str, now: float) -> bool:
        """Keeps an entry in force without its address or an operator's words. Says whether there is one."""

        def erased(slot: _Slot) -> _Slot:
            return replace(slot, entry=slot.entry and _anonymous(slot.entry), erased_at=now)

        return self._change(recipient_key, erased, now).entry is not None

    def page(self, before: str, limit: int) -> tuple[list[Suppression], str | None]:
        rows = newest(self._table, "listed", _LIST, "0", before, limit + 1)
        items = self._table.get_many([key for _, key in rows[:limit]])
        entries = (entry_in(items.get(key)) for _, key in rows[:limit])
        cursor = rows[limit - 1][0] if len(rows) > limit else None
        return [entry for entry in entries if entry and entry.address], cursor

    def _change(self, recipient_key: str, change: Callable[[_Slot], _Slot], now: float) -> _Slot:
        key = suppression_key(recipient_key)
        item = self._table.get(key)
        for attempt in range(20):
            before = _slot(item)
            slot = change(before)
            if slot == before:
                return slot
            listed = slot.entry if slot.entry and slot.entry.address else None
            changed = new_item(
                key,
                slot=_SLOT.dump_json(slot, exclude_defaults=True).decode(),
                rev=new_token(),
                list_pk=listed and list_partition(_LIST, recipient_key),
                list_at=listed and list_position(listed.created_at, listed.serial, recipient_key),
                ttl=None if slot.entry or slot.erased_at else int(now + _MEMORY),
            )
            try:
                if item:
                    self._table.put(changed, "rev = :rev", {"rev": item["rev"]["S"]})
                else:
                    self._table.put(changed, "attribute_not_exists(pk)")
                return slot
            except ConditionFailed as failed:
                item = failed.item
            pause(attempt)
        raise StoreBusy
