"""Urgent sends that fall due while a run works through a backlog, and whose wake-up has not come."""

import threading
from collections.abc import Iterable

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.next_action import Priority
from sendledger.store.due import DueIndex, DueRow
from sendledger.store.message_item import DUE_SHARDS

_LOOK_EVERY = 3
_HEAD_START = 2  # Seconds for the wake-up, and for the index to show the row.


class Newcomers:
    """Safe to share between threads. Each row is given once."""

    def __init__(
        self, index: DueIndex, taken: Iterable[DueRow], since: float, clock: Clock, telemetry: Telemetry
    ) -> None:
        self._index = index
        self._taken = {row.id for row in taken if row.rank.priority == Priority.URGENT}
        self._looked_at = since
        self._clock = clock
        self._telemetry = telemetry
        self._lock = threading.Lock()

    def __call__(self) -> list[DueRow]:
        with self._lock:
            before, now = self._looked_at, self._clock.now()
            if now < before + _LOOK_EVERY:
                return []
            self._looked_at = now
        rows: list[DueRow] = []
        with self._telemetry.best_effort("looking for urgent sends"):
            for shard in range(DUE_SHARDS):
                rows += self._index.until("send", shard, now - _HEAD_START, since=before - _HEAD_START)
        return [row for row in rows if row.rank.priority == Priority.URGENT and row.id not in self._taken]
