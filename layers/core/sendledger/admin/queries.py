"""Listing messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sendledger.domain.hashing import Hasher
from sendledger.domain.message import Message
from sendledger.domain.recipients import everyone
from sendledger.store import Store
from sendledger.store.messages import is_live
from sendledger_contract.states import State

_MAX_ROUNDS = 5  # A filter that few records pass gives a short page and a cursor, not a long wait.
_MAX_PAGE_BYTES = 1_500_000  # Escaped twice over, a page must still fit Lambda's 6 MB answer.


@dataclass(frozen=True)
class Filters:
    to: str | None = None
    provider_message_id: str | None = None
    idempotency_key: str | None = None
    state: State | None = None
    since: float | None = None


def list_messages(
    store: Store, hasher: Hasher, filters: Filters, before: str, limit: int, now: float
) -> tuple[list[Message], str | None]:
    """An index may be stale, so every filter is checked again on the record itself."""
    found: list[Message] = []
    size, count = 0, limit + 1
    for _ in range(_MAX_ROUNDS):
        rows = list(islice(_candidates(store, hasher, filters, before, count), count))
        records = store.messages.get_many(id for _, id in rows)
        for position, id in rows:
            message = records[id].message if id in records else None
            if message and message.position == position and _passes(message, filters, now):
                if len(found) == limit or size > _MAX_PAGE_BYTES:
                    return found, found[-1].position
                if not found or found[-1].id != id:
                    found.append(message)
                    size += (
                        len(message.request.metadata.encode())
                        + len(str(message.request.tags).encode())
                        + len(str(message.timeline))
                    )
        if len(rows) < count:
            return found, None
        before, count = rows[-1][0], 100
    return found, before


def _candidates(
    store: Store, hasher: Hasher, filters: Filters, before: str, count: int
) -> Iterator[tuple[str, str]]:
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


def _passes(message: Message, filters: Filters, now: float) -> bool:
    provider_ids = message.polling.ids if message.polling else ()
    return (
        is_live(message, now)
        and filters.to in (None, *(one.address for one in everyone(message)))
        and filters.state in (None, message.state)
        and filters.provider_message_id in (None, *provider_ids)
    )
