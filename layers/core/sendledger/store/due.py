"""The sparse index of rows with work pending. It may be stale, so the record is read before any work."""

import sys
from collections import Counter
from itertools import islice
from typing import NamedTuple

from sendledger.domain.next_action import Lane
from sendledger.store.records import id_of
from sendledger.store.table import Table, key_of

# For each partition. A run cannot clear this many, and the rest are there for the next.
_MAX_FOR_ONE_HINT = 1500
_MAX_READ = 10_000


class DueRow(NamedTuple):
    lane: Lane
    at: float
    id: str
    hint: str
    shard: int


class DueIndex:
    def __init__(self, table: Table) -> None:
        self._table = table

    def until(self, lane: Lane, shard: int, horizon: float) -> list[DueRow]:
        """Reads on past one provider's backlog, so that it cannot hide another's rows."""
        items = self._table.query(
            "due_pk = :partition AND due_at <= :horizon",
            {"partition": f"{lane}#{shard}", "horizon": round(horizon * 1000)},
            index="due",
            page_size=250,
        )
        counts: Counter[str] = Counter()
        rows = []
        for item in islice(items, _MAX_READ):
            hint = sys.intern(item["due_hint"]["S"])
            counts[hint] += 1
            if counts[hint] <= _MAX_FOR_ONE_HINT:
                rows.append(DueRow(lane, int(item["due_at"]["N"]) / 1000, id_of(key_of(item)), hint, shard))
        return rows
