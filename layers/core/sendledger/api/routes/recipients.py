"""The suppression list, and erasure.

Each takes its address in the query or the body, or in the path. API Gateway decodes a path before it routes,
so one with `/` or `?` in it may not arrive whole.
"""

from urllib.parse import unquote

from sendledger.admin.erasure import Eraser
from sendledger.api import responses
from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import AddressQuery, SuppressionQuery, address_plus_restored
from sendledger.api.requests import AddressedSuppressionRequest, AddressRequest, SuppressionRequest
from sendledger.api.views import moment
from sendledger.domain.addresses import parse_address, parse_recipient
from sendledger.domain.errors import NotFound, Problem
from sendledger.domain.message import serial_from
from sendledger.store.suppressions import MANUAL, Suppression

operations = Operations()
SuppressionPage = responses.Page[responses.Suppression]


def _in_path(call: Call) -> str:
    typed = call.path["address"]
    # Until there is an @, a % can only be an escape, so it does not matter how often a gateway has decoded.
    while "@" not in typed and unquote(typed) != typed:
        typed = unquote(typed)
    return parse_address(typed, "address").value


def _in_query(call: Call, typed: str) -> str:
    # A space that was written as %20 is a space, and must not name somebody else.
    return parse_address(address_plus_restored(typed) if "+" in call.raw_query else typed, "address").value


def _in_query_or_body(call: Call, in_body: str | None) -> str:
    in_query = call.query(AddressQuery).address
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


def _view(address: str, entry: Suppression) -> responses.Suppression:
    return responses.Suppression(
        address=address,
        channel="email" if "@" in address else "sms",
        reason=entry.reason,
        message_id=entry.message_id,
        created_at=moment(entry.created_at),
    )


def _entry(call: Call, address: str) -> responses.Suppression | None:
    entry = call.store.suppressions.get(call.runtime.hasher.recipient(address))
    return _view(address, entry) if entry else None


def _suppress(call: Call, address: str, request: SuppressionRequest) -> Answer:
    parse_recipient(address, "address")  # An entry for a garbled address would leave the real one unblocked.
    key, now = call.runtime.hasher.recipient(address), call.now()
    since = min(max(request.created_at.timestamp(), 0), now) if request.created_at else now
    entry = Suppression(request.reason or MANUAL, since, serial_from(call.runtime.clock.monotonic()), address)
    return Answer(_view(address, call.store.suppressions.put(key, entry, request.reason is None, now)))


def _unsuppress(call: Call, address: str) -> Answer:
    call.store.suppressions.remove(call.runtime.hasher.recipient(address), call.now())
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
    """List suppressed addresses, newest first, or look one up."""
    query = call.query(SuppressionQuery)
    if query.address is not None:
        entry = _entry(call, _in_query(call, query.address))
        return Answer(SuppressionPage(items=[entry] if entry else [], next_cursor=None))
    entries, cursor = call.store.suppressions.page(query.cursor, query.limit)
    return Answer(
        SuppressionPage(items=[_view(one.address or "", one) for one in entries], next_cursor=cursor)
    )


@operations.add(
    "PUT /v1/suppressions",
    returns=responses.Suppression,
    body=AddressedSuppressionRequest,
    query=AddressQuery,
)
def suppress(call: Call) -> Answer:
    """Suppress the address in the query or the body."""
    request = call.body(AddressedSuppressionRequest, optional=True)
    return _suppress(call, _in_query_or_body(call, request.address), request)


@operations.add("DELETE /v1/suppressions", status=204, body=AddressRequest, query=AddressQuery)
def unsuppress(call: Call) -> Answer:
    """Take the address in the query or the body off the list."""
    return _unsuppress(call, _in_query_or_body(call, call.body(AddressRequest, optional=True).address))


@operations.add("DELETE /v1/recipients", returns=responses.Erasure, body=AddressRequest, query=AddressQuery)
def erase_recipient(call: Call) -> Answer:
    """Erase the data of the person whose address is in the query or the body."""
    return _erase(call, _in_query_or_body(call, call.body(AddressRequest, optional=True).address))


@operations.add("GET /v1/suppressions/{address}", "support", returns=responses.Suppression)
def get_suppression(call: Call) -> Answer:
    """Get an address's entry."""
    entry = _entry(call, _in_path(call))
    if entry is None:
        raise NotFound("not_suppressed", "The address is not on the suppression list.", "address")
    return Answer(entry)


@operations.add("PUT /v1/suppressions/{address}", returns=responses.Suppression, body=SuppressionRequest)
def put_suppression(call: Call) -> Answer:
    """Suppress an address."""
    return _suppress(call, _in_path(call), call.body(SuppressionRequest, optional=True))


@operations.add("DELETE /v1/suppressions/{address}", status=204)
def delete_suppression(call: Call) -> Answer:
    """Take an address off the list."""
    return _unsuppress(call, _in_path(call))


@operations.add("DELETE /v1/recipients/{address}", returns=responses.Erasure)
def erase(call: Call) -> Answer:
    """Erase a person's data."""
    return _erase(call, _in_path(call))
