"""How long a message's content and personal data are kept."""

from dataclasses import replace

from sendledger.message.doubt_schedule import could_go_again
from sendledger.message.record import ContentRef, Message
from sendledger.message.settings import Settings
from sendledger.message.times import DAY, HOUR, LAST_TRY
from sendledger_contract.content import Content

# Content that the table will drop this soon after its time is left to the table, which does it for free.
CONTENT_SLACK = 7 * HOUR


def _content_seconds(message: Message, settings: Settings) -> int:
    return min(settings.content_retention_days, message.retention.days) * DAY


def first_content_lapse(message: Message, content: Content, settings: Settings) -> float:
    """New content's time to live: past any pending work, and already right if the message ends as usual."""
    kept, expires_at = _content_seconds(message, settings), message.request.expires_at
    if content.attachments:  # The drain deletes these, files and all.
        return expires_at + kept + 30 * DAY
    return int(max(message.first_due_at + kept + CONTENT_SLACK, expires_at + LAST_TRY + DAY))


def deleting(message: Message, *contents: ContentRef | None) -> Message:
    return message.with_retention(to_delete=(*message.retention.to_delete, *filter(None, contents)))


def apply_retention(message: Message, settings: Settings, now: float) -> Message:
    """Dates the message's end, and marks its content for deletion once that must go."""
    ended_at = (message.retention.ended_at or now) if message.ended else None
    content, staged = message.retention.content, message.retention.staged
    if staged and staged.version <= message.version:  # This write comes first, so that split never will.
        message = deleting(message, *staged.contents).with_retention(staged=None)
    if content:
        drop_at = ended_at and (content.drop_at or ended_at + _content_seconds(message, settings))
        content = replace(content, drop_at=drop_at)
        overdue = content.attachments and drop_at is not None and drop_at <= now
        if message.erased or overdue or (is_only_for_sending(message) and not _needs_content(message, now)):
            message, content = deleting(message, content), None
    return message.with_retention(ended_at=ended_at, content=content)


def is_only_for_sending(message: Message) -> bool:
    """Whether its content is never served, and goes as soon as no send needs it."""
    return message.request.sensitive or message.retention.someone_erased


def _needs_content(message: Message, now: float) -> bool:
    if message.state == "unresolved":
        return now < message.request.expires_at and could_go_again(message)
    if message.state == "accepted":
        return now < message.request.expires_at and any(copy.may_come_back for copy in message.copies)
    return message.state in ("queued", "sending")


def clean_up_at(message: Message) -> float | None:
    """When content must next be deleted, or have its time to live corrected."""
    content = message.retention.content
    if message.retention.to_delete:
        return message.updated_at
    if content and is_only_for_sending(message) and message.state in ("unresolved", "accepted"):
        return message.request.expires_at
    if content is None or content.drop_at is None:
        return None
    if content.attachments:
        return content.drop_at
    return None if 0 <= content.lapses_at - content.drop_at <= CONTENT_SLACK else message.updated_at
