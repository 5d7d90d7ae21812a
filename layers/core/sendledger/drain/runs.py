"""The drain's run lease and its audit trail."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from sendledger.message.record import list_position
from sendledger.message.times import DAY
from sendledger.store.codec import Codec
from sendledger.store.table import FORMAT, ConditionFailed, Key, Table, new_item, number

_AUDIT_LIFE = 7 * DAY


@dataclass(frozen=True)
class Run:
    id: str
    trigger: str
    started_at: float
    serial: int
    deadline: float  # Lambda has ended its function by then.
    status: Literal["running", "ok", "skipped", "failed"] = "running"
    duration_ms: int | None = None
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def position(self) -> str:
        return list_position(self.started_at, self.serial, self.id)


_RUN = Codec(Run)


def _lease_key(scope: str) -> Key:
    return f"RUNLEASE#{scope}", "LEASE"


class Runs:
    def __init__(self, table: Table) -> None:
        self._table = table

    def acquire(self, scope: str, run: Run) -> bool | None:
        """None if another run holds the lease; else whether the last run left reads behind."""
        try:
            item = self._table.update(
                _lease_key(scope),
                "SET holder = :run, held_until = :until, #format = :format",
                {"run": run.id, "until": run.deadline, "now": run.started_at, "format": FORMAT},
                {"format": "format"},
                "attribute_not_exists(holder) OR held_until <= :now OR holder = :run",
            )
        except ConditionFailed:
            return None
        return number(item, "left_behind") > 0

    def release(self, scope: str, run: Run, left: int) -> None:
        with suppress(ConditionFailed):
            self._table.put(new_item(_lease_key(scope), left_behind=left), "holder = :run", {"run": run.id})

    def record(self, run: Run) -> None:
        stored = _RUN.encode(run, exclude_defaults=False)
        self._table.put(new_item(("RUNS", run.position), run=stored, ttl=int(run.started_at + _AUDIT_LIFE)))

    def page(self, before: str, limit: int, now: float) -> tuple[list[Run], str | None]:
        values = {"runs": "RUNS", "before": before}
        items = self._table.query("pk = :runs AND sk < :before", values, backwards=True, page_size=limit + 1)
        runs = [_RUN.decode(item["run"]["S"]) for item in islice(items, limit + 1)]
        runs = [
            replace(run, status="failed") if run.status == "running" and run.deadline <= now else run
            for run in runs
        ]
        return runs[:limit], runs[limit - 1].position if len(runs) > limit else None
