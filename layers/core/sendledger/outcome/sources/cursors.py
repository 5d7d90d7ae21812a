"""Where the reading of each feed and each sweep stands. Only the holder of the run lease writes these."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sendledger.outcome.cover_rules import Cover
from sendledger.outcome.sources.feed_cursor import FeedCursor
from sendledger.outcome.sources.sweep_rules import SweepCursor
from sendledger.store.codec import Codec
from sendledger.store.table import Table, new_item

_PARTITION = "CURSORS"
_FEED, _SWEEP, _COVER = Codec(FeedCursor), Codec(SweepCursor), Codec(Cover)


class FeedKey(NamedTuple):
    kind: str
    provider: str
    name: str  # Of the list, where a provider has several.


@dataclass(frozen=True)
class CursorsView:
    read_at: float
    feeds: dict[FeedKey, FeedCursor] = field(default_factory=dict)
    sweeps: dict[str, SweepCursor] = field(default_factory=dict)
    covers: dict[str, Cover] = field(default_factory=dict)

    def cover(self, provider: str) -> Cover:
        return self.covers.get(provider) or Cover()

    def sweep(self, provider: str) -> SweepCursor:
        return self.sweeps.get(provider) or SweepCursor()


def _feed_key(key: FeedKey) -> tuple[str, str]:
    return _PARTITION, "#".join(("FEED", *key))


class Cursors:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, now: float) -> CursorsView:
        view = CursorsView(now)
        for item in self._table.query("pk = :partition", {"partition": _PARTITION}):
            what, *names = item["sk"]["S"].split("#", 3)
            if what == "FEED":
                view.feeds[FeedKey(*names)] = _FEED.decode(item["cursor"]["S"])
            elif what == "COVER":
                view.covers[names[0]] = _COVER.decode(item["cursor"]["S"])
            else:
                view.sweeps[names[0]] = _SWEEP.decode(item["cursor"]["S"])
        return view

    def put_feed(self, key: FeedKey, cursor: FeedCursor) -> None:
        stored = _FEED.encode(cursor)
        self._table.put(new_item(_feed_key(key), cursor=stored))

    def delete_feed(self, key: FeedKey) -> None:
        self._table.delete(_feed_key(key))

    def put_cover(self, provider: str, cover: Cover) -> None:
        stored = _COVER.encode(cover)
        self._table.put(new_item((_PARTITION, f"COVER#{provider}"), cursor=stored))

    def put_sweep(self, provider: str, cursor: SweepCursor) -> None:
        stored = _SWEEP.encode(cursor)
        self._table.put(new_item((_PARTITION, f"SWEEP#{provider}"), cursor=stored))
