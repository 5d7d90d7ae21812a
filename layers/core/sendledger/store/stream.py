"""The table's stream, as changes to messages."""

from dataclasses import dataclass, field
from typing import Any

from sendledger.domain.message import Message
from sendledger.store.records import from_item, id_of
from sendledger.store.table import NewerFormat, key_of


@dataclass(frozen=True)
class Change:
    id: str
    old: Message | None
    new: Message


@dataclass(frozen=True)
class Batch:
    changes: list[Change] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # Message ids. One bad record holds up no other.


def read_batch(event: dict[str, Any]) -> Batch:
    batch = Batch()
    for record in event["Records"]:
        images = record["dynamodb"]
        if not images.get("NewImage", {}).get("notable", {}).get("BOOL"):
            continue
        try:
            new = from_item(images["NewImage"]).message
            old = from_item(images["OldImage"]).message if images.get("OldImage") else None
        except (KeyError, TypeError, ValueError, NewerFormat):
            batch.unreadable.append(id_of(key_of(images["NewImage"])))
            continue
        # A key that is used again after its record lapsed makes a new message under the old id.
        batch.changes.append(Change(record["eventID"], old if old and old.token == new.token else None, new))
    return batch
