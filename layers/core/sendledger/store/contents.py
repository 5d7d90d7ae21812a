"""Message content: compressed in the table, with attachments in the bucket."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic_core import from_json

from sendledger.infra.parallel import in_parallel
from sendledger.message.record import ContentRef, Message
from sendledger.store.bucket import Bucket
from sendledger.store.table import ConditionFailed, Item, Key, Table, new_item
from sendledger_contract.content import Attachment, Content

_PART_BYTES = 350 * 1024  # An item may take 400 KB.
_HEAD_BYTES = 256 * 1024  # Of a document. Only names and addresses come before its subject.
_THREADS = 8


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


def _attachment(
    key: str, filename: str, content_type: str, size: int, content_id: str | None = None
) -> Attachment:
    return Attachment(filename, content_type, size, content_id=content_id, stored_at=key)


def content_items(message: Message, content: Content, lapses_at: float) -> tuple[ContentRef, list[Item]]:
    document = {name: value for name, value in vars(content).items() if value}
    if content.attachments:
        document["attachments"] = [_described(one) for one in content.attachments]
    key, parts = message.id[4:14] + message.token, pack(document)
    ref = ContentRef(key, lapses_at, len(parts), len(content.attachments), file_bytes=content.file_bytes)
    return ref, [
        new_item(at, data=part, ttl=int(lapses_at)) for at, part in zip(_part_keys(ref), parts, strict=True)
    ]


class Contents:
    def __init__(self, table: Table, bucket: Bucket) -> None:
        self._table = table
        self._bucket = bucket

    def put_attachments(self, ref: ContentRef, content: Content) -> None:
        """A file that is in the bucket already, as an upload or another message's, is copied there."""

        def put(index: int) -> None:
            file, key = content.attachments[index], _object_key(ref, index)
            if file.stored_at:
                self._bucket.copy(file.stored_at, key)
            else:
                self._bucket.put(key, file.data)

        in_parallel(put, range(len(content.attachments)), _THREADS)

    def get(self, ref: ContentRef) -> Content | None:
        """Without its files' data."""
        packed = read_packed(self._table, _part_keys(ref))
        if packed is None:
            return None
        document = json.loads(packed)
        described = enumerate(document.pop("attachments", ()))
        files = tuple(_attachment(_object_key(ref, index), *fields) for index, fields in described)
        return Content(**document, attachments=files)

    def with_data(self, ref: ContentRef, content: Content, *, inline_only: bool = False) -> Content | None:
        """Loads the files that lack their data. None if one is gone."""
        files = list(content.attachments)
        for index, file in enumerate(files):
            if not file.data and (file.content_id or not inline_only):
                if (data := self._bucket.get(_object_key(ref, index))) is None:
                    return None
                files[index] = replace(file, data=data)
        return replace(content, attachments=tuple(files))

    def subjects(self, refs: Mapping[str, ContentRef], parts: Mapping[str, str]) -> dict[str, str]:
        """Under the keys of `refs`, the part that `parts` names. It unpacks only the start of each."""
        keys = {name: _part_keys(ref)[0] for name, ref in refs.items()}
        items, found = self._table.get_many(list(keys.values())), {}
        for name, key in keys.items():
            if key in items:
                head = zlib.decompressobj().decompress(items[key]["data"]["B"], _HEAD_BYTES)
                found[name] = from_json(head.decode(errors="ignore"), allow_partial=True).get(parts[name])
        return {name: subject for name, subject in found.items() if subject}

    def take_missing(self, source: "Contents", ref: ContentRef) -> None:
        """What it lacks of this content, from a backup. A file that was deleted since stays so."""
        if len(self._table.get_many(_part_keys(ref))) < ref.parts:
            self._table.write_many(list(source._table.get_many(_part_keys(ref)).values()))
        if source._bucket.name != self._bucket.name:
            for key in (_object_key(ref, index) for index in range(ref.attachments)):
                if (data := source._bucket.get(key)) is not None:
                    self._bucket.put(key, data)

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
