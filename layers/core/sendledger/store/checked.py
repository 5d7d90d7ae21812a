"""An item can parse and still hold a wrong value. These raise for any that events and usage are made of."""

from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter

from sendledger.domain.message import Message
from sendledger.domain.next_action import lapses_at
from sendledger.store.records import from_item
from sendledger.store.table import Item
from sendledger_contract.states import Channel, State

_STRICT = ConfigDict(strict=True, defer_build=True)
_Time = Annotated[float, Field(ge=0, lt=1e11)]
_InKey = Annotated[str, Field(max_length=200)]  # A tag is part of its counter's key.
_TIME = TypeAdapter[float](_Time, config=_STRICT)
_FACTS = TypeAdapter(tuple[str, State, Channel, str | None, dict[_InKey, _InKey], list[int]], config=_STRICT)


def checked_time(at: float) -> float:
    return _TIME.validate_python(at)


def checked_message(item: Item) -> Message:
    message = from_item(item).message
    request, code = message.request, message.reason and message.reason.code
    counts = [message.version, message.cost, message.sending.doubt_count]
    _FACTS.validate_python((message.id, message.state, request.channel, code, request.tags, counts))
    for at in (message.created_at, message.updated_at, lapses_at(message) or 0):
        checked_time(at)
    return message
