"""What an unsubscribe link may do. Its function's role can reach the topics' slots and no other item."""

from sendledger.domain.suppression import new_entry
from sendledger.domain.unsubscribe_token import Subscription
from sendledger.store.suppression_slots import Slot, change_slot, slot_in, slot_key
from sendledger.store.table import Key, Table


def _key(subscription: Subscription) -> Key:
    return slot_key(subscription.recipient_key, subscription.topic)


class Unsubscribes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def stands(self, subscription: Subscription) -> bool:
        return bool(slot_in(self._table.get(_key(subscription))).entries)

    def add(self, subscription: Subscription, now: float) -> None:
        """The entry has no address yet: see `Suppressions.with_address`."""
        key, id, topic = subscription.recipient_key, subscription.message_id, subscription.topic
        entry = new_entry(key, "email", None, now, message_id=id, topic=topic)

        def added(slot: Slot) -> Slot:
            return slot if slot.entries else slot.with_entry(entry)

        change_slot(self._table, _key(subscription), added, now)

    def undo(self, subscription: Subscription, now: float) -> None:
        key, by = _key(subscription), subscription.message_id
        change_slot(self._table, key, lambda slot: slot.without("unsubscribe"), now, by=by)
