"""Taking the lease for one provider send call, and the ways in which it ends.

A function that returns None has nothing to change, so it is safe to apply again to a newer record.
"""

from dataclasses import replace

from sendledger.message import doubt_schedule
from sendledger.message.doubt_schedule import doubted, provider_is_back, to_waiting_state
from sendledger.message.reasons import Reason, ReasonCode
from sendledger.message.recipients import (
    ERASED,
    NOT_ALLOWED,
    key_suffix,
    leaving_out,
    left_out,
    why_nobody_is_left,
)
from sendledger.message.record import Doubt, Lease, Message, Send, Stop
from sendledger.message.settings import Settings
from sendledger.message.times import HOUR, after
from sendledger.message.verdicts import unsent_state
from sendledger.send.failover import Go, Offer, Wait

MAX_KEY_AGE = 23 * HOUR
_KEY_RENEWED_AFTER = 12 * HOUR
_MISSED_DOUBTS_KEPT = 3
_ONE_LEFT_OUT = Reason("send_unresolved", "A recipient has since been left out, so it cannot be replayed.")
# These forbid replays too. Any other refusal forbids only the kind of call that was refused.
_STOPS: dict[ReasonCode, Stop] = {
    "suppressed": "suppressed",
    "provider_suppressed": "suppressed",
    "recipient_not_allowed": "recipient_not_allowed",
    "send_unresolved": "expired",
}


# With no lease


def why_refused(message: Message, settings: Settings, now: float) -> Reason | None:
    """Why our own settings allow this message no send call."""
    if message.request.refusal:
        return message.request.refusal
    if message.recipients:  # Each of these is checked along with the suppression list, and left out.
        if nobody := why_nobody_is_left(message):
            return nobody
    elif not settings.allows(message.request.to or ""):
        return NOT_ALLOWED
    if capped := out_of_attempts(message, settings.max_attempts):
        return capped
    if message.sending.doubts and now >= message.request.expires_at:
        return Reason("send_unresolved", "It expired while in doubt.")
    return None


def out_of_attempts(message: Message, max_attempts: int) -> Reason | None:
    if 0 < max_attempts <= message.sending.attempts:
        return Reason("max_attempts", f"SENDLEDGER_MAX_ATTEMPTS allows {max_attempts}.")
    return None


def wait(message: Message, why: Wait, now: float, replay: Doubt | None = None) -> Message:
    """Holds back its next new send or, with `replay`, that one."""
    paused = why.reason is not None and why.reason.code == "paused" and not why.down
    # Its other sends in doubt may be waiting for other providers.
    down = tuple(dict.fromkeys((*(message.sending.down if message.sending.doubts else ()), *why.down)))
    message = message.with_sending(paused=paused, down=down)
    if replay and not paused:  # A pause ends with a resume, which must find the replay still due.
        message = message.with_doubt(replace(replay, due_at=why.until))
    else:
        message = message.with_sending(wait_until=why.until)
    if why.reason is None:
        return message
    return replace(
        message, reason=why.reason, timeline=message.timeline.add_wait(message.state, why.reason, now)
    )


def resume(message: Message, now: float) -> Message | None:
    """Ends a wait for a pause or a provider."""
    sending = message.sending
    if not (sending.paused or sending.down):
        return None
    doubts = (
        provider_is_back(one, now) if one.send.provider in sending.down else one for one in sending.doubts
    )
    return message.with_sending(paused=False, down=(), wait_until=None, resumed_at=now, doubts=tuple(doubts))


def refuse(message: Message, reason: Reason, now: float) -> Message:
    """For good. The reason may be one recipient's, so any who were erased meanwhile get their own."""
    erased = (place for place, one in enumerate(message.recipients) if not (one.address or one.left_out))
    message = leaving_out(message, dict.fromkeys(erased, ERASED))
    if message.state == "queued":
        return message.moved(unsent_state(reason), now, reason)
    return replace(message.with_stop(_STOPS.get(reason.code, "refused")), reason=reason)


# Taking it


def lease_send(message: Message, choice: Go, token: str, until: float, now: float) -> Message:
    lease = Lease(
        token,
        until,
        replace(_new_send(message, choice.offer, token, now), may_come_back=choice.may_come_back),
    )
    doubts = message.sending.doubts
    dropped = [doubt for doubt in doubts if doubt.missed_at is not None][:-_MISSED_DOUBTS_KEPT]
    return _leased(
        message, lease, now, passed_over=choice.passed_over, adjusted=choice.offer.adjusted
    ).with_sending(
        prepaid=False,
        price=choice.offer.price,
        doubts=tuple(doubt for doubt in doubts if doubt not in dropped),
        dropped_doubts=message.sending.dropped_doubts + len(dropped),
    )


