"""The suppression list, and erasure."""

from urllib.parse import unquote

from sendledger.admin.erasure import Eraser
from sendledger.api import responses
from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import PageQuery
from sendledger.api.requests import SuppressionRequest
from sendledger.api.views import moment
from sendledger.domain.addresses import parse_address, parse_recipient
from sendledger.domain.errors import NotFound
from sendledger.domain.message import serial_from
from sendledger.store.suppressions import MANUAL, Suppression

operations = Operations()
SuppressionPage = responses.Page[responses.Suppression]


def _address(call: Call) -> tuple[str, str]:
    """The address in the path, and its keyed hash."""
    typed = call.path["address"]
    # Until there is an @, a % can only be an escape, so it does not matter how often a gateway has decoded.
    while "@" not in typed and unquote(typed) != typed:
        typed = unquote(typed)
    address = parse_address(typed, "address").value
    return address, call.runtime.hasher.recipient(address)


def _view(address: str, entry: Suppression) -> responses.Suppression:
    return responses.Suppression(
        address=address,
        channel="email" if "@" in address else "sms",
        reason=entry.reason,
        message_id=entry.message_id,
        created_at=moment(entry.created_at),
    )


@operations.add("GET /v1/suppressions", "support", returns=SuppressionPage, query=PageQuery)
def get_suppressions(call: Call) -> Answer:
    """List suppressed addresses, newest first."""
    query = call.query(PageQuery)
    entries, cursor = call.store.suppressions.page(query.cursor, query.limit)
    return Answer(
        SuppressionPage(items=[_view(one.address or "", one) for one in entries], next_cursor=cursor)
    )


@operations.add("GET /v1/suppressions/{address}", "support", returns=responses.Suppression)
def get_suppression(call: Call) -> Answer:
    """Get an address's entry."""
    address, key = _address(call)
    entry = call.store.suppressions.get(key)
    if entry is None:
        raise NotFound("not_suppressed", "The address is not on the suppression list.", "address")
    return Answer(_view(address, entry))


@operations.add("PUT /v1/suppressions/{address}", returns=responses.Suppression, body=SuppressionRequest)
def put_suppression(call: Call) -> Answer:
    """Suppress an address."""
    (address, key), request = _address(call), call.body(SuppressionRequest, optional=True)
    parse_recipient(address, "address")  # An entry for a garbled address would leave the real one unblocked.
    now = call.now()
    since = min(max(request.created_at.timestamp(), 0), now) if request.created_at else now
    entry = Suppression(request.reason or MANUAL, since, serial_from(call.runtime.clock.monotonic()), address)
    return Answer(_view(address, call.store.suppressions.put(key, entry, request.reason is None, now)))


@operations.add("DELETE /v1/suppressions/{address}", status=204)
def delete_suppression(call: Call) -> Answer:
    """Take an address off the list."""
    call.store.suppressions.remove(_address(call)[1], call.now())
    return Answer(None)


@operations.add("DELETE /v1/recipients/{address}", returns=responses.Erasure)
def erase(call: Call) -> Answer:
    """Erase a person's data."""
    delivery = call.delivery
    done = Eraser(call.store, delivery.records, delivery.deadline, delivery.clock).erase(_address(call)[1])
    return Answer(
        responses.Erasure(
            erased=len(done.messages),
            cancelled=done.cancelled,
            suppressed=done.suppressed,
            providers=done.providers,
        )
    )
