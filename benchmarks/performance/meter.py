"""Adds up what DynamoDB would bill for the calls that it is shown."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from benchmarks.performance import capacity
from sendledger.store.table import Item, Key, key_of

Json = dict[str, Any]


@dataclass
class Tally:
    calls: Counter[str] = field(default_factory=Counter)
    read_units: float = 0
    write_units: Counter[str] = field(default_factory=Counter)  # By kind of item, with `indexes` apart.
    emulator_write_units: float = 0

    @property
    def requests(self) -> int:
        return self.calls.total()

    @property
    def writes(self) -> int:
        return self.write_units.total()

    @property
    def message_writes(self) -> int:
        """Without the event log, which is counted by the event."""
        return self.writes - self.write_units["events"]


class Meter:
    """A write is billed by the item that it replaces too, so this must see every write to the table."""

    def __init__(self) -> None:
        self.items: dict[Key, Item] = {}
        self._tally = Tally()
        self._lock = threading.Lock()

    def take(self) -> Tally:
        """All since the last time."""
        with self._lock:
            tally, self._tally = self._tally, Tally()
        return tally

    def watch(self, client: Any) -> None:
        """For a boto3 client of this process."""

        def ask_for_units(params: Json, **_: object) -> None:
            params["ReturnConsumedCapacity"] = "TOTAL"

        def remember(params: Json, context: Json, **_: object) -> None:
            context["metered"] = json.loads(params["body"])

        def observe(model: Any, http_response: Any, context: Json, **_: object) -> None:
            self.observe(model.name, context["metered"], json.loads(http_response.content))

        client.meta.events.register("before-parameter-build", ask_for_units)
        client.meta.events.register("before-call", remember)
        client.meta.events.register("after-call", observe)

    def observe(self, operation: str, request: Json, reply: Json) -> None:
        with self._lock:
            self._tally.calls[operation] += 1
            if operation in ("GetItem", "BatchGetItem", "Query"):
                self._tally.read_units += self._read_units(operation, request, reply)
                return
            if reply.get("__type", "").endswith("ConditionalCheckFailedException"):
                key = key_of(request.get("Key") or request["Item"])
                self._write(key, self.items.get(key))
            else:
                for key, item in _written(operation, request, reply):
                    self._write(key, item)
            claimed = reply.get("ConsumedCapacity", [])
            for each in claimed if isinstance(claimed, list) else [claimed]:
                self._tally.emulator_write_units += each["CapacityUnits"]

    def _read_units(self, operation: str, request: Json, reply: Json) -> float:
        if operation == "Query":
            size = sum(map(capacity.item_size, reply["Items"]))
            return capacity.read_units(size, request["ConsistentRead"])
        [asked] = request["RequestItems"].values() if "RequestItems" in request else [request]
        items = (self.items.get(key_of(key)) for key in asked.get("Keys") or [asked["Key"]])
        return sum(capacity.read_units(capacity.item_size(item), asked["ConsistentRead"]) for item in items)

    def _write(self, key: Key, new: Item | None) -> None:
        old = self.items.pop(key, None)
        if new:
            self.items[key] = new
        self._tally.write_units[_kind(key)] += capacity.table_write_units(old, new)
        self._tally.write_units["indexes"] += capacity.index_write_units(old, new)


def _written(operation: str, request: Json, reply: Json) -> list[tuple[Key, Item | None]]:
    match operation:
        case "PutItem" | "PutRequest":
            return [(key_of(request["Item"]), request["Item"])]
        case "DeleteItem" | "DeleteRequest":
            return [(key_of(request["Key"]), None)]
        case "UpdateItem":
            return [(key_of(request["Key"]), reply["Attributes"])]
        case "BatchWriteItem":
            [writes] = request["RequestItems"].values()
            return [one for write in writes for kind in write for one in _written(kind, write[kind], reply)]
    raise ValueError(f"No capacity rule for {operation}")


def _kind(key: Key) -> str:
    partition, sort = (part.partition("#")[0] for part in key)
    if partition == "SPEND" or sort == "RECENT":
        return "guards"
    kinds = {
        "MSG": "record",
        "TO": "pointer",
        "USAGE": "counters",
        "RUNS": "runs",
        "RUNLEASE": "runs",
        "CURSORS": "runs",
    }
    return kinds.get(partition, partition.lower())
