"""The moves around one provider send call: taking the lease, and what each outcome does.

Each function returns None where it has nothing to change, so it is safe to apply again to a newer record.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sendledger.domain.message import Acceptance, Doubt, Halt, Lease, Message, Reason, Refusals, Send
from sendledger.domain.outcomes import SendResult
from sendledger.domain.request import MAX_TTL_SECONDS
from sendledger.domain.schedule import MAX_BACKOFF, RESOLVE_STEPS, Ladder, backoff, next_rung, next_step
from sendledger.domain.states import State
from sendledger.domain.times import DAY, HOUR, after

MAX_KEY_AGE = 23 * HOUR
PARK_SECONDS = MAX_BACKOFF


@dataclass(frozen=True)
class Offer:
    """A provider that could take a message, and on what terms."""

    provider: str
    sender: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    idempotency_window: int = 0
    price: int = 0


def free_at(message: Message, provider: str) -> float:
    refusals = message.refusals.get(provider)
    return refusals.until if refusals else 0


def open_offers(message: Message, offers: Sequence[Offer], now: float) -> list[Offer]:
    """The offers that may be tried now, best first."""
    names = [offer.provider for offer in offers]
    if message.doubts and message.on_unknown == "resend" and message.doubts[-1].send.provider in names:
        turn = names.index(message.doubts[-1].send.provider) + 1
        offers = [*offers[turn:], *offers[:turn]]
    return [offer for offer in offers if free_at(message, offer.provider) <= now]


def _new_send(message: Message, offer: Offer, token: str, now: float, paid: bool) -> Send:
    # `resend` asks for a new copy, which the old key would prevent. `verify` would rather have none.
    suffix = f"-{len(message.doubts)}" if message.doubts and message.on_unknown == "resend" else ""
    uses = [
        d.send.at for d in message.doubts if (d.send.provider, d.send.key_suffix) == (offer.provider, suffix)
    ]
    if offer.provider in message.refusals:
        uses.append(message.refusals[offer.provider].first_at)
    key_life = min(MAX_KEY_AGE, offer.idempotency_window - HOUR)
    replay_until = after(min(uses, default=now), key_life) if key_life > 0 else None
    return Send(token, offer.provider, now, offer.sender, offer.options, suffix, replay_until, paid)


def _leased(message: Message, lease: Lease, now: float) -> Message:
    attempt = message.attempts + 1
    moved = message.moved("sending", now, provider=lease.send.provider, replay=lease.is_replay or None)
    return replace(
        moved, lease=lease, provider=lease.send.provider, attempts=attempt, wait_until=None, parked=False
    )


def lease_send(message: Message, offer: Offer, token: str, until: float, now: float) -> Message:
    lease = Lease(token, until, _new_send(message, offer, token, now, message.prepaid))
    return replace(_leased(message, lease, now), prepaid=False, price=offer.price)


def lease_replay(message: Message, doubt: Doubt, token: str, until: float, now: float) -> Message:
    return _leased(message, Lease(token, until, doubt.send), now)


def holds(message: Message, lease: Lease) -> bool:
    return message.lease is not None and message.lease.token == lease.token


def mark_paid(message: Message, lease: Lease) -> Message | None:
    return replace(message, lease=lease) if holds(message, lease) else None


def switch_provider(message: Message, lease: Lease, offer: Offer, now: float) -> Message | None:
    """Before the call, points the lease at another provider."""
    if not holds(message, lease):
        return None
    send = _new_send(message, offer, lease.token, now, lease.send.paid)
    switched = replace(_uncounted(message), lease=replace(lease, send=send), attempts=message.attempts)
    passed = lease.send.provider
    return replace(switched, provider=offer.provider, price=offer.price).noted(
        "sending", now, provider=offer.provider, passed_over=passed
    )


def _uncounted(message: Message) -> Message:
    """Takes back an attempt that made no call."""
    last = max((i for i, entry in enumerate(message.timeline) if entry.type == "sending"), default=None)
    timeline = tuple(entry for index, entry in enumerate(message.timeline) if index != last)
    attempts = message.attempts - 1
    return replace(
        message, timeline=timeline, attempts=attempts, provider=message.provider if attempts else None
    )


def _released(message: Message, lease: Lease) -> Message:
    """Drops a lease whose call certainly sent nothing, keeping what was paid for it."""
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        return replace(message, lease=None).with_doubt(replace(doubt, send=lease.send))
    return replace(message, lease=None, prepaid=lease.send.paid)


def _back(message: Message, now: float, reason: Reason) -> Message:
    """Once one attempt is in doubt the message stays in doubt."""
    return message.moved("unresolved" if message.doubts else "queued", now, reason)


def wait(message: Message, reason: Reason, until: float, now: float) -> Message:
    """Holds back a message that has no lease. A reason that repeats adds nothing to the timeline."""
    waiting = replace(message, reason=reason, wait_until=until, parked=reason.code == "paused")
    said = next(
        (entry.detail.get("code") for entry in reversed(message.timeline) if entry.type == message.state),
        None,
    )
    return (
        waiting
        if said == reason.code
        else waiting.noted(message.state, now, code=reason.code, detail=reason.detail)
    )


def put_back(message: Message, lease: Lease, reason: Reason, seconds: float, now: float) -> Message | None:
    """No call was made, so there is no doubt and no attempt."""
    if not holds(message, lease):
        return None
    released = _uncounted(_released(message, lease))
    back = replace(_back(released, now, reason), timeline=released.timeline)
    if lease.is_replay and reason.code != "paused" and (doubt := back.doubt_about(lease.send)):
        back = back.with_doubt(replace(doubt, due_at=after(now, seconds)))
    return wait(back, reason, after(now, seconds), now)


def _bar_repeats(message: Message, lease: Lease) -> Message:
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        return message.with_doubt(replace(doubt, send=replace(doubt.send, replay_until=None)))
    return replace(message, repeats_barred=True)


def _refused_for_good(
    message: Message, lease: Lease, state: State, reason: Reason, now: float, halt: Halt | None
) -> Message:
    if not message.doubts:
        return message.moved(state, now, reason)
    halted = replace(message, halt=message.halt or halt)
    return _bar_repeats(halted, lease).moved("unresolved", now, reason)


def block(
    message: Message, lease: Lease, state: State, reason: Reason, now: float, halt: Halt | None = None
) -> Message | None:
    """Our own policy refused the call."""
    if not holds(message, lease):
        return None
    return _refused_for_good(_uncounted(_released(message, lease)), lease, state, reason, now, halt)


def bar(message: Message, reason: Reason, now: float, halt: Halt | None = None) -> Message:
    """Our own policy refused a message that has no lease."""
    if message.state == "queued":
        return message.moved("rejected", now, reason)
    return replace(message, repeats_barred=True, halt=message.halt or halt, reason=reason)


def _replayed(doubt: Doubt, now: float, retry_after: float | None) -> Doubt:
    step = next_step(RESOLVE_STEPS, doubt.since, now)
    if step is not None:
        step = max(step, after(now, retry_after or 0))
    if step is not None and step <= (doubt.send.replay_until or 0):
        return replace(doubt, due_at=step)
    # No replay is left, so the searches begin, on the same schedule.
    send = replace(doubt.send, replay_until=None)
    return replace(doubt, send=send, steps_from=doubt.last_at, due_at=after(now, RESOLVE_STEPS[0]))


def _doubted(message: Message, lease: Lease, over_at: float, retry_after: float | None = None) -> Message:
    message = replace(message, lease=None)
    if lease.is_replay and (known := message.doubt_about(lease.send)):
        return message.with_doubt(
            _replayed(replace(known, send=lease.send, last_at=over_at), over_at, retry_after)
        )
    due_at = after(over_at, max(RESOLVE_STEPS[0], min(retry_after or 0, DAY)))
    return message.with_doubt(Doubt(lease.send, over_at, over_at, over_at, due_at))


def recover(message: Message, now: float) -> Message | None:
    """A worker died or stalled with the lease. Nobody knows how far it got."""
    if message.lease is None or message.lease.until > now:
        return None
    reason = Reason("lease_lapsed", "The worker did not report what came of its provider call.")
    lease, again = message.lease, after(now, HOUR)
    message = _doubted(message, lease, lease.until)
    doubt = message.doubt_about(lease.send)
    if doubt and doubt.send.replay_until is None and again <= (lease.send.replay_until or 0):
        # That was the last replay, and it may never have been made.
        message = message.with_doubt(replace(doubt, send=lease.send, due_at=again))
    return message.moved("unresolved", now, reason)


def accept(message: Message, send: Send, ids: tuple[str, ...], ladder: Ladder, now: float) -> Message | None:
    """An id is news whoever brings it, even a worker whose lease has lapsed."""
    if message.acceptance:
        if set(ids) & set(message.acceptance.ids) or any(
            e.detail.get("id") == ids[0] for e in message.timeline
        ):
            return None
        return message.noted("extra_copy", now, provider=send.provider, id=ids[0])
    if message.lease:
        # Another send in flight may yet make a copy, which no other message must take for its own.
        message = _doubted(message, message.lease, message.lease.until)
    return replace(
        message.moved("accepted", now, provider=send.provider),
        provider=send.provider,
        acceptance=Acceptance(ids, now, send.at, send.sender),
        doubts=tuple(replace(d, due_at=None) for d in message.doubts if d.send.id != send.id),
        read_at=after(now, next_rung(ladder, 0)),
        refusals={},
        wait_until=None,
        parked=False,
    )


def _refused_for_now(
    message: Message, lease: Lease, result: SendResult, offers: Sequence[Offer], now: float
) -> Message:
    account = result.outcome == "account"
    provider = lease.send.provider
    before = message.refusals.get(provider) or Refusals(0, lease.send.at, 0)
    # An account takes a person to mend, so its waits start at half a minute.
    seconds = backoff(before.count + (5 if account else 1), message.token)
    if result.retry_after is not None:
        seconds = max(1, min(result.retry_after, MAX_BACKOFF if account else MAX_TTL_SECONDS))
    refusals = Refusals(before.count + 1, before.first_at, after(now, seconds))
    message = replace(message, refusals=message.refusals | {provider: refusals})
    if lease.is_replay and (doubt := message.doubt_about(lease.send)):
        message = message.with_doubt(_replayed(doubt, now, result.retry_after))
    else:
        free = min((free_at(message, offer.provider) for offer in offers), default=refusals.until)
        message = replace(message, wait_until=max(free, now))
    return _back(message, now, Reason("provider_account" if account else "provider_retry", result.detail))


def out_of_attempts(message: Message, max_attempts: int) -> Reason | None:
    if 0 < max_attempts <= message.attempts:
        return Reason("max_attempts", f"SENDLEDGER_MAX_ATTEMPTS allows {max_attempts}.")
    return None


def not_accepted(
    message: Message, lease: Lease, result: SendResult, offers: Sequence[Offer], max_attempts: int, now: float
) -> Message | None:
    if not holds(message, lease):
        return None  # The lease lapsed, and what is in doubt stays in doubt.
    if result.outcome == "unknown":
        reason = Reason("send_unresolved", result.detail)
        return _doubted(message, lease, now, result.retry_after).moved("unresolved", now, reason)
    message = _released(message, lease)
    if result.outcome == "suppressed":
        reason = Reason("provider_suppressed", result.detail)
        return _refused_for_good(message, lease, "suppressed", reason, now, "suppressed")
    if result.outcome == "permanent":
        return _refused_for_good(
            message, lease, "rejected", Reason("provider_refused", result.detail), now, None
        )
    if not message.doubts and (capped := out_of_attempts(message, max_attempts)):
        return message.moved("rejected", now, Reason(capped.code, f"{capped.detail} {result.detail}"))
    return _refused_for_now(message, lease, result, offers, now)


def withdraw(message: Message, now: float) -> Message | None:
    if message.state != "queued":
        return None
    if message.halt:
        return message.moved("cancelled", now, Reason(message.halt))
    if message.expires_at > now:
        return None
    last = f" It last waited for: {message.reason.code}." if message.reason else ""
    return message.moved("expired", now, Reason("expired", f"Its time to live ran out.{last}"))


def cancel(message: Message, now: float) -> Message | None:
    """Too late for a message that may have gone out, but it is then never replayed or sent again."""
    if message.state == "queued":
        return message.moved("cancelled", now, Reason("cancelled", "Cancelled by the caller."))
    if message.state in ("sending", "unresolved") and not message.cancel_requested:
        return replace(message, cancel_requested=True).noted("cancel_requested", now)
    return None
