"""Messages as rows of a list."""

from collections.abc import Sequence
from dataclasses import dataclass

from sendledger_console.visit import Visit
from sendledger_contract.responses import Message, Recipient
from sendledger_explain.recipients import recipient_of
from sendledger_explain.subjects import subjects_of


@dataclass(frozen=True)
class Row:
    message: Message
    recipient: Recipient  # Whose outcome the row shows.
    subject: str | None


def rows_of(visit: Visit, messages: Sequence[Message], address: str | None = None) -> list[Row]:
    subjects = subjects_of(visit.client, messages) if "admin" in visit.roles else {}
    return [Row(one, recipient_of(one, address), subjects.get(one.id)) for one in messages]
