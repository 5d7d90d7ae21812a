"""The suppression list, and erasure.

Each takes its address in the query or the body, or in the path. API Gateway decodes a path before it routes,
so one with `/` or `?` in it may not arrive whole.
"""

from urllib.parse import unquote

from sendledger.admin.erasure import Eraser
from sendledger.api import responses
from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import (
    AddressQuery,
    EntryQuery,
    SuppressionQuery,
    TopicQuery,
    address_plus_restored,
)
from sendledger.api.requests import AddressedSuppressionRequest, AddressRequest, SuppressionRequest
from sendledger.api.responses import SuppressionPage
from sendledger.api.views import suppression_view
from sendledger.domain.addresses import parse_address, parse_recipient
from sendledger.domain.errors import NotFound, Problem
from sendledger.domain.message import serial_from
from sendledger.domain.suppression import new_entry

operations = Operations()


def _in_path(call: Call) -> str:
    typed = call.path["address"]
    # Until there is an @, a % can only be an escape, so it does not matter how often a gateway has decoded.
    while "@" not in typed and unquote(typed) != typed:
        typed = unquote(typed)
    return parse_address(typed, "address").value


def _in_query(call: Call, typed: str) -> str:
    # A space that was written as %20 is a space, and must not name somebody else.
    return parse_address(address_plus_restored(typed) if "+" in call.raw_query else typed, "address").value


def _in_query_or_body(call: Call, in_query: str | None, in_body: str | None) -> str:
    given = set()
    if in_query is not None:
        given.add(_in_query(call, in_query))
    if in_body is not None:
        given.add(parse_address(in_body, "address").value)
    if not given:
        raise Problem("missing_field", "Give an `address`, in the query or in the body.", "address")
    if len(given) > 1:
        raise Problem("multiple_recipients", "The query and the body name different addresses.", "address")
    return given.pop()


def _entries(call: Call, address: str, topic: str | None) -> list[responses.Suppression]:
    entries = call.store.suppressions.get(call.runtime.hasher.recipient(address))
    return [suppression_view(address, entry) for entry in entries if topic in (None, entry.topic)]


def _suppress(call: Call, address: str, topic: str | None, request: SuppressionRequest) -> Answer:
    to = parse_recipient(address, "address")  # An entry for a garbled address would leave the real one open.
    if topic and to.channel == "sms":
        detail = "An entry for a phone number blocks every text, so it takes no `topic`."
        raise Problem("not_for_sms", detail, "topic")
    key, now = call.runtime.hasher.recipient(address), call.now()
    since = min(max(request.created_at.timestamp(), 0), now) if request.created_at else now
    serial = serial_from(call.runtime.clock.monotonic())
    entry = new_entry(key, to.channel, request.reason, since, serial=serial, address=address, topic=topic)
    return Answer(suppression_view(address, call.store.suppressions.put(entry, now)))


def _unsuppress(call: Call, address: str, topic: str | None) -> Answer:
    call.store.suppressions.remove(call.runtime.hasher.recipient(address), call.now(), topic)
    return Answer(None)


def _erase(call: Call, address: str) -> Answer:
    delivery = call.delivery
    eraser = Eraser(call.store, delivery.records, delivery.deadline, delivery.clock)
    done = eraser.erase(call.runtime.hasher.recipient(address))
    return Answer(
        responses.Erasure(
            erased=len(done.messages),
            cancelled=done.cancelled,
            suppressed=done.suppressed,
            providers=done.providers,
        )
    )


@operations.add("GET /v1/suppressions", "support", returns=SuppressionPage, query=SuppressionQuery)
def get_suppressions(call: Call) -> Answer:
    """List entries, newest first, or all of one address's, widest first. `topic` keeps those about it."""
    query = call.query(SuppressionQuery)
    if query.address is not None:
        items = _entries(call, _in_query(call, query.address), query.topic)
        return Answer(SuppressionPage(items=items, next_cursor=None))
    page = call.store.suppressions.page(query.cursor, query.limit, call.now())
    entries = [entry for entry in page.entries if query.topic in (None, entry.topic)]
    items = [suppression_view(entry.address, entry) for entry in entries if entry.address]
    left_out = len(entries) - len(items)
    return Answer(SuppressionPage(items=items, next_cursor=page.cursor, without_address=left_out))


@operations.add(
    "PUT /v1/suppressions", returns=responses.Suppression, body=AddressedSuppressionRequest, query=EntryQuery
)
def suppress(call: Call) -> Answer:
    """Suppress the address in the query or the body, or unsubscribe it from `topic`."""
    query, request = call.query(EntryQuery), call.body(AddressedSuppressionRequest, optional=True)
    return _suppress(call, _in_query_or_body(call, query.address, request.address), query.topic, request)


@operations.add("DELETE /v1/suppressions", status=204, body=AddressRequest, query=EntryQuery)
def unsuppress(call: Call) -> Answer:
    """For the address in the query or the body, lift the unsubscribe from `topic`, or else all others."""
    query, request = call.query(EntryQuery), call.body(AddressRequest, optional=True)
    return _unsuppress(call, _in_query_or_body(call, query.address, request.address), query.topic)


@operations.add("DELETE /v1/recipients", returns=responses.Erasure, body=AddressRequest, query=AddressQuery)
def erase_recipient(call: Call) -> Answer:
    """Erase the data of the person whose address is in the query or the body."""
    query, request = call.query(AddressQuery), call.body(AddressRequest, optional=True)
    return _erase(call, _in_query_or_body(call, query.address, request.address))


@operations.add("GET /v1/suppressions/{address}", "support", returns=responses.Suppression, query=TopicQuery)
def get_suppression(call: Call) -> Answer:
    """Get an address's entry about `topic`, or else its widest that is not an unsubscribe."""
    topic = call.query(TopicQuery).topic
    entries = _entries(call, _in_path(call), topic)
    if entries and (topic or entries[0].kind != "unsubscribe"):
        return Answer(entries[0])
    detail = "The address is not on the suppression list."
    if topic:
        detail = f"The address has no entry about the topic {topic}."
    elif entries:
        detail = "The address has only unsubscribed from topics. Ask with `topic`."
    raise NotFound("not_suppressed", detail, "address")


@operations.add(
    "PUT /v1/suppressions/{address}", returns=responses.Suppression, body=SuppressionRequest, query=TopicQuery
)
def put_suppression(call: Call) -> Answer:
    """Suppress an address, or unsubscribe it from `topic`."""
    topic = call.query(TopicQuery).topic
    return _suppress(call, _in_path(call), topic, call.body(SuppressionRequest, optional=True))


@operations.add("DELETE /v1/suppressions/{address}", status=204, query=TopicQuery)
def delete_suppression(call: Call) -> Answer:
    """Lift an address's unsubscribe from `topic`, or else all its entries but unsubscribes."""
    return _unsuppress(call, _in_path(call), call.query(TopicQuery).topic)


@operations.add("DELETE /v1/recipients/{address}", returns=responses.Erasure)
def erase(call: Call) -> Answer:
    """Erase a person's data."""
    return _erase(call, _in_path(call))
