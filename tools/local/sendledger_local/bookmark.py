"""What `--aws-endpoint` must remember beside the data: how far the clock and the stream have got."""

import time
from typing import Any

from sendledger.infra.aws import Aws
from sendledger_local.clock import LocalClock

_KEY = {"pk": {"S": "LOCAL"}, "sk": {"S": "BOOKMARK"}}


class Bookmark:
    """One item in the table, written ahead of each move, so that it holds after SIGKILL too."""

    def __init__(self, aws: Aws, table: str) -> None:
        self._dynamodb = aws.client("dynamodb")
        self._table = table

    def resumed_clock(self, frozen: bool) -> LocalClock:
        """A clock that is not behind any time in the table."""
        saved = self._read()
        ahead, reached = (float(saved.get(name, {}).get("N", 0)) for name in ("seconds_ahead", "reached"))
        clock = LocalClock(frozen, start=max(time.time() + ahead, reached))
        self.save_time(clock, clock.now())
        return clock

    def save_time(self, clock: LocalClock, moment: float) -> None:
        # A running clock goes on after this write, and keeps its lead over real time.
        ahead = 0 if clock.frozen else moment - time.time()
        self._write(reached={"N": f"{moment:.6f}"}, seconds_ahead={"N": f"{ahead:.6f}"})

    def stream_position(self) -> str | None:
        position: str | None = self._read().get("stream_position", {}).get("S")
        return position

    def save_stream_position(self, sequence_number: str) -> None:
        self._write(stream_position={"S": sequence_number})

    def _read(self) -> dict[str, Any]:
        reply = self._dynamodb.get_item(TableName=self._table, Key=_KEY, ConsistentRead=True)
        return dict(reply.get("Item", {}))

    def _write(self, **values: dict[str, str]) -> None:
        self._dynamodb.update_item(
            TableName=self._table,
            Key=_KEY,
            UpdateExpression="SET " + ", ".join(f"{name} = :{name}" for name in values),
            ExpressionAttributeValues={f":{name}": value for name, value in values.items()},
        )
