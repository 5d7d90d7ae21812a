"""A message as a table item: the record as JSON, beside the attributes that the indexes need."""

import math
from dataclasses import dataclass

from pydantic import TypeAdapter

from sendledger.domain.message import Message
from sendledger.domain.next_action import Action, lapses_at, next_action
from sendledger.domain.states import State
from sendledger.store.listing import list_partition, shard_of
from sendledger.store.table import Item, Key, new_item, readable

DUE_SHARDS = 8
MESSAGES = "MSG"
PARKED = "paused:"
_RECORD = TypeAdapter(Message)


@dataclass(frozen=True)
class Stored:
    message: Message
    writes: tuple[str, ...]  # The tokens of its latest writes, newest first.


def record_key(id: str) -> Key:
    return f"{MESSAGES}#{id}", "RECORD"


def id_of(key: Key) -> str:
    return key[0].removeprefix(f"{MESSAGES}#")


def state_group(state: State) -> str | None:
    """`sending` and `accepted` share a group and `delivered` has none, to save index writes."""
    return None if state == "delivered" else "underway" if state in ("sending", "accepted") else state


def _due_hint(message: Message, action: Action) -> str:
    """What the row will wait on, so that the drain can keep a slow provider from holding up the rest."""
    if message.parked and not message.ended:
        return PARKED + message.channel
    if action.doubt:
        return action.doubt.send.provider
    return (message.provider if action.kind == "read" else None) or message.channel


def to_item(stored: Stored, notable: bool) -> Item:
    message = stored.message
    action, lapse, group = next_action(message), lapses_at(message), state_group(message.state)
    return new_item(
        record_key(message.id),
        record=_RECORD.dump_json(message, exclude_defaults=True).decode(),
        rev=stored.writes[0],
        earlier_revs=" ".join(stored.writes[1:]) or None,
        notable=notable or None,
        due_pk=action and f"{action.lane}#{shard_of(message.id, DUE_SHARDS)}",
        due_at=action and round(action.at * 1000),
        due_hint=action and _due_hint(message, action),
        list_pk=list_partition(MESSAGES, message.id),
        list_at=message.position,
        state_pk=group and list_partition(group, message.id),
        provider_id=message.acceptance and message.acceptance.ids[0],
        ttl=lapse and math.floor(lapse),
    )


def from_item(item: Item) -> Stored:
    earlier = item.get("earlier_revs", {}).get("S", "").split()
    return Stored(_RECORD.validate_json(readable(item)["record"]["S"]), (item["rev"]["S"], *earlier))
