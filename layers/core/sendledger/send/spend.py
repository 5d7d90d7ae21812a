"""SMS spend and the recipient limit. Each is one conditional update, so racing senders cannot overshoot."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

from sendledger.message.times import DAY, HOUR, elapsed
from sendledger.store.pointers import recipient_partition
from sendledger.store.table import FORMAT, ConditionFailed, Key, StoreBusy, Table, number, text

_NAMES = {"ttl": "ttl", "format": "format"}
_DROPPED_AT_ONCE = 200  # An expression may take 4 KB.
# The latest reservations' tokens, oldest first. When a reply is lost, boto3 sends the write again, and others
# may have written in between.
_TOKENS = (*(f"token_{age}" for age in range(7, 0, -1)), "last_token")
_PUSH_TOKEN = ", ".join(f"{old} = if_not_exists({new}, :token)" for old, new in pairwise(_TOKENS))
_IS_NEW_TOKEN = " AND ".join(f"{name} <> :token" for name in _TOKENS)


def _recent_key(recipient_key: str, budget: str | None) -> Key:
    return recipient_partition(recipient_key), f"RECENT#{budget or ''}"


class Spend:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take_turn(self, recipient_key: str, budget: str | None, limit: int, copy: str, now: float) -> bool:
        """Counts a copy against the last 60 minutes' limit, unless that is reached. Each counts once."""
        key = _recent_key(recipient_key, budget)
        values = {"copies": {copy}, "copy": copy, "limit": limit, "now": now}
        for _ in range(10):
            try:
                self._table.update(
                    key,
                    "SET #at = :now, #ttl = :ttl, #format = :format ADD copies :copies",
                    values | {"ttl": int(now + 2 * HOUR), "format": FORMAT},
                    _NAMES | {"at": f"at:{copy}"},
                    "attribute_not_exists(copies) OR size(copies) < :limit OR contains(copies, :copy)",
                )
                return True
            except ConditionFailed as failed:
                item = failed.item or {}
            old = [one for one in item["copies"]["SS"] if elapsed(number(item, f"at:{one}"), now) >= HOUR]
            if not old:
                return False
            self._drop(key, old[:_DROPPED_AT_ONCE])
        raise StoreBusy

    def has_turn(self, recipient_key: str, budget: str | None, copy: str, since: float) -> bool:
        return number(self._table.get(_recent_key(recipient_key, budget)) or {}, f"at:{copy}") >= since

    def return_turn(self, recipient_key: str, budget: str | None, copy: str, taken_at: float) -> None:
        """Unless a later send of the same copy has taken it again."""
        with suppress(ConditionFailed):
            self._table.update(
                _recent_key(recipient_key, budget),
                "REMOVE #at DELETE copies :copies",
                {"copies": {copy}, "at": taken_at},
                {"at": f"at:{copy}"},
                "#at = :at",
            )

    def _drop(self, key: Key, copies: list[str]) -> None:
        names = {f"at{index}": f"at:{copy}" for index, copy in enumerate(copies)}
        update = f"REMOVE {', '.join(f'#{alias}' for alias in names)} DELETE copies :copies"
        with suppress(ConditionFailed):
            self._table.update(key, update, {"copies": set(copies)}, names, "attribute_exists(pk)")

    def reserve(
        self, budget: str | None, region: str, amount: int, cap: int, region_cap: int, token: str, now: float
    ) -> int | None:
        """Adds millionths of a dollar to the UTC day's spend. Returns the total, or None if over a cap.

        A negative amount gives a reservation back.
        """
        if amount > min(cap, region_cap):
            return None
        day = datetime.fromtimestamp(now, UTC).date().isoformat()
        values = {"amount": amount, "room": cap - amount, "region_room": region_cap - amount, "token": token}
        try:
            item = self._table.update(
                (f"SPEND#{budget or ''}#{day}", "SPEND"),
                f"SET {_PUSH_TOKEN}, last_token = :token, #ttl = :ttl, #format = :format"
                " ADD spent :amount, #region :amount",
                values | {"ttl": int(now + 40 * DAY), "format": FORMAT},
                _NAMES | {"region": f"spent:{region}"},
                f"attribute_not_exists(pk) OR ({_IS_NEW_TOKEN} AND spent <= :room"
                " AND (attribute_not_exists(#region) OR #region <= :region_room))",
            )
        except ConditionFailed as failed:
            item = failed.item or {}
            if all(text(item, name) != token for name in _TOKENS):  # Else it is our own write, sent twice.
                return None
        return int(number(item, "spent"))
