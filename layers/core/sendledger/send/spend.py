"""SMS spend and the recipient limit. Each is one conditional update, so racing senders cannot overshoot."""

from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from sendledger.message.times import DAY, HOUR, after, elapsed
from sendledger.store.pointers import recipient_partition
from sendledger.store.table import FORMAT, ConditionFailed, Key, StoreBusy, Table, number, text

_NAMES = {"ttl": "ttl", "format": "format"}
_DROPPED_AT_ONCE = 100  # An expression may take 4 KB.
# The latest reservations' tokens, oldest first. When a reply is lost, boto3 sends the write again, and others
# may have written in between.
_TOKENS = (*(f"token_{age}" for age in range(7, 0, -1)), "last_token")
_PUSH_TOKEN = ", ".join(f"{old} = if_not_exists({new}, :token)" for old, new in pairwise(_TOKENS))
_IS_NEW_TOKEN = " AND ".join(f"{name} <> :token" for name in _TOKENS)


class Count(NamedTuple):
    """One hourly count of a number's texts."""

    recipient_key: str
    name: str  # Of its budget, with a mark for essential texts.

    @property
    def key(self) -> Key:
        return recipient_partition(self.recipient_key), f"RECENT#{self.name}"


class Spend:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take_turn(self, count: Count, limit: int, text: str, due_at: float, now: float) -> bool:
        """Counts a text, once, unless `limit` others were first due within the same 60 minutes."""
        values = {"copies": {text}, "text": text, "due": due_at, "now": now, "ttl": int(now + 2 * HOUR)}
        room = limit  # The write succeeds while the count holds fewer than this, whatever their hours.
        for _ in range(10):
            try:
                self._table.update(
                    count.key,
                    "SET #at = :now, #due = :due, #ttl = :ttl, #format = :format ADD copies :copies",
                    values | {"room": room, "format": FORMAT},
                    _NAMES | {"at": f"at:{text}", "due": f"due:{text}"},
                    "attribute_not_exists(copies) OR size(copies) < :room OR contains(copies, :text)",
                )
                return True
            except ConditionFailed as failed:
                item = failed.item or {}
            taken = {one: number(item, f"at:{one}") for one in item["copies"]["SS"]}
            dues = {one: number(item, f"due:{one}") or at for one, at in taken.items()}
            spare = limit - _busiest_hour(sorted(dues.values()), due_at)
            if spare <= 0:
                return False
            # One that was counted lately may still have others of its hour behind it, in a backlog.
            old = [one for one in taken if min(now - taken[one], due_at - dues[one]) >= HOUR][
                :_DROPPED_AT_ONCE
            ]
            if old:
                self._drop(count.key, old)
            room = len(taken) - len(old) + spare
        raise StoreBusy

    def has_turn(self, count: Count, text: str, since: float) -> bool:
        return number(self._table.get(count.key) or {}, f"at:{text}") >= since

    def return_turn(self, count: Count, text: str, taken_at: float) -> None:
        """Unless a later send of the same text has taken it again."""
        with suppress(ConditionFailed):
            self._table.update(
                count.key,
                "REMOVE #at, #due DELETE copies :copies",
                {"copies": {text}, "at": taken_at},
                {"at": f"at:{text}", "due": f"due:{text}"},
                "#at = :at",
            )

    def _drop(self, key: Key, copies: list[str]) -> None:
        names = {f"{what}{n}": f"{what}:{one}" for n, one in enumerate(copies) for what in ("at", "due")}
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


def _busiest_hour(times: list[float], at: float) -> int:
    """The most of these sorted times in any 60 minutes that hold `at`."""
    starts = [at, *(one for one in times if 0 <= elapsed(one, at) < HOUR)]
    return max(bisect_left(times, after(start, HOUR)) - bisect_left(times, start) for start in starts)
