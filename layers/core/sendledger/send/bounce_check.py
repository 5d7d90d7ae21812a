"""Before an email goes out, polls the last one to that address, in case it has just bounced."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message.copies import Copy
from sendledger.message.recipients import place_of
from sendledger.message.record import Message
from sendledger.message.settings import Settings
from sendledger.message.verdicts import pending_copy
from sendledger.outcome.sources.poll import QUICK_POLL_SECONDS, Poller
from sendledger.providers.deadline import Deadline
from sendledger.store.message_item import Stored
from sendledger.store.pointers import Recipients

_RECENT_MESSAGES = 10
_MAX_POINTERS = 200  # Read to find those, past the ones that are scheduled for later.


@dataclass(frozen=True)
class BounceCheck:
    recipients: Recipients
    poller: Poller
    deadline: Deadline
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def earlier_ids(self, message: Message) -> list[str]:
        """The latest other messages to the address that could still be `accepted`."""
        now, cutoff = self.clock.now(), self.settings.poll_cutoff_seconds
        with self.telemetry.best_effort("listing earlier messages", message_id=message.id):
            pointers = self.recipients.pointers(message.request.recipient_key, page_size=2 * _RECENT_MESSAGES)
            due = (
                one for one in islice(pointers, _MAX_POINTERS) if one.id != message.id and one.due_at <= now
            )
            return [one.id for one in islice(due, _RECENT_MESSAGES) if now <= one.expires_at + cutoff]
        return []

    def poll_latest(self, key: str, earlier: Sequence[Stored]) -> bool:
        """Polls the latest that has no verdict for this recipient yet. Says whether it tried."""
        waiting = [(stored, copy) for stored in earlier if (copy := _awaiting(stored.message, key))]
        if not waiting or not self.deadline.fits(2 * QUICK_POLL_SECONDS + self.settings.send_timeout_seconds):
            return False
        latest, copy = max(waiting, key=lambda one: (one[1].accepted_at, one[0].message.position))
        with self.telemetry.best_effort("polling an earlier message", message_id=latest.message.id):
            return self.poller.quick_poll(latest, copy, QUICK_POLL_SECONDS) is not None
        return True


def _awaiting(message: Message, key: str) -> Copy | None:
    place = place_of(message, key)
    return None if place is None else pending_copy(message, place)
