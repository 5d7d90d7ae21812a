"""An email that its remaining recipients cannot share. The first keeps it; each other gets their own."""

from collections.abc import Mapping
from dataclasses import replace

from sendledger.message.reasons import Reason
from sendledger.message.recipients import leaving_out, left_out
from sendledger.message.record import Message, Sending, Split
from sendledger.message.timeline import Timeline

_OWN_MESSAGE = Reason("own_message", "They have a message of their own.")


def places_to_split(message: Message) -> list[int]:
    return [place for place in range(len(message.recipients)) if place not in left_out(message)][1:]


def own_message(message: Message, place: int, id: str, token: str, now: float) -> Message:
    """For that recipient, with no content yet. It keeps the first one's age, and so its place in lists."""
    recipient = message.recipients[place]
    request = replace(
        message.request,
        recipient_key=recipient.key,
        to=recipient.address,
        to_spelling=recipient.spelling,
        split=Split(message.reference, place, maybe_reached=bool(message.sending.doubts)),
        also_named=(),  # An erasure comes by way of the first message.
        resend_of=None,
        fallback_of=None,
    )
    return Message(
        id=id,
        token=token,
        state="queued",
        created_at=message.created_at,
        serial=message.serial,
        updated_at=now,
        request=request,
        retention=replace(message.retention, content=None, to_delete=(), staged=None),
        sending=Sending(declined=message.sending.declined),
        timeline=Timeline().add("queued", now),
        version=1,
    )


def after_split(message: Message, ids: Mapping[int, str], now: float) -> Message:
    """`ids` are those of the new messages, by their recipients' places."""
    message = leaving_out(message, dict.fromkeys(ids, _OWN_MESSAGE))
    for place, id in ids.items():
        message = message.with_recipient(place, message_id=id)
    return message.with_retention(staged=None).noted("split", now)
