"""What follows from any change to a record: its fallback, its retention and its erasure."""

from dataclasses import replace

from sendledger.domain.message import Fallback, Message, Reason
from sendledger.domain.next_action import may_need_content
from sendledger.domain.send_rules import withdraw
from sendledger.domain.settings import Settings
from sendledger.domain.times import DAY

_NEEDS_NO_FALLBACK = frozenset({"delivered", "complained", "cancelled", "expired"})
_IMPERSONAL_DETAILS = frozenset({"provider", "code", "event", "result", "replay", "passed_over", "id"})


def settle(message: Message, settings: Settings, now: float) -> tuple[Message, Message | None]:
    """The record to store, and the fallback to store in the same transaction if it starts now."""
    if message.erased:
        message = _without_personal_data(message)
    message, started = _with_fallback_decided(message, now)
    message = _with_retention(message, settings, now)
    return replace(message, updated_at=now, version=message.version + 1), started


def start_fallback(message: Message, now: float) -> Message | None:
    """No receipt came in time. The first message gets no new attempts; `settle` does the rest."""
    fallback = message.fallback
    if not fallback or not fallback.draft or fallback.start_at is None or fallback.start_at > now:
        return None
    halted = replace(
        message, halt=message.halt or "fallback_started", fallback=replace(fallback, started=True)
    )
    return withdraw(halted, now) or halted


def erase(message: Message, now: float) -> Message | None:
    if message.erased:
        return None
    erased = replace(message, halt="erased").noted("erased", now)
    return withdraw(erased, now) or erased


def _with_fallback_decided(message: Message, now: float) -> tuple[Message, Message | None]:
    fallback = message.fallback
    if fallback is None or fallback.draft is None:
        return message, None
    draft = fallback.draft
    if message.erased or (message.state in _NEEDS_NO_FALLBACK and not fallback.started):
        litter = (*message.litter, draft.content) if draft.content else message.litter
        return replace(message, fallback=None, litter=litter), None
    if draft.content and now >= draft.expires_at:  # It can now only expire, and no send will need this.
        litter = (*message.litter, draft.content)
        draft = replace(draft, content=None)
        message = replace(message, fallback=replace(fallback, draft=draft), litter=litter)
    if not (message.ended or fallback.started):
        return message, None
    message = replace(message, fallback=Fallback(fallback.id, started=True)).noted("fallback_started", now)
    return message, replace(draft, send_at=now, updated_at=now, version=1).noted("queued", now)


def _with_retention(message: Message, settings: Settings, now: float) -> Message:
    ended_at = (message.ended_at or now) if message.ended else None
    content, litter = message.content, message.litter
    if content:
        days = min(settings.content_retention_days, message.retain_days)
        content = replace(content, drop_at=ended_at and (content.drop_at or ended_at + days * DAY))
        needed = may_need_content(message) and (message.state != "unresolved" or now < message.expires_at)
        overdue = content.attachments and content.drop_at is not None and content.drop_at <= now
        if message.erased or overdue or (message.sensitive and not needed):
            litter = (*litter, content)
            content = None
    return replace(message, ended_at=ended_at, content=content, litter=litter)


def _without_personal_data(message: Message) -> Message:
    """Applied at every write, so that nothing a later read brings is stored."""
    timeline = tuple(
        replace(
            entry, detail={key: value for key, value in entry.detail.items() if key in _IMPERSONAL_DETAILS}
        )
        for entry in message.timeline
    )
    lease = message.lease and replace(message.lease, send=replace(message.lease.send, sender=None))
    return replace(
        message,
        to=None,
        tags={},
        metadata="{}",
        reason=message.reason and Reason(message.reason.code),
        timeline=timeline,
        lease=lease,
        acceptance=message.acceptance and replace(message.acceptance, sender=None),
        doubts=tuple(replace(doubt, send=replace(doubt.send, sender=None)) for doubt in message.doubts),
    )
