"""Which message goes first when a provider's rate limit cannot take them all."""

from enum import IntEnum
from typing import NamedTuple

from sendledger.domain.fallback import fallback_at
from sendledger.domain.message import Message


class Priority(IntEnum):
    URGENT = 0  # Essential messages and fallbacks.
    SINGLE = 1
    BATCH = 2


class Rank(NamedTuple):
    """The lowest goes first."""

    priority: Priority = Priority.SINGLE
    deadline: int = 0  # When it expires or its fallback starts, or when its poll fell due.


def rank(message: Message) -> Rank:
    request = message.request
    deadline = int(min(request.expires_at, fallback_at(message) or request.expires_at))
    if request.essential or request.fallback_of:
        return Rank(Priority.URGENT, deadline)
    # A send in doubt has limits on its gaps, so it does not wait for the rest of its batch.
    in_batch = request.batch and message.state != "unresolved"
    return Rank(Priority.BATCH if in_batch else Priority.SINGLE, deadline)


def poll_rank(message: Message) -> Rank:
    due_at = message.due_copy and message.due_copy.reads.due_at
    return Rank(max(rank(message).priority, Priority.SINGLE), int(due_at or 0))
