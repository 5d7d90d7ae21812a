"""Message content: compressed in the table, with attachments in the bucket."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_core import from_json

from sendledger.message.record import ContentRef
from sendledger.store.bucket import Bucket
from sendledger.store.table import ConditionFailed, Item, Key, Table, new_item
from sendledger_contract.content import Attachment, Content

_PART_BYTES = 350 * 1024  # An item may take 400 KB.
_HEAD_BYTES = 256 * 1024  # Of a document. Only names and addresses come before its subject.


def pack(document: object) -> list[bytes]:
    packed = zlib.compress(json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode())
    return [packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES)]


def read_packed(table: Table, keys: Sequence[Key]) -> str | None:
    items = table.get_many(keys)
    if len(items) < len(keys):
        return None
    return zlib.decompress(b"".join(items[key]["data"]["B"] for key in keys)).decode()


def _part_keys(ref: ContentRef) -> list[Key]:
    return [(f"CONTENT#{ref.key}", str(index)) for index in range(ref.parts)]


def _object_key(ref: ContentRef, index: int) -> str:
    return f"attachments/{ref.key}/{index}"


def _described(file: Attachment) -> list[str | int]:
    return [file.filename, file.content_type, file.size, *([file.content_id] if file.content_id else [])]


def _attachment(filename: str, content_type: str, size: int, content_id: str | None = None) -> Attachment:
    return Attachment(filename, content_type, size, content_id=content_id)


def content_items(content: Content, key: str, lapses_at: float) -> tuple[ContentRef, list[Item]]:
    document = {name: value for name, value in vars(content).items() if value}
    if content.attachments:
        document["attachments"] = [_described(one) for one in content.attachments]
    parts = pack(document)
    ref = ContentRef(key, lapses_at, len(parts), len(content.attachments))
    return ref, [
        new_item(at, data=part, ttl=int(lapses_at)) for at, part in zip(_part_keys(ref), parts, strict=True)
    ]


class Contents:
    def __init__(self, table: Table, bucket: Bucket) -> None:
        self._table = table
        self._bucket = bucket

    def put_attachments(self, ref: ContentRef, content: Content) -> None:
        for index, attachment in enumerate(content.attachments):
            self._bucket.put(_object_key(ref, index), attachment.data)

    def get(self, ref: ContentRef, *, with_files: bool) -> Content | None:
        packed = read_packed(self._table, _part_keys(ref))
        if packed is None:
            return None
        document = json.loads(packed)
        attachments = [_attachment(*fields) for fields in document.pop("attachments", ())]
        for index, attachment in enumerate(attachments if with_files else ()):
            data = self._bucket.get(_object_key(ref, index))
            if data is None:
                return None
            attachments[index] = replace(attachment, data=data)
        return Content(**document, attachments=tuple(attachments))

    def subjects(self, refs: Mapping[str, ContentRef]) -> dict[str, str]:
        """Under the same keys as `refs`. It unpacks only the start of each."""
        keys = {name: _part_keys(ref)[0] for name, ref in refs.items()}
        items, found = self._table.get_many(list(keys.values())), {}
        for name, key in keys.items():
            if key in items:
                head = zlib.decompressobj().decompress(items[key]["data"]["B"], _HEAD_BYTES)
                found[name] = from_json(head.decode(errors="ignore"), allow_partial=True).get("subject")
        return {name: subject for name, subject in found.items() if subject}

    def lapse_at(self, ref: ContentRef, at: float) -> None:
        for key in _part_keys(ref):
            with suppress(ConditionFailed):
                self._table.update(
                    key, "SET #ttl = :at", {"at": int(at)}, {"ttl": "ttl"}, "attribute_exists(pk)"
                )

    def delete(self, ref: ContentRef) -> None:
        for index in range(ref.attachments):
            self._bucket.delete(_object_key(ref, index))
        self._table.write_many(deletes=_part_keys(ref))
