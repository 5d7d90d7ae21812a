"""Deciding on a send or a replay that is due, and claiming the record for it."""

from dataclasses import replace

from sendledger.delivery.attempt import Attempt, abandon
from sendledger.delivery.routing import offers_for, why_no_offer
from sendledger.delivery.work import Work
from sendledger.domain import send_rules
from sendledger.domain.content import Content
from sendledger.domain.hashing import new_token
from sendledger.domain.message import Doubt, Halt, Message, Reason
from sendledger.domain.times import MINUTE, after
from sendledger.providers.document import Providers
from sendledger.store.records import Stored

_UNCONFIGURED_PACE = (MINUTE, 15 * MINUTE)  # At first, and at most.
_NOT_ALLOWED = Reason("recipient_not_allowed", "The recipient is not in SENDLEDGER_ALLOWED_RECIPIENTS.")
_CONTENT_GONE = Reason("content_gone", "Its content is no longer stored.")


def barred(work: Work, message: Message) -> tuple[Reason, Halt | None] | None:
    """Why policy allows this message no send call at all."""
    if not work.settings.allows(message.to or ""):
        return _NOT_ALLOWED, "not_allowed"
    if capped := send_rules.out_of_attempts(message, work.settings.max_attempts):
        return capped, None
    if message.doubts and work.now() >= message.expires_at:
        return Reason("send_unresolved", "It expired while in doubt."), "expired"
    return None


def load_content(work: Work, message: Message) -> Content | None:
    return work.store.contents.get(message.content, with_files=True) if message.content else None


def send(work: Work, stored: Stored, content: Content | None = None) -> Stored:
    """A first send, a retry, or a repeat that `on_unknown` allows."""
    message, providers, now = stored.message, work.runtime.providers(), work.now()
    if message.state == "queued" and not (message.reason and message.reason.code == "paused"):
        work.telemetry.peak("QueueAge", int(now - message.first_due_at))
    bar = barred(work, message)
    content = None if bar else content or load_content(work, message)
    if content is None:
        reason, halt = bar or (_CONTENT_GONE, None)
        return work.decide(stored, lambda m, now: send_rules.bar(m, reason, now, halt))

    offers = offers_for(providers, message, content)
    if not offers:
        work.telemetry.count("ProviderAccount")
        soonest, latest = _UNCONFIGURED_PACE
        until = after(now, min(max(soonest, (now - message.first_due_at) / 10), latest))
        return work.decide(stored, lambda m, now: send_rules.wait(m, why_no_offer(providers, m), until, now))
    free = send_rules.open_offers(message, offers, now)
    if not free:
        until = min(send_rules.free_at(message, offer.provider) for offer in offers)
        return work.decide(stored, lambda m, _: replace(m, wait_until=until))

    work.take_turn(providers.by_name[free[0].provider], "send", work.settings.send_timeout_seconds)
    claim = send_rules.lease_send(message, free[0], new_token(), work.lease_until, work.now())
    return _attempt(work, providers, offers, stored, claim, content)


def replay(work: Work, stored: Stored, doubt: Doubt, content: Content) -> Stored:
    providers = work.runtime.providers()
    work.take_turn(providers.by_name[doubt.send.provider], "send", work.settings.send_timeout_seconds)
    claim = send_rules.lease_replay(stored.message, doubt, new_token(), work.lease_until, work.now())
    return _attempt(work, providers, offers_for(providers, claim, content), stored, claim, content)


def _attempt(
    work: Work,
    providers: Providers,
    offers: list[send_rules.Offer],
    stored: Stored,
    claim: Message,
    content: Content,
) -> Stored:
    lease = claim.lease
    assert lease is not None
    try:
        stored = work.decide(stored, lambda _, __: claim)
    except Exception:
        abandon(work, claim.id, lease)  # The write may have landed all the same.
        raise
    if not send_rules.holds(stored.message, lease):
        return stored
    return Attempt(work, providers, offers, content, stored, lease).run()
