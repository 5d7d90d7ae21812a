"""Whether a send call may be made, decided from the last read before it. Nothing else gives that leave."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sendledger.message.fallback import without_fallback
from sendledger.message.reasons import Reason
from sendledger.message.recipients import (
    ERASED,
    NOT_ALLOWED,
    leaving_out,
    why_no_to,
)
from sendledger.message.record import Lease, Message, Send
from sendledger.message.settings import Settings
from sendledger.message.stops import stop_reason
from sendledger.message.times import LEASE_MARGIN, RECHECK, TIME_TO_RECORD, after
from sendledger.providers.health.rules import Health
from sendledger.send import failover
from sendledger.send.failover import Offer, Wait
from sendledger.send.lease import (
    as_before_lease,
    holds,
    refused_for_good,
    wait,
    without_attempt,
    without_lease,
    without_replays,
)
from sendledger.suppression.entry import Suppression, refuses_the_topic, why_blocked

OUR_FAULT = Reason("internal_retry", "Sendledger could not make the provider call, and will try again.")
RETRY_SECONDS = 2
_PAUSED = Reason("paused", "Sending is paused. Run `sendledger resume`.")
_NO_TURN = Reason("rate_limited", "Waiting for a turn under the provider's rate limit.")
_KEY_TOO_OLD = Reason("send_unresolved", "Its key is too old to replay.")


class Seen(NamedTuple):
    """What the last read showed."""

    message: Message
    blocking: Sequence[Suppression]  # The entries that stop this message, for any of its recipients.
    paused: bool
    health_of: Callable[[str], Health]


class Prepared(NamedTuple):
    """What came of the steps that take time, which are all made before that read."""

    offers: Sequence[Offer] = ()
    won_trial: bool = False
    has_turn: bool = True
    guard: Reason | None = None  # Why an SMS guard would reserve nothing for it.


class Call(NamedTuple):
    """The call may be made."""


class LeaveOut(NamedTuple):
    reasons: Mapping[int, Reason]  # By place. The next send goes without them.


class Refuse(NamedTuple):
    reason: Reason
    fallback_too: bool = False


Decision = Call | Wait | LeaveOut | Refuse


def decide(seen: Seen, lease: Lease, prepared: Prepared, settings: Settings, now: float) -> Decision:
    message = seen.message
    if message.recipients:
        reasons = barred(message, lease.send, seen.blocking, settings)
        if reasons and not message.erased:
            return LeaveOut(reasons)
    elif seen.blocking:
        return Refuse(why_blocked(seen.blocking), refuses_the_topic(seen.blocking))
    if code := stop_reason(message) or ("expired" if now >= message.request.expires_at else None):
        return Wait(now, Reason(code))  # The message's next action then ends it.
    if seen.paused:
        return Wait(after(now, _pause_seconds(message, now)), _PAUSED)
    time_needed = settings.send_timeout_seconds + TIME_TO_RECORD + LEASE_MARGIN
    if not holds(message, lease) or after(now, time_needed) > lease.until:
        return Wait(after(now, RETRY_SECONDS), OUR_FAULT)
    if lease.is_replay and now > (lease.send.replay_until or 0):
        return Wait(now, _KEY_TOO_OLD)
    if not lease.is_replay and not prepared.won_trial:  # A replay goes where its send went, in any health.
        is_first = message.sending.attempts == 1
        choice = failover.choose(message, prepared.offers, seen.health_of, now, trial=is_first)
        if isinstance(choice, Wait):
            return choice
        if choice.is_trial or choice.offer.provider != lease.send.provider:
            return Wait(now)  # For a new lease, which is taken with the providers' health in mind.
    if prepared.guard:
        return Refuse(prepared.guard)
    return Call() if prepared.has_turn else Wait(after(now, 1), _NO_TURN)


def give_up_lease(
    message: Message, lease: Lease, why: Wait | LeaveOut | Refuse, now: float
) -> Message | None:
    """No call was made, so there is no doubt and no attempt. None if the lease is no longer ours."""
    if not holds(message, lease):
        return None
    if isinstance(why, LeaveOut):
        message = leaving_out(message, why.reasons)
        if not (nobody := why_no_to(message)):
            return without_replays(as_before_lease(message, lease, now), lease)
        why = Refuse(nobody)
    if isinstance(why, Refuse):
        refused = refused_for_good(without_attempt(without_lease(message, lease)), lease, why.reason, now)
        return without_fallback(refused) if why.fallback_too else refused
    back = as_before_lease(message, lease, now)
    # A pause ends with a resume, which must find the replay still due.
    if lease.is_replay and why.reason != _PAUSED and (doubt := back.doubt_about(lease.send)):
        back = back.with_doubt(replace(doubt, due_at=why.until))
    return wait(back, why, now)


def _pause_seconds(message: Message, now: float) -> float:
    """A paused message in doubt must be due before it expires, or a resume would not find it."""
    left = message.request.expires_at - now - 1
    return min(RECHECK, left) if message.sending.doubts and left >= 1 else RECHECK


def barred(
    message: Message, send: Send, blocking: Sequence[Suppression], settings: Settings
) -> dict[int, Reason]:
    """Those whom the send would go to, but must not, by their places."""
    found = {}
    for place, one in enumerate(message.recipients):
        if place in send.left_out:
            continue
        if one.address is None:
            found[place] = ERASED
        elif not settings.allows(one.address):
            found[place] = NOT_ALLOWED
        elif entries := [entry for entry in blocking if entry.recipient_key == one.key]:
            found[place] = why_blocked(entries)
        elif one.left_out:  # The block was lifted, but a later send has gone without them.
            found[place] = one.left_out
    return found
