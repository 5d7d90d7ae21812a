"""The table's stream with its event source mapping: filters the records and hands them to a function."""

import base64
import json
import threading
from datetime import datetime
from typing import Any

from sendledger.infra.aws import Aws
from sendledger_local import template
from sendledger_local.bookmark import Bookmark
from sendledger_local.function import Function, InvocationFailed
from sendledger_local.patterns import matches

_TRIES = 3  # In one pump. As on Lambda, a batch that still fails holds up those behind it.


class StreamPump:
    def __init__(self, aws: Aws, table: str, function: Function, bookmark: Bookmark | None) -> None:
        self._aws = aws
        self._table = table
        self._function = function
        self._bookmark = bookmark
        self._spec = template.stream_spec()
        self._position = bookmark.stream_position() if bookmark else None
        self._iterator: str | None = None
        self._lock = threading.Lock()

    def pump(self) -> None:
        """Returns once all that was written before the call has been published, or a batch keeps failing."""
        with self._lock:
            while records := self._next_records():
                wanted = [r for r in records if any(matches(p, r) for p in self._spec.patterns)]
                for start in range(0, len(wanted), self._spec.batch_size):
                    if not self._deliver(wanted[start : start + self._spec.batch_size]):
                        self._iterator = None  # The next pump starts again after the last good batch.
                        return
                self._position = records[-1]["dynamodb"]["SequenceNumber"]

    def _deliver(self, batch: list[dict[str, Any]]) -> bool:
        for _ in range(_TRIES):
            try:
                self._function.invoke(json.loads(json.dumps({"Records": batch}, default=_as_lambda_sends)))
                break
            except InvocationFailed:
                continue
        else:
            return False
        self._position = batch[-1]["dynamodb"]["SequenceNumber"]
        if self._bookmark:
            self._bookmark.save_stream_position(self._position)
        return True

    def _next_records(self) -> list[dict[str, Any]]:
        streams = self._aws.client("dynamodbstreams")
        try:
            reply = streams.get_records(ShardIterator=self._iterator or self._open())
        except streams.exceptions.ExpiredIteratorException:
            reply = streams.get_records(ShardIterator=self._open())
        self._iterator = reply["NextShardIterator"]
        return list(reply["Records"])

    def _open(self) -> str:
        streams = self._aws.client("dynamodbstreams")
        arn = self._aws.client("dynamodb").describe_table(TableName=self._table)["Table"]["LatestStreamArn"]
        [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]  # Emulators have one.

        def iterator(**start: str) -> str:
            return str(
                streams.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], **start)["ShardIterator"]
            )

        try:
            if self._position:
                return iterator(ShardIteratorType="AFTER_SEQUENCE_NUMBER", SequenceNumber=self._position)
        except streams.exceptions.TrimmedDataAccessException:
            pass  # Whatever is left is newer than the position.
        return iterator(ShardIteratorType="TRIM_HORIZON")


def _as_lambda_sends(value: bytes | datetime) -> str | float:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.timestamp()
