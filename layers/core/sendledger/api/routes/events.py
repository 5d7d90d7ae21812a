"""The event log."""

import json
import uuid

from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import EventQuery
from sendledger.events.cursor import EventCursor
from sendledger.infra.messaging import EVENT_SOURCE, Event
from sendledger.operate.events import list_events
from sendledger.runtime.environment import Runtime
from sendledger_contract import responses
from sendledger_contract.errors import Problem

operations = Operations()
_MAX_ANSWER_BYTES = 6_000_000  # Lambda's limit. A page of 100 always fits.


def _event_view(event: Event, runtime: Runtime) -> responses.Event:
    return responses.Event.model_validate(
        {
            "version": "0",
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, event.id)),
            "detail-type": event.type,
            "source": EVENT_SOURCE,
            "account": runtime.account,
            "time": event.at.replace(microsecond=0),
            "region": runtime.region,
            "resources": [],
            "detail": event.detail,
        }
    )


@operations.add("GET /v1/events", "support", returns=responses.EventPage, query=EventQuery)
def get_events(call: Call) -> Answer:
    """List the events of the last 30 days, oldest first."""
    query, now = call.query(EventQuery), call.now()
    if query.cursor:
        cursor = EventCursor.resuming(query.cursor, now)
    else:
        cursor = EventCursor.starting(query.since.timestamp() if query.since else None, now)
    events, cursor = list_events(call.store, cursor, query.limit, now)
    items = [_event_view(event, call.runtime) for event in events]
    page = responses.EventPage(items=items, next_cursor=str(cursor)).model_dump_json(by_alias=True)
    # To cut the page short would tell the reader that it has caught up.
    if len(json.dumps(page, ensure_ascii=False).encode()) > _MAX_ANSWER_BYTES:
        raise Problem("too_many_rows", "These events have too many tags for one page. Ask for 100.", "limit")
    return Answer(page)
