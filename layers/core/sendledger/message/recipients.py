"""A message's recipients, in one shape whether it has one or several."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sendledger.message.copies import Copy
from sendledger.message.reasons import Reason
from sendledger.message.record import Message, Recipient
from sendledger_contract.content import Content


def addressed(message: Message, content: Content, recipients: Sequence[Recipient]) -> tuple[Message, Content]:
    """The names of several go in the record, since erasing one of them leaves the content as it is."""
    if len(recipients) == 1:
        return message, replace(content, to_name=recipients[0].name)
    return replace(message, recipients=tuple(recipients)), replace(content, to_name="")


def recipients_again(original: Message) -> list[Recipient]:
    """For a resend of a message with several: all who are not erased, with nothing of what became of it."""
    return [
        Recipient(one.role, one.key, one.address, one.spelling, one.name)
        for one in original.recipients
        if one.address
    ]


def everyone(message: Message) -> tuple[Recipient, ...]:
    """`to` comes first, then the other To addresses, then cc and bcc."""
    request = message.request
    return message.recipients or (Recipient("to", request.recipient_key, request.to, request.to_spelling),)


def place_of(message: Message, key: str) -> int | None:
    return next((place for place, one in enumerate(everyone(message)) if one.key == key), None)


def left_out(message: Message) -> tuple[int, ...]:
    return tuple(place for place, one in enumerate(message.recipients) if one.left_out)


def places_in(message: Message, copy: Copy) -> list[int]:
    """Of those to whom the copy was sent."""
    return [place for place in range(len(message.recipients) or 1) if place not in copy.left_out]


def all_but(message: Message, places: Collection[int]) -> list[Recipient]:
    return [one for place, one in enumerate(everyone(message)) if place not in places]


def first_to(message: Message, without: Collection[int] = ()) -> Recipient | None:
    """The first To address that is not erased."""
    return next((one for one in all_but(message, without) if one.role == "to" and one.address), None)


def as_sent(recipient: Recipient) -> str | None:
    return recipient.spelling or recipient.address


NOT_ALLOWED = Reason("recipient_not_allowed", "The recipient is not in SENDLEDGER_ALLOWED_RECIPIENTS.")
ERASED = Reason("erased")


def leaving_out(message: Message, reasons: Mapping[int, Reason]) -> Message:
    """They stay out of later sends. One whom a send in doubt may have reached is not called unsent."""
    for place, reason in reasons.items():
        message = message.with_recipient(place, left_out=reason, maybe_reached=bool(message.sending.doubts))
    return message


def why_no_to(message: Message) -> Reason | None:
    """None while a To address is left."""
    if first_to(message, without=left_out(message)):
        return None
    reason = (first := first_to(message)) and first.left_out
    return replace(reason, detail=f"No To address is left. {reason.detail}") if reason else ERASED


def key_suffix(message: Message) -> str:
    """Other recipients are another request to the provider. After a doubt the key stays, as a guard."""
    count = sum(bool(one.left_out and not one.maybe_reached) for one in message.recipients)
    return f"-x{count}" if count else ""
