"""The queues and the event bus, as the use cases see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

EVENT_SOURCE = "sendledger"


@dataclass(frozen=True)
class Delayed:
    body: dict[str, Any]
    delay_seconds: int = 0


class Queue(Protocol):
    def put(self, messages: Sequence[Delayed]) -> None:
        """Raises unless every message was taken."""


@dataclass(frozen=True)
class Received:
    """A queue message, as a function is given it."""

    id: str
    receipt: str
    body: str
    sent_at: float
    count: int  # Of its deliveries, this one included.


class RetryQueue(Protocol):
    def retry_in(self, message: Received, seconds: int) -> None:
        """Sets when it comes again, if the function says that it failed."""


@dataclass(frozen=True)
class Event:
    type: str
    detail: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.detail["event_id"])

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.detail["at"])

    def with_tags(self, tags: dict[str, str]) -> "Event":
        """Only a message's events have tags."""
        return Event(self.type, self.detail | {"tags": tags}) if "tags" in self.detail else self


class EventBus(Protocol):
    def put(self, events: Sequence[Event]) -> list[Event]:
        """Returns the events that were not taken."""