def lease_replay(
    message: Message, doubt: Doubt, offer: Offer, token: str, until: float, now: float
) -> Message:
    """The offer's credentials are the same account's, so the key is live under them too.

    A format 1 send names no account, so it is taken to be this one's.
    """
    send = replace(doubt.send, account=doubt.send.account or offer.account)
    if offer.account and not send.is_of(offer.account):
        send = replace(send, later_accounts=(*send.later_accounts, offer.account))
    return _leased(message, Lease(token, until, send), now)


def _leased(message: Message, lease: Lease, now: float, **notes: str | None) -> Message:
    provider = lease.send.provider
    in_doubt_at = {doubt.send.provider for doubt in message.sending.doubts if doubt.due_at is not None}
    detail = {"provider": provider, "replay": lease.is_replay or None, **notes}
    return message.moved("sending", now, None, **detail).with_sending(
        lease=lease,
        provider=provider,
        attempts=message.sending.attempts + 1,
        wait_until=None,
        paused=False,
        down=tuple(name for name in message.sending.down if name != provider and name in in_doubt_at),
    )


def _new_send(message: Message, offer: Offer, token: str, now: float) -> Send:
    doubts, refusals = message.sending.doubts, message.sending.refusals.get(offer.provider)
    # A repeat that waits for no miss wants a new copy, so it needs a new key. Any other keeps the key, as
    # one more guard.
    wants_copy = message.request.on_unknown == "resend" or any(doubt.missed_at is None for doubt in doubts)
    suffix = f"-{message.sending.doubt_count}" if doubts and wants_copy else ""
    suffix += key_suffix(message)
    suffix += f"-c{count}" if (count := len(message.sending.failed_copies)) else ""
    # A key ages from its first use, even a refused one. After 12 h a new one leaves time for replays.
    renewals = int((now - refusals.first_at) // _KEY_RENEWED_AFTER) if refusals else 0
    suffix += f"-r{renewals}" if renewals else ""
    uses = [d.send.at for d in doubts if (d.send.provider, d.send.key_suffix) == (offer.provider, suffix)]
    if refusals:
        uses.append(refusals.first_at + renewals * _KEY_RENEWED_AFTER)
    key_life = min(MAX_KEY_AGE, offer.idempotency_window - HOUR)
    replay_until = after(min(uses, default=now), key_life) if key_life > 0 else None
    return Send(
        token,
        offer.provider,
        now,
        offer.sender,
        offer.options,
        suffix,
        replay_until,
        message.sending.prepaid,
        offer.account,
        left_out(message),
    )


def holds(message: Message, lease: Lease) -> bool:
    return message.sending.lease is not None and message.sending.lease.token == lease.token


# Ending it


def recover(message: Message, now: float) -> Message | None:
    """The worker died or stalled with the lease, so its call may or may not have been made."""
    lease = message.sending.lease
    if lease is None or lease.until > now:
        return None
    reason = Reason("lease_lapsed", "The worker did not report what came of its provider call.")
    return doubted(message, lease).moved("unresolved", now, reason)


def refused_for_good(message: Message, lease: Lease, reason: Reason, now: float) -> Message:
    stop = _STOPS.get(reason.code)
    if not message.sending.doubts:
        return message.moved(unsent_state(reason), now, reason)
    if stop:
        message = message.with_stop(stop)
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        message = message.with_doubt(doubt_schedule.without_key(doubt))
    else:
        message = message.with_stop("refused")
    return message.moved("unresolved", now, reason)


def with_fewer_recipients(message: Message, lease: Lease, now: float) -> Message:
    """For one that waits again. A replay must be the same bytes, so it cannot leave anybody out."""
    doubt = message.doubt_about(lease.send)
    message = message.with_doubt(doubt_schedule.without_key(doubt)) if doubt else message
    message = message.with_sending(wait_until=None)
    if not message.sending.doubts:  # If nobody is left, its next action ends it.
        return message
    nobody = why_nobody_is_left(message)
    return refuse(message, nobody, now) if nobody else replace(message, reason=_ONE_LEFT_OUT)


def without_lease(message: Message, lease: Lease) -> Message:
    """Drops a lease whose call certainly sent nothing, keeping what was paid for it."""
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        # A format 1 send takes no account from such a call: the credentials may have been mistyped.
        send = lease.send if doubt.send.account else doubt.send
        return message.with_sending(lease=None).with_doubt(replace(doubt, send=send))
    return message.with_sending(lease=None, prepaid=lease.send.paid)


def without_attempt(message: Message) -> Message:
    """Takes back an attempt that made no call."""
    attempts = message.sending.attempts - 1
    return replace(message, timeline=message.timeline.without_last("sending")).with_sending(
        attempts=attempts, provider=message.sending.provider if attempts else None
    )


def as_before_lease(message: Message, lease: Lease, now: float) -> Message:
    """As it was before a lease that made no call."""
    released = without_attempt(without_lease(message, lease))
    return replace(to_waiting_state(released, now, None), timeline=released.timeline)
