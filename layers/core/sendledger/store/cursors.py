"""Where the reading of each feed and each sweep stands. Only the holder of the run lease writes these."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from sendledger.domain.feed_cursor import FeedCursor
from sendledger.domain.sweep_rules import SweepCursor
from sendledger.store.table import Table, new_item

_PARTITION = "CURSORS"
_FEED, _SWEEP = TypeAdapter(FeedCursor), TypeAdapter(SweepCursor)


class FeedKey(NamedTuple):
    kind: str
    provider: str
    name: str  # Of the list, where a provider has several.


@dataclass(frozen=True)
class CursorsView:
    feeds: dict[FeedKey, FeedCursor] = field(default_factory=dict)
    sweeps: dict[str, SweepCursor] = field(default_factory=dict)

    def sweep(self, provider: str) -> SweepCursor:
        return self.sweeps.get(provider) or SweepCursor()


def _feed_key(key: FeedKey) -> tuple[str, str]:
    return _PARTITION, "#".join(("FEED", *key))


class Cursors:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self) -> CursorsView:
        view = CursorsView()
        for item in self._table.query("pk = :partition", {"partition": _PARTITION}):
            what, *names = item["sk"]["S"].split("#", 3)
            if what == "FEED":
                view.feeds[FeedKey(*names)] = _FEED.validate_json(item["cursor"]["S"])
            else:
                view.sweeps[names[0]] = _SWEEP.validate_json(item["cursor"]["S"])
        return view

    def put_feed(self, key: FeedKey, cursor: FeedCursor) -> None:
        stored = _FEED.dump_json(cursor, exclude_defaults=True).decode()
        self._table.put(new_item(_feed_key(key), cursor=stored))

    def delete_feed(self, key: FeedKey) -> None:
        self._table.delete(_feed_key(key))

    def put_sweep(self, provider: str, cursor: SweepCursor) -> None:
        stored = _SWEEP.dump_json(cursor, exclude_defaults=True).decode()
        self._table.put(new_item((_PARTITION, f"SWEEP#{provider}"), cursor=stored))
