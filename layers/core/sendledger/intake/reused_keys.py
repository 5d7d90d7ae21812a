"""For an idempotency key that was used again after its time, the suffix that sets the latest use apart."""

from sendledger.message.times import DAY
from sendledger.store.table import Key, Table, new_item

_LIFE = 400 * DAY


def _key(key_hash: str) -> Key:
    return f"REUSED#{key_hash}", "SUFFIX"


class ReusedKeys:
    def __init__(self, table: Table) -> None:
        self._table = table

    def suffix(self, key_hash: str) -> str:
        item = self._table.get(_key(key_hash))
        return item["suffix"]["S"] if item else ""

    def set_suffix(self, key_hash: str, suffix: str, now: float) -> None:
        self._table.put(new_item(_key(key_hash), suffix=suffix, ttl=int(now + _LIFE)))
