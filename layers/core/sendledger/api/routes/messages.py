"""Reading and cancelling messages."""

from sendledger.admin.queries import Filters, list_messages
from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import MessageQuery, address_plus_restored
from sendledger.api.views import message_view
from sendledger.delivery.cancel import cancel
from sendledger.delivery.lookup import find_content, find_message
from sendledger.domain.recipients import first_to
from sendledger.store.records import Stored
from sendledger_contract import responses
from sendledger_contract.addresses import parse_address

operations = Operations()
MessagePage = responses.Page[responses.Message]


def _named(call: Call) -> Stored:
    return find_message(call.store.messages, call.path["id"], call.now())


@operations.add("GET /v1/messages", "support", returns=MessagePage, query=MessageQuery)
def get_messages(call: Call) -> Answer:
    """List messages, newest first."""
    query = call.query(MessageQuery)
    filters = Filters(
        to=None if query.to is None else parse_address(address_plus_restored(query.to), "to").value,
        provider_message_id=query.provider_message_id,
        idempotency_key=query.idempotency_key,
        state=query.state,
        since=query.since.timestamp() if query.since else None,
    )
    messages, cursor = list_messages(
        call.store, call.runtime.hasher, filters, query.cursor, query.limit, call.now()
    )
    return Answer(MessagePage(items=[message_view(message) for message in messages], next_cursor=cursor))


@operations.add("GET /v1/messages/{id}", "sender", "support", returns=responses.Message)
def get_message(call: Call) -> Answer:
    """Get a message with its timeline."""
    message = _named(call).message
    return Answer(message_view(message), message_id=message.id)


@operations.add("GET /v1/messages/{id}/content", returns=responses.MessageContent)
def get_content(call: Call) -> Answer:
    """Get what was sent, while it is retained."""
    message = _named(call).message
    content = find_content(call.store.contents, message, call.now())
    sent = message.polling or (message.sending.doubts[-1].send if message.sending.doubts else None)
    sender = content.sender or (sent and sent.sender)
    to = first_to(message)
    view = responses.MessageContent.model_validate(
        {**vars(content), "channel": message.request.channel, "to": to and to.address, "sender": sender},
        from_attributes=True,
    )
    return Answer(view, message_id=message.id)


@operations.add("POST /v1/messages/{id}/cancel", "sender", returns=responses.Message)
def cancel_message(call: Call) -> Answer:
    """Cancel a queued message."""
    message = cancel(call.delivery.records, call.store.contents, call.runtime.telemetry, _named(call))
    return Answer(message_view(message), message_id=message.id)
