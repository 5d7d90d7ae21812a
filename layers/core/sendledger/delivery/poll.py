"""Reading the status of accepted messages."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from sendledger.delivery.work import OutOfTime, Work
from sendledger.domain.message import Message
from sendledger.domain.outcomes import PollResult
from sendledger.domain.poll_rules import after_read, suppression_reason, verdict
from sendledger.domain.scrub import scrub_reading
from sendledger.providers.base import PollQuery
from sendledger.store.records import Stored

QUICK_READ_SECONDS = 2
_RECENT_MESSAGES = 10
_MAX_POINTERS = 200  # Read to find those, past the ones that are scheduled for later.


def _lookup(message: Message) -> PollQuery:
    accepted = message.acceptance
    assert accepted is not None
    return PollQuery(
        message.channel, accepted.ids, message.to, message.reference, accepted.sent_at, accepted.handle
    )


def poll(work: Work, batch: Sequence[Stored]) -> list[Stored]:
    """One read for messages that one provider took, whether or not it is still in `via`."""
    provider = work.runtime.providers().by_name.get(batch[0].message.provider or "")
    began = work.now()
    if provider is None:
        readings = [PollResult("account", detail="Its provider is not in the providers document.")] * len(
            batch
        )
    else:
        with work.reading(provider) as http:
            began = http.now
            readings = provider.poll(http, [_lookup(stored.message) for stored in batch])
    if any(reading.status == "account" for reading in readings):
        work.telemetry.count("ProviderAccount")
    return [
        record_reading(work, stored, reading, began) for stored, reading in zip(batch, readings, strict=True)
    ]


def _scrubbed(work: Work, message: Message, reading: PollResult, secrets: list[str]) -> PollResult:
    """Bad news comes with the provider's words, which may quote the message."""
    bad_news = reading.status != "found" or any(
        one.kind not in ("pending", "delivered") for one in reading.events
    )
    content = None
    if bad_news and message.content:
        with work.best_effort("reading content", message_id=message.id):
            content = work.store.contents.get(message.content, with_files=False)
    return scrub_reading(reading, secrets, content, blind=message.sensitive or (bad_news and content is None))


def record_reading(work: Work, stored: Stored, reading: PollResult, began: float) -> Stored:
    providers = work.runtime.providers()
    reading = _scrubbed(work, stored.message, reading, providers.secrets)
    if reason := suppression_reason(reading.events):  # First, so that no crash loses a bounce.
        work.store.suppressions.add_for(stored.message, reason, work.now())
    ladder = work.ladder(providers.by_name.get(stored.message.provider or ""))
    return work.change(
        stored, lambda message, now: after_read(message, reading, ladder, work.settings, began, now)
    )


def glance(work: Work, stored: Stored, patience: float, *, scarce_too: bool = False) -> Stored | None:
    """An extra read, off the ladder and on a short deadline. Only a verdict is recorded.

    It waits `patience` seconds at most for its turn, and returns None if no read was made.
    """
    provider = work.runtime.providers().by_name.get(stored.message.provider or "")
    if provider is None or (provider.abilities.scarce_reads and not scarce_too):
        return None
    seconds = min(QUICK_READ_SECONDS, work.settings.read_timeout_seconds)
    with suppress(OutOfTime):
        with work.reading(provider, seconds, patience) as http:
            [reading] = provider.poll(http, [_lookup(stored.message)])
        return record_reading(work, stored, reading, http.now) if verdict(reading.events) else stored
    return None


def recent_emails(work: Work, message: Message) -> list[str]:
    """Ids of the latest other messages to the address that could still be `accepted`."""
    now = work.now()
    with work.best_effort("listing earlier messages", message_id=message.id):
        pointers = work.store.recipients.pointers(message.recipient_key, page_size=2 * _RECENT_MESSAGES)
        due = (one for one in islice(pointers, _MAX_POINTERS) if one.id != message.id and one.due_at <= now)
        cutoff = work.settings.poll_cutoff_seconds
        return [one.id for one in islice(due, _RECENT_MESSAGES) if now <= one.expires_at + cutoff]
    return []


def look_for_bounce(work: Work, earlier: Sequence[Stored]) -> bool:
    """Reads the latest email that has no verdict yet, in case the address is dead. Says whether it read."""
    waiting = [stored for stored in earlier if stored.message.state == "accepted"]
    if not waiting or not work.fits(2 * QUICK_READ_SECONDS + work.settings.send_timeout_seconds):
        return False
    latest = max(
        waiting, key=lambda one: (one.message.acceptance and one.message.acceptance.at, one.message.position)
    )
    with work.best_effort("reading an earlier message", message_id=latest.message.id):
        return glance(work, latest, QUICK_READ_SECONDS) is not None
    return True
