"""Finding and listing messages, and their content."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sendledger.delivery.work import Work
from sendledger.domain.content import Content
from sendledger.domain.errors import Forbidden, Gone, NotFound
from sendledger.domain.hashing import MESSAGE_ID
from sendledger.domain.message import Message
from sendledger.domain.states import State
from sendledger.store.messages import is_live
from sendledger.store.records import Stored

_MAX_ROUNDS = 5  # A filter that few records pass gives a short page and a cursor, not a long wait.
_MAX_PAGE_BYTES = 1_500_000  # Escaped twice over, a page must still fit Lambda's 6 MB answer.


@dataclass(frozen=True)
class Filters:
    to: str | None = None
    provider_message_id: str | None = None
    idempotency_key: str | None = None
    state: State | None = None
    since: float | None = None


def find_message(work: Work, id: str) -> Stored:
    stored = work.store.messages.get(id, work.now()) if MESSAGE_ID.fullmatch(id) else None
    if stored is None:
        raise NotFound("message_not_found", "There is no such message, or it is past retention.", "id")
    return stored


def content_of(work: Work, message: Message, *, with_files: bool = False) -> Content:
    if message.sensitive:
        raise Forbidden("content_sensitive", "Sensitive content is never served.")
    ref = message.content
    kept = ref is not None and (ref.drop_at is None or work.now() < ref.drop_at)
    content = work.store.contents.get(ref, with_files=with_files) if ref and kept else None
    if content is None:
        raise Gone("content_gone", "Its content is no longer stored.")
    return content


def list_messages(work: Work, filters: Filters, before: str, limit: int) -> tuple[list[Message], str | None]:
    """Indexes only nominate: every filter is checked again on the record itself."""
    found: list[Message] = []
    size, count = 0, limit + 1
    for _ in range(_MAX_ROUNDS):
        rows = list(islice(_nominees(work, filters, before, count), count))
        records = work.store.messages.get_many(id for _, id in rows)
        for position, id in rows:
            message = records[id].message if id in records else None
            if message and message.position == position and _passes(work, message, filters):
                if len(found) == limit or size > _MAX_PAGE_BYTES:
                    return found, found[-1].position
                if not found or found[-1].id != id:
                    found.append(message)
                    size += (
                        len(message.metadata.encode())
                        + len(str(message.tags).encode())
                        + len(str(message.timeline))
                    )
        if len(rows) < count:
            return found, None
        before, count = rows[-1][0], 100
    return found, before


def _nominees(work: Work, filters: Filters, before: str, count: int) -> Iterator[tuple[str, str]]:
    store, hasher = work.store, work.runtime.hasher
    oldest = f"{min(max(round((filters.since or 0) * 1000), 0), 10**13 - 1):013d}"
    if filters.idempotency_key is not None:
        ids = [hasher.message_id(filters.idempotency_key)]
    elif filters.provider_message_id is not None:
        ids = store.messages.with_provider_id(filters.provider_message_id)
    elif filters.to is not None:
        pointers = store.recipients.pointers(hasher.recipient(filters.to), oldest, before, page_size=count)
        return ((pointer.position, pointer.id) for pointer in pointers)
    else:
        return iter(store.messages.newest(filters.state, oldest, before, count))
    rows = ((stored.message.position, id) for id, stored in store.messages.get_many(ids).items())
    return iter(sorted((row for row in rows if oldest <= row[0] < before), reverse=True))


def _passes(work: Work, message: Message, filters: Filters) -> bool:
    provider_ids = message.acceptance.ids if message.acceptance else ()
    return (
        is_live(message, work.now())
        and filters.to in (None, message.to)
        and filters.state in (None, message.state)
        and filters.provider_message_id in (None, *provider_ids)
    )
