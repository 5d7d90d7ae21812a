"""The rules around one provider send call: taking the lease, and what each outcome does.

A function that returns None has nothing to change, so it is safe to apply again to a newer record.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sendledger.domain import doubt_schedule, leave_out
from sendledger.domain.failover import RECHECK, Offer, Wait, free_at
from sendledger.domain.message import Doubt, Lease, Message, Polling, Refusals, Send, Stop
from sendledger.domain.outcomes import SendResult
from sendledger.domain.reasons import Reason, ReasonCode
from sendledger.domain.recipients import left_out
from sendledger.domain.schedule import MAX_BACKOFF, Ladder, backoff, next_rung
from sendledger.domain.settings import Settings
from sendledger.domain.times import HOUR, after
from sendledger_contract.message_request import MAX_TTL_SECONDS
from sendledger_contract.states import State

MAX_KEY_AGE = 23 * HOUR
_KEY_RENEWED_AFTER = 12 * HOUR
_LONGEST_FAILURE_WAIT = 30
_MISSED_DOUBTS_KEPT = 3
_ONE_LEFT_OUT = Reason("send_unresolved", "A recipient has since been left out, so it cannot be replayed.")
# These forbid replays too. Any other refusal forbids only the kind of call that was refused.
_STOPS: dict[ReasonCode, Stop] = {
    "suppressed": "suppressed",
    "provider_suppressed": "suppressed",
    "recipient_not_allowed": "recipient_not_allowed",
    "send_unresolved": "expired",
}


# Before the call


def why_refused(message: Message, settings: Settings, now: float) -> Reason | None:
    """Why our own settings allow this message no send call."""
    if message.recipients:  # Each of these is checked along with the suppression list, and left out.
        if nobody := leave_out.why_no_to(message):
            return nobody
    elif not settings.allows(message.request.to or ""):
        return leave_out.NOT_ALLOWED
    if capped := _out_of_attempts(message, settings.max_attempts):
        return capped
    if message.sending.doubts and now >= message.request.expires_at:
        return Reason("send_unresolved", "It expired while in doubt.")
    return None


def _out_of_attempts(message: Message, max_attempts: int) -> Reason | None:
    if 0 < max_attempts <= message.sending.attempts:
        return Reason("max_attempts", f"SENDLEDGER_MAX_ATTEMPTS allows {max_attempts}.")
    return None


def wait(message: Message, reason: Reason, until: float, now: float, down: tuple[str, ...] = ()) -> Message:
    """Holds back a message that has no lease."""
    waiting = message.with_sending(wait_until=until, paused=reason.code == "paused", down=down)
    return replace(waiting, reason=reason, timeline=message.timeline.add_wait(message.state, reason, now))


def wait_for_provider(message: Message, choice: Wait, now: float) -> Message:
    if not choice.down:
        return message.with_sending(wait_until=choice.until, down=())
    reason = Reason("provider_down", f"Waiting for {' or '.join(choice.down)} to work again.")
    return wait(message, reason, choice.until, now, choice.down)


def pause_seconds(message: Message, now: float) -> float:
    """A paused message in doubt must be due before it expires, or a resume would not find it."""
    left = message.request.expires_at - now - 1
    return min(RECHECK, left) if message.sending.doubts and left >= 1 else RECHECK


def resume(message: Message, now: float) -> Message | None:
    """Ends a wait for a pause or a provider."""
    if not (message.sending.paused or message.sending.down):
        return None
    return message.with_sending(paused=False, wait_until=None)


def refuse(message: Message, reason: Reason, now: float) -> Message:
    """Refuses for good a message that has no lease."""
    if message.state == "queued":
        return message.moved(_refused_state(reason), now, reason)
    return replace(message.with_stop(_STOPS.get(reason.code, "refused")), reason=reason)


# The lease


def lease_send(message: Message, offer: Offer, token: str, until: float, now: float) -> Message:
    lease = Lease(token, until, _new_send(message, offer, token, now, message.sending.prepaid))
    doubts = message.sending.doubts
    dropped = [doubt for doubt in doubts if doubt.missed_at is not None][:-_MISSED_DOUBTS_KEPT]
    return _leased(message, lease, now).with_sending(
        prepaid=False,
        price=offer.price,
        doubts=tuple(doubt for doubt in doubts if doubt not in dropped),
        dropped_doubts=message.sending.dropped_doubts + len(dropped),
    )


def lease_replay(message: Message, doubt: Doubt, token: str, until: float, now: float) -> Message:
    return _leased(message, Lease(token, until, doubt.send), now)


def _leased(message: Message, lease: Lease, now: float) -> Message:
    provider = lease.send.provider
    return message.moved("sending", now, provider=provider, replay=lease.is_replay or None).with_sending(
        lease=lease,
        provider=provider,
        attempts=message.sending.attempts + 1,
        wait_until=None,
        paused=False,
        down=(),
    )


def _new_send(message: Message, offer: Offer, token: str, now: float, paid: bool) -> Send:
    doubts, refusals = message.sending.doubts, message.sending.refusals.get(offer.provider)
    # `resend` wants a new copy, so it needs a new key. `verify` keeps the key, as one more guard.
    suffix = f"-{message.sending.doubt_count}" if doubts and message.request.on_unknown == "resend" else ""
    suffix += leave_out.key_suffix(message)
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
        paid,
        offer.account,
        left_out(message),
    )


def holds(message: Message, lease: Lease) -> bool:
    return message.sending.lease is not None and message.sending.lease.token == lease.token


def mark_paid(message: Message, lease: Lease) -> Message | None:
    return message.with_sending(lease=lease) if holds(message, lease) else None


def switch_provider(message: Message, lease: Lease, offer: Offer, now: float) -> Message | None:
    """Before the call, points the lease at another provider."""
    if not holds(message, lease):
        return None
    send = _new_send(message, offer, lease.token, now, lease.send.paid)
    switched = replace(message, timeline=message.timeline.without_last("sending")).with_sending(
        lease=replace(lease, send=send), provider=offer.provider, price=offer.price
    )
    return switched.noted("sending", now, provider=offer.provider, passed_over=lease.send.provider)


def put_back(message: Message, lease: Lease, reason: Reason, seconds: float, now: float) -> Message | None:
    """Gives up the lease with no call made, so there is no doubt and no attempt."""
    if not holds(message, lease):
        return None
    back = _as_before_lease(message, lease, now)
    if lease.is_replay and reason.code != "paused" and (doubt := back.doubt_about(lease.send)):
        back = back.with_doubt(replace(doubt, due_at=after(now, seconds)))
    return wait(back, reason, after(now, seconds), now)


def put_back_for_provider(message: Message, lease: Lease, choice: Wait, now: float) -> Message | None:
    if not holds(message, lease):
        return None
    return wait_for_provider(_as_before_lease(message, lease, now), choice, now)


def refuse_leased(message: Message, lease: Lease, reason: Reason, now: float) -> Message | None:
    """Gives up the lease with no call made, and refuses the message for good."""
    if not holds(message, lease):
        return None
    return _refused_for_good(_without_attempt(_without_lease(message, lease)), lease, reason, now)


def leave_out_leased(
    message: Message, lease: Lease, reasons: Mapping[int, Reason], now: float
) -> Message | None:
    """Gives up the lease with no call made. The next send goes without these recipients."""
    if not holds(message, lease):
        return None
    fewer = leave_out.without(message, reasons)
    if reason := leave_out.why_no_to(fewer):
        return refuse_leased(fewer, lease, reason, now)
    return _without_replays(_as_before_lease(fewer, lease, now), lease)


def recover(message: Message, now: float) -> Message | None:
    """The worker died or stalled with the lease, so its call may or may not have been made."""
    lease = message.sending.lease
    if lease is None or lease.until > now:
        return None
    reason = Reason("lease_lapsed", "The worker did not report what came of its provider call.")
    return _doubted(message, lease, None, now).moved("unresolved", now, reason)


# After the call


def accept(message: Message, send: Send, ids: tuple[str, ...], ladder: Ladder, now: float) -> Message | None:
    """Takes the provider's id even if this worker's lease has lapsed: it proves that the message went out."""
    message = _tried(message, send)
    if polling := message.polling:
        if set(ids) & {*polling.ids, *polling.extra_ids}:
            return None
        extra = message.with_polling(extra_ids=(*polling.extra_ids, ids[0]))
        return extra.noted("extra_copy", now, provider=send.provider, id=ids[0])
    if lease := message.sending.lease:
        # Another send in flight may yet make a copy, which no other message must take for its own.
        message = _doubted(message, lease, None, now)
    accepted = message.moved("accepted", now, provider=send.provider).with_sending(
        provider=send.provider,
        doubts=tuple(replace(d, due_at=None) for d in message.sending.doubts if d.send.id != send.id),
        refusals={},
        wait_until=None,
        paused=False,
        down=(),
    )
    accepted, first_poll = leave_out.accepted(accepted, send), after(now, next_rung(ladder, 0))
    return replace(accepted, polling=Polling(ids, now, send.at, send.sender, send.account, due_at=first_poll))


def not_accepted(
    message: Message, lease: Lease, result: SendResult, offers: Sequence[Offer], max_attempts: int, now: float
) -> Message | None:
    if not holds(message, lease):
        return None  # The lease lapsed, so the send is already in doubt, and a search will settle it.
    if result.outcome == "unknown":
        reason = Reason("send_unresolved", result.detail)
        return _doubted(message, lease, result, now).moved("unresolved", now, reason)
    message = _without_lease(_tried(message, lease.send), lease)
    if result.outcome == "suppressed":
        return _refused_for_good(message, lease, Reason("provider_suppressed", result.detail), now)
    if result.outcome == "declined":
        message = message.with_sending(declined=(*message.sending.declined, lease.send.provider))
        if not lease.is_replay and any(offer.provider not in message.sending.declined for offer in offers):
            return _to_waiting_state(message, now, Reason("provider_retry", result.detail))
    if result.outcome in ("permanent", "declined"):
        return _refused_for_good(message, lease, Reason("provider_refused", result.detail), now)
    if not message.sending.doubts and (capped := _out_of_attempts(message, max_attempts)):
        return message.moved("rejected", now, Reason(capped.code, f"{capped.detail} {result.detail}"))
    return _refused_for_now(message, lease, result, offers, now)


def partly_refused(
    message: Message, lease: Lease, reasons: Mapping[int, Reason], now: float
) -> Message | None:
    """The provider sent nothing because it blocks these recipients. The others are tried again."""
    if not holds(message, lease):
        return None
    fewer = _without_lease(_tried(leave_out.without(message, reasons), lease.send), lease)
    if reason := leave_out.why_no_to(fewer):
        return _refused_for_good(fewer, lease, reason, now)
    return _without_replays(_to_waiting_state(fewer, now, None), lease)


def _without_replays(message: Message, lease: Lease) -> Message:
    """A replay must be the same bytes, so it cannot leave anybody out."""
    doubt = message.doubt_about(lease.send)
    message = message.with_doubt(doubt_schedule.without_key(doubt)) if doubt else message
    return replace(message, reason=_ONE_LEFT_OUT) if message.sending.doubts else message


def _doubted(message: Message, lease: Lease, result: SendResult | None, now: float) -> Message:
    """With no result, the call is taken to have lasted as long as its lease."""
    at, retry_after = (now, result.retry_after) if result else (lease.until, None)
    doubt = doubt_schedule.new_doubt(lease.send, at, retry_after)
    if lease.is_replay and (known := message.doubt_about(lease.send)):
        doubt = doubt_schedule.after_replay(replace(doubt, since=known.since), at, retry_after)
    doubt = replace(doubt, lease_lapsed=result is None)
    return _tried(message, lease.send).with_sending(lease=None).with_doubt(doubt)


def _refused_state(reason: Reason) -> State:
    return "suppressed" if _STOPS.get(reason.code) == "suppressed" else "rejected"


def _refused_for_good(message: Message, lease: Lease, reason: Reason, now: float) -> Message:
    stop = _STOPS.get(reason.code)
    if not message.sending.doubts:
        return message.moved(_refused_state(reason), now, reason)
    if stop:
        message = message.with_stop(stop)
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        message = message.with_doubt(doubt_schedule.without_key(doubt))
    else:
        message = message.with_stop("refused")
    return message.moved("unresolved", now, reason)


def _refused_for_now(
    message: Message, lease: Lease, result: SendResult, offers: Sequence[Offer], now: float
) -> Message:
    account = result.outcome == "account"
    provider = lease.send.provider
    before = message.sending.refusals.get(provider) or Refusals(0, lease.send.at, 0)
    # An account takes a person to mend, so its waits start at half a minute.
    seconds = backoff(before.count + (5 if account else 1), message.token)
    if result.outcome != "throttled":  # If it keeps failing it is down, and its trials set the pace.
        seconds = min(seconds, _LONGEST_FAILURE_WAIT)
    if result.retry_after is not None:
        seconds = max(
            1, min(result.retry_after, MAX_TTL_SECONDS if result.outcome == "throttled" else MAX_BACKOFF)
        )
    refusals = Refusals(before.count + 1, before.first_at, after(now, seconds))
    message = message.with_sending(refusals=message.sending.refusals | {provider: refusals})
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        message = message.with_doubt(doubt_schedule.after_replay(doubt, now, result.retry_after))
    else:
        free = min((free_at(message, offer.provider) for offer in offers), default=refusals.until)
        message = message.with_sending(wait_until=max(free, now))
    return _to_waiting_state(
        message, now, Reason("provider_account" if account else "provider_retry", result.detail)
    )


def _tried(message: Message, send: Send) -> Message:
    return message.with_sending(tried=tuple(dict.fromkeys((*message.sending.tried, send.provider))))


def _without_lease(message: Message, lease: Lease) -> Message:
    """Drops a lease whose call certainly sent nothing, keeping what was paid for it."""
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        return message.with_sending(lease=None).with_doubt(replace(doubt, send=lease.send))
    return message.with_sending(lease=None, prepaid=lease.send.paid)


def _without_attempt(message: Message) -> Message:
    """Takes back an attempt that made no call."""
    attempts = message.sending.attempts - 1
    return replace(message, timeline=message.timeline.without_last("sending")).with_sending(
        attempts=attempts, provider=message.sending.provider if attempts else None
    )


def _as_before_lease(message: Message, lease: Lease, now: float) -> Message:
    """As it was before a lease that made no call."""
    released = _without_attempt(_without_lease(message, lease))
    return replace(_to_waiting_state(released, now, None), timeline=released.timeline)


def _to_waiting_state(message: Message, now: float, reason: Reason | None) -> Message:
    """A message with any send in doubt goes back to `unresolved`, since `queued` means certainly not sent."""
    return message.moved("unresolved" if message.sending.doubts else "queued", now, reason)
