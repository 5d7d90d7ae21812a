"""What a row of a feed of bounces and complaints means for a copy. `key` is that of the row's address."""

from sendledger.message.copies import Copy
from sendledger.message.recipients import place_of, places_in
from sendledger.message.record import Message
from sendledger.message.verdicts import could_add
from sendledger.outcome.learn import ask_for_read
from sendledger.providers.answers import FeedRow

_CLOCK_SKEW = 5  # Seconds by which a provider may list an address after it told us why.


def could_change(message: Message, copy: Copy, row: FeedRow, key: str) -> bool:
    place, kind = place_of(message, key), row.report.kind
    places = places_in(message, copy) if place is None else [place]
    return kind != "pending" and any(could_add(message, copy, one, kind) for one in places)


def explains(message: Message, copy: Copy, row: FeedRow, key: str) -> bool:
    """For a row that names only an address: whether this copy has had that fact, and not long before."""
    return message.updated_at >= row.at - _CLOCK_SKEW and not could_change(message, copy, row, key)


def prompt(id: str, row: FeedRow, key: str, message: Message, now: float) -> Message | None:
    """Makes a single read of the copy due now.

    The read may not show the row's fact yet, and the row may be another application's, so a row that is met
    again prompts again only once its age has doubled.
    """
    copy = message.copy_with(id)
    if not could_change(message, copy, row, key):
        return None
    if (prompted_at := copy.reads.prompted_at) is not None:
        waiting = copy.reads.due_at is not None and copy.reads.due_at <= now
        if waiting or now - row.at < 2 * (prompted_at - row.at):
            return None
    return ask_for_read(message, copy, now, now)
