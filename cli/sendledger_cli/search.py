"""One search box for an address, our id or a provider's id."""

import re

from sendledger.domain.hashing import MESSAGE_ID
from sendledger.domain.uuid_ids import from_uuid
from sendledger_client import ApiError, Client, Message

_NUMBER = re.compile(r"(?i)(tel:)?\W*\d[\d\W]*")


def find_messages(client: Client, typed: str, limit: int) -> list[Message]:
    """Newest first."""
    query = typed.strip()
    if MESSAGE_ID.fullmatch(query.lower()):
        try:
            return [client.get(query.lower())]
        except ApiError as error:
            if error.status != 404:
                raise
            return []
    # A provider's id may hold an @, or be all digits, so it is tried before the address is judged.
    found = list(client.messages(provider_message_id=query, limit=limit))
    if not found and (id := from_uuid(query)):  # As Resend's SDKs are given it.
        return find_messages(client, id, limit)
    if not found and ("@" in query or (_NUMBER.fullmatch(query) and len(query) <= 24)):
        return list(client.messages(to=query, limit=limit))
    return found
