"""Taking a message in: record it once, then make the first attempt or hand it to the queue."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from sendledger.admin.queries import content_of, find_message
from sendledger.delivery.attempt import Attempt, abandon
from sendledger.delivery.prepare import Draft, checked, draft_request, new_message
from sendledger.delivery.process import advance
from sendledger.delivery.routing import offers_for
from sendledger.delivery.send import barred
from sendledger.delivery.work import OutOfTime, Work
from sendledger.domain.addresses import parse_address
from sendledger.domain.errors import Conflict, Problem
from sendledger.domain.hashing import new_token
from sendledger.domain.message import Message
from sendledger.domain.next_action import CONTENT_SLACK
from sendledger.domain.request import MessageRequest
from sendledger.domain.schedule import LAST_TRY
from sendledger.domain.send_rules import lease_send
from sendledger.domain.times import DAY, after, elapsed
from sendledger.store.records import Stored


@dataclass(frozen=True)
class Submitted:
    message: Message
    replayed: bool = False


def submit(work: Work, request: MessageRequest, key: str | None, *, send_now: bool) -> Submitted:
    """Without `send_now`, the caller asks for the wake-up, so that a batch shares them."""
    return _record(
        work, key, request.canonical(), lambda id, mark: draft_request(work, request, id, mark), send_now
    )


def resend(work: Work, original_id: str, key: str | None, *, send_now: bool) -> Submitted:
    def draft(id: str, fingerprint: str) -> Draft:
        original = find_message(work, original_id).message
        if not original.ended:
            raise Conflict(
                "not_ended", f"It is {original.state}. Only a message that has ended can be resent."
            )
        if original.sensitive:
            raise Conflict("content_sensitive", "Sensitive content is never resent.")
        content = content_of(work, original, with_files=True)
        to, now = parse_address(original.to or "", "to", original.channel), work.now()
        message = replace(
            new_message(work, id, fingerprint, to, now),
            resend_of=original.id,
            template=original.template,
            tags=original.tags,
            metadata=original.metadata,
            on_unknown=original.on_unknown,
            pinned=original.pinned,
            budget=original.budget,
            retain_days=original.retain_days,
        )
        if original.fallback_of is None:  # A fallback's time to live is only what the first left over.
            message = replace(
                message, expires_at=after(now, elapsed(original.first_due_at, original.expires_at))
            )
        return checked(work, message, to, content)

    return _record(work, key, f"resend {original_id}", draft, send_now)


def _record(
    work: Work, key: str | None, canonical: str, make: Callable[[str, str], Draft], send_now: bool
) -> Submitted:
    hasher = work.runtime.hasher
    id, fingerprint = hasher.message_id(key), hasher.request(canonical)
    try:
        draft = make(id, fingerprint)
    except Problem:
        # A known key wins over checks whose answer may have changed since the first request.
        if key is not None and (known := work.store.messages.get(id, work.now())):
            return _replayed(known, fingerprint)
        raise

    staged = _stage(work, draft)
    message = staged[0].noted("queued", draft.message.created_at)
    if message.fallback:
        message = replace(message, fallback=replace(message.fallback, draft=staged[1]))
    providers = work.runtime.providers()
    offers = offers_for(providers, message, draft.content)
    send_now = send_now and message.first_due_at <= work.now()
    if send_now and offers and not barred(work, message) and work.fits(work.settings.send_timeout_seconds):
        # One write is the intent, the idempotency check and the first lease.
        message = lease_send(message, offers[0], new_token(), work.lease_until, work.now())
    try:
        stored = work.store.messages.create(replace(message, version=1), work.now())
    except Exception:
        if message.lease:
            abandon(work, id, message.lease)
        raise
    if stored.message.token != message.token:
        with work.best_effort("removing a repeated request's content", message_id=id):
            work.store.unstage(staged)
        return _replayed(stored, fingerprint)
    if not send_now:
        return Submitted(stored.message)

    with work.best_effort("first attempt", message_id=id), suppress(OutOfTime):
        if message.lease:
            stored = Attempt(work, providers, offers, draft.content, stored, message.lease).run()
        return Submitted(advance(work, stored, draft.content, changed=True).message)
    # It is recorded, so the answer is 202 whatever went wrong since. The drain takes it from here.
    with work.best_effort("reading a message back", message_id=id):
        stored = work.store.messages.get(id, work.now()) or stored
    return Submitted(stored.message)


def _stage(work: Work, draft: Draft) -> list[Message]:
    drafts = [draft, draft.fallback] if draft.fallback else [draft]
    return work.store.stage([(one.message, one.content, _content_lapse(work, one)) for one in drafts])


def _content_lapse(work: Work, draft: Draft) -> float:
    """Past any work that could be pending, and already right for a message that ends in the usual time."""
    message = draft.message
    kept = min(work.settings.content_retention_days, message.retain_days) * DAY
    if draft.content.attachments:  # The drain deletes these, files and all.
        return message.expires_at + kept + 30 * DAY
    return int(max(message.first_due_at + kept + CONTENT_SLACK, message.expires_at + LAST_TRY + DAY))


def _replayed(known: Stored, fingerprint: str) -> Submitted:
    if known.message.fingerprint != fingerprint:
        raise Conflict(
            "idempotency_conflict", "This key was used for a different request.", "Idempotency-Key"
        )
    return Submitted(known.message, replayed=True)
