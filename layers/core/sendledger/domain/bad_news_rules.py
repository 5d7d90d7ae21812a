"""What a row of a feed of bounces and complaints means for a message."""

from collections.abc import Sequence

from sendledger.domain import poll_rules
from sendledger.domain.message import Message
from sendledger.domain.outcomes import BadNews
from sendledger.domain.recipients import seen_by_each
from sendledger.domain.schedule import next_step
from sendledger.domain.settings import Settings


def could_change(message: Message, news: BadNews) -> bool:
    if message.recipients:
        named = [seen for seen in seen_by_each(message) if seen.request.to == news.to.lower()]
        return any(could_change(seen, news) for seen in named or seen_by_each(message))
    if message.soft_bounced:
        return poll_rules.suppression_reason([news.event]) is not None
    return message.state in ("accepted", "delivered", "unknown", "orphaned")


def is_explained(news: BadNews, key: str, messages: Sequence[Message]) -> bool:
    """For a row that names only an address: whether a message to it has had this verdict since."""
    reason = poll_rules.suppression_reason([news.event])
    seen = (one for message in messages for one in seen_by_each(message) if one.request.recipient_key == key)
    return any(one.reason and one.reason.code == reason and one.updated_at >= news.at for one in seen)


def prompt(message: Message, news: BadNews, now: float) -> Message | None:
    """Makes a single read due now, which the due index then carries like any other.

    The read may not show the news yet, and the row may be another application's, so a row that is met again
    prompts again only once its age has doubled.
    """
    polling = message.polling
    if polling is None or not could_change(message, news):
        return None
    if polling.prompted_at is not None:
        waiting = polling.due_at is not None and polling.due_at <= now
        if waiting or now - news.at < 2 * (polling.prompted_at - news.at):
            return None
    return message.with_polling(due_at=min(polling.due_at or now, now), prompted_at=now)


def restore_late_checks(message: Message, settings: Settings, now: float) -> Message | None:
    """For another message to an address that has had its one row in the feed."""
    polling = message.polling
    if polling is None or polling.prompted_at is not None or message.state not in ("accepted", "delivered"):
        return None
    due_at = polling.due_at or next_step(settings.late_check_seconds, polling.accepted_at, now)
    return message.with_polling(due_at=due_at, prompted_at=now) if due_at else None
