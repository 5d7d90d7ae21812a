"""Listing events. Their tags come from the records, so that erasure and retention hold for them too."""

from sendledger.events.cursor import EventCursor
from sendledger.infra.messaging import Event
from sendledger.operate.whole_store import WholeStore


def list_events(
    store: WholeStore, cursor: EventCursor, limit: int, now: float
) -> tuple[list[Event], EventCursor]:
    events, cursor = store.events.page(cursor, limit, now)
    ids = (event.detail["message_id"] for event in events if "tags" in event.detail)
    # By reference, since an idempotency key that is used again makes a new message under the old id.
    tags = {message.reference: message.request.tags for message in store.messages.readable(ids, now)}
    return [event.with_tags(tags.get(event.id.rpartition("-")[0], {})) for event in events], cursor
