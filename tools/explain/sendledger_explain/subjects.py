"""Subjects for a list of messages."""

from collections.abc import Sequence

from sendledger_client import Client, Message, SendledgerError


def subjects_of(client: Client, messages: Sequence[Message]) -> dict[str, str]:
    """By id. Empty if they cannot be read, as by the support role: the list is worth showing without."""
    ids = [message.id for message in messages if message.channel == "email" and message.has_content]
    try:
        return client.subjects(ids) if ids else {}
    except SendledgerError:
        return {}
