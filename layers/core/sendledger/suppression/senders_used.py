"""Which of an account's numbers a person knows us by. An opt-out at a provider belongs to one sender."""

from itertools import islice

from sendledger.message.recipients import place_of
from sendledger.message.record import Message
from sendledger.providers.provider import Provider
from sendledger.store import Store

_LATEST = 25


def latest_messages(store: Store, recipient_key: str) -> list[Message]:
    """Newest first."""
    pointers = store.recipients.pointers(recipient_key, page_size=_LATEST)
    ids = [pointer.id for pointer in islice(pointers, _LATEST)]
    found = store.messages.get_many(ids)
    messages = (found[each].message for each in ids if each in found)
    return [message for message in messages if place_of(message, recipient_key) is not None]


def senders_used(messages: list[Message], provider: Provider) -> dict[str, str]:
    """Each sender that the provider may have used for these, with the id of the first such message."""
    used: dict[str, str] = {}
    for message in messages:
        senders = [
            doubt.send.sender for doubt in message.sending.doubts if doubt.send.provider == provider.name
        ]
        senders += [copy.sender for copy in message.copies if copy.provider == provider.name]
        for sender in filter(None, senders):
            used.setdefault(sender, message.id)
    return used
