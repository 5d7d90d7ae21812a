"""Whom a request is for: its `to`, `also_to`, `cc` and `bcc`, checked and put in order."""

from sendledger_contract.addresses import Address, parse_recipient
from sendledger_contract.errors import Problem
from sendledger_contract.message_request import MAX_RECIPIENTS, SingleRequest
from sendledger_contract.states import RecipientRole

_FIELDS: dict[str, RecipientRole] = {"also_to": "to", "cc": "cc", "bcc": "bcc"}


def addresses_of(request: SingleRequest, to: Address) -> list[tuple[RecipientRole, Address]]:
    """An address that is given twice gets one copy, in its first role."""
    if to.channel == "sms":  # `compose` refuses the other fields.
        return [("to", to)]
    given: dict[str, list[str]] = {field: getattr(request, field) or [] for field in _FIELDS}
    if (count := 1 + sum(map(len, given.values()))) > MAX_RECIPIENTS:
        detail = f"`to`, `also_to`, `cc` and `bcc` may hold {MAX_RECIPIENTS} addresses in all, not {count}."
        raise Problem("too_many_recipients", detail, max(given, key=lambda field: len(given[field])))
    found: dict[str, tuple[RecipientRole, Address]] = {to.value: ("to", to)}
    for field, role in _FIELDS.items():
        for index, typed in enumerate(given[field]):
            address = parse_recipient(typed, f"{field}.{index}", "email")
            found.setdefault(address.value, (role, address))
    if request.topic and len(found) > 1:
        detail = "Each person needs their own unsubscribe link, so send a `topic` to each in turn."
        raise Problem("topic_with_several_recipients", detail, "topic")
    return list(found.values())
