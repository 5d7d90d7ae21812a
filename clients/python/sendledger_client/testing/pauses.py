"""The outbox's pauses. It has no providers, so it takes any name, which holds the messages pinned to it."""

from datetime import UTC, datetime

from sendledger_client.testing.recorded import RecordedMessage
from sendledger_contract import responses
from sendledger_contract.errors import Problem
from sendledger_contract.states import CHANNELS, Channel


class Pauses:
    def __init__(self) -> None:
        self._items: dict[tuple[Channel, str], responses.Pause] = {}

    def clear(self) -> None:
        self._items.clear()

    def add(self, channel: str, provider: str | None, reason: str | None) -> None:
        for one in _channels(channel):
            self._items[one, provider or ""] = responses.Pause(
                channel=one, provider=provider, since=datetime.now(UTC), by="outbox", reason=reason
            )

    def remove(self, channel: str, provider: str | None) -> None:
        for one in _channels(channel):
            self._items.pop((one, provider or ""), None)

    def holds(self, message: RecordedMessage) -> bool:
        return any((message.channel, name) in self._items for name in ("", message.request.provider))

    def view(self) -> responses.Pauses:
        items = [self._items[key] for key in sorted(self._items)]
        return responses.Pauses(
            email=("email", "") in self._items, sms=("sms", "") in self._items, items=items
        )


def _channels(named: str) -> list[Channel]:
    if channels := [channel for channel in CHANNELS if named in (channel, "all")]:
        return channels
    raise Problem("invalid_field", "The channel is email, sms or all.", "channel")
