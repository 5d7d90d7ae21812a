"""The queues and the event bus, as the use cases see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Delayed:
    body: dict[str, Any]
    delay_seconds: int = 0


class Queue(Protocol):
    def put(self, messages: Sequence[Delayed]) -> None:
        """Raises unless every message was taken."""


@dataclass(frozen=True)
class Event:
    type: str
    detail: dict[str, Any]


class EventBus(Protocol):
    def put(self, events: Sequence[Event]) -> list[Event]:
        """Returns the events that were not taken."""
