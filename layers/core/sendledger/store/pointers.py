"""Each recipient's messages.

These pointers are items of the table, not an index, because searches and erasure must see every message
that exists. A pointer is written before its record, so one may point at nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sendledger.message.recipients import everyone, first_to
from sendledger.message.record import ContentRef, Message
from sendledger.message.times import DAY
from sendledger.store.bucket import Bucket
from sendledger.store.table import Item, Key, Table, new_item, number, text

_PREFIX = "MSG#"
_OUTLIVES_RECORD_BY = 60 * DAY  # A record may end long after it expired, if the drain was down.


@dataclass(frozen=True)
class Pointer:
    position: str
    id: str
    due_at: float
    expires_at: float  # Every send call lies between these two.
    retain_days: int
    content: ContentRef | None
    fallback_of: str | None
    partner: ContentRef | None  # The content of its fallback, or of the message that it is the fallback of.
    further: bool  # They are one of several recipients, and not the one in `to`.


def recipient_partition(recipient_key: str) -> str:
    return f"TO#{recipient_key}"


def pointer_keys(message: Message) -> list[Key]:
    # The token keeps a repeated request from overwriting the first one's pointers.
    position = f"{_PREFIX}{message.position}#{message.token}"
    return [(recipient_partition(one.key), position) for one in everyone(message)]


def _described(content: ContentRef | None) -> str | None:
    return f"{content.key} {content.parts} {content.attachments}" if content else None


def _content(described: str | None) -> ContentRef | None:
    if described is None:
        return None
    key, parts, attachments = described.split()
    return ContentRef(key, 0, int(parts), int(attachments))


def pointer_items(message: Message, staged: Sequence[Message]) -> list[Item]:
    """`staged` is all that the same request made."""
    # Erasing the only To erases the content. Erasing anybody else leaves it.
    owner = None if first_to(message, without=[0]) else 0
    partner = next((other.retention.content for other in staged if other is not message), None)
    return [
        new_item(
            key,
            id=message.id,
            first_due_at=message.first_due_at,
            expires_at=message.request.expires_at,
            retain_days=message.retention.days,
            content=_described(message.retention.content) if place == owner else None,
            partner=_described(partner) if place == owner else None,
            fallback_of=message.request.fallback_of,
            further=place > 0 or None,
            ttl=int(message.request.expires_at + message.retention.days * DAY + _OUTLIVES_RECORD_BY),
        )
        for place, key in enumerate(pointer_keys(message))
    ]


def _pointer(item: Item) -> Pointer:
    return Pointer(
        position=item["sk"]["S"].split("#")[1],
        id=item["id"]["S"],
        due_at=number(item, "first_due_at"),
        expires_at=number(item, "expires_at"),
        retain_days=int(number(item, "retain_days")),
        content=_content(text(item, "content")),
        partner=_content(text(item, "partner")),
        fallback_of=text(item, "fallback_of"),
        further="further" in item,
    )


class Recipients:
    def __init__(self, table: Table, bucket: Bucket) -> None:
        self._table = table
        self._bucket = bucket

    def pointers(
        self, recipient_key: str, oldest: str = "0", before: str = "~", page_size: int = 500
    ) -> Iterator[Pointer]:
        """Newest first."""
        if oldest >= before:
            return iter(())
        items = self._table.query(
            "pk = :partition AND sk BETWEEN :oldest AND :before",
            {
                "partition": recipient_partition(recipient_key),
                "oldest": _PREFIX + oldest,
                "before": _PREFIX + before,
            },
            backwards=True,
            page_size=page_size,
        )
        return map(_pointer, items)

    def mark_erased(self, recipient_key: str, now: float) -> None:
        """In the bucket, so that the mark outlives a lost table."""
        self._bucket.put(f"erased/{recipient_key}", str(now).encode())

    def erased_at(self, recipient_key: str) -> float | None:
        mark = self._bucket.get(f"erased/{recipient_key}")
        return float(mark) if mark else None
