"""The schedule for a send in doubt: when it is replayed, searched for, sent again or given up on."""

from dataclasses import replace

from sendledger.message.reasons import Reason
from sendledger.message.recipients import must_split
from sendledger.message.record import Doubt, Lease, Message, Send
from sendledger.message.stops import stop_reason
from sendledger.message.times import HOUR, LAST_TRY, MINUTE, after, elapsed, next_step

# How long after a doubtful call an empty search counts as a miss. A witness is a later message of ours that
# the archive already shows, so the archive is not just lagging.
MISS_WITH_WITNESS = 10 * MINUTE
MISS_WITHOUT_WITNESS = 30 * MINUTE
MISS_AFTER_EVENT = 30 * MINUTE  # Where events stand in for an archive: since we handled the witness's event.
SECOND_SEARCH_AFTER = 30  # One empty search could be a passing fault, so a miss takes two.

# A worker that never reported may have stalled with its request on the way, which then arrives late.
LOST_WORKER_MARGIN = 5 * MINUTE

# Searches, in seconds after the doubtful call.
QUICK_STEPS = (5, 30, 2 * MINUTE)
MISS_STEPS = (MISS_WITH_WITNESS, MISS_WITHOUT_WITNESS)
_STEPS_AFTER_AN_OUTAGE = tuple(range(MINUTE, 6 * MINUTE, MINUTE))
# With its wake-up lost, a replay waits up to a minute more for a run, and must still go within 3 min.
REPLAY_PACE = 90
# The wait after each replay that settles nothing. So many at a healthy provider are the message's own fault.
_REPLAY_WAITS = (25, *[REPLAY_PACE] * 12)
PACE = 30 * MINUTE  # After those, while the message could still go again, whatever a Retry-After says.
_PACE_AFTER_FAILURE = 5 * MINUTE
LAST_STEPS = (HOUR, 2 * HOUR, 6 * HOUR)  # After those, if it cannot.
GIVE_UP_AFTER = 6 * HOUR

# Under `resend`: the first look, and each repeat, in seconds after the first doubtful call.
FIRST_LOOK_UNDER_RESEND = 2
REPEAT_STEPS = (15, 45, 2 * MINUTE)
MAX_RESENDS = len(REPEAT_STEPS)


def over_at(doubt: Doubt) -> float:
    """When its latest call had certainly arrived or been lost. The waits for a miss count from here."""
    return after(doubt.last_at, LOST_WORKER_MARGIN if doubt.lease_lapsed else 0)


def after_replay(message: Message, doubt: Doubt, now: float, retry_after: float | None = None) -> Doubt:
    """For a replay that settled nothing. Under `resend` the next comes no later than a repeat would."""
    wait = _REPLAY_WAITS[doubt.replays] if doubt.replays < len(_REPLAY_WAITS) else PACE
    step, doubt = after(now, wait), replace(doubt, replays=doubt.replays + 1)
    if message.request.on_unknown == "resend":
        step = min(step, next_step(REPEAT_STEPS, doubt.since, now) or step)
    step = max(step, after(now, min(retry_after or 0, PACE)))
    if step <= (doubt.send.replay_until or 0):
        return replace(doubt, due_at=step)
    return replace(without_key(doubt), due_at=after(now, QUICK_STEPS[0]))


def provider_is_back(doubt: Doubt, now: float) -> Doubt:
    return replace(doubt, due_at=doubt.due_at and min(doubt.due_at, now), back_at=now, replays=0)


def without_key(doubt: Doubt) -> Doubt:
    return replace(doubt, send=replace(doubt.send, replay_until=None))


def next_check(message: Message, doubt: Doubt, now: float, *, failed: bool = False) -> float | None:
    """The next search for a send that has not been found. `failed` says that this one got no answer."""
    after_outage = doubt.back_at and next_step(_STEPS_AFTER_AN_OUTAGE, doubt.back_at, now)
    step = next_step(QUICK_STEPS, doubt.last_at, now) or next_step(MISS_STEPS, over_at(doubt), now)
    if step or after_outage:
        return min(filter(None, (step, after_outage)))
    if could_go_again(message) and now < message.request.expires_at:
        return after(now, _PACE_AFTER_FAILURE if failed else PACE)
    step = next_step(LAST_STEPS, doubt.last_at, now)
    if step is None and failed and elapsed(doubt.since, now) < LAST_TRY:
        return min(after(now, PACE), after(doubt.since, LAST_TRY))
    return step


def next_check_while_lagging(witness_at: float, now: float) -> float:
    """An archive that is behind usually catches up soon, so the gap grows with the witness's age."""
    return after(now, min(max(elapsed(witness_at, now) / 2, 2 * MINUTE), PACE))


def may_replay(message: Message, doubt: Doubt, now: float) -> bool:
    in_time = now < message.request.expires_at and now <= (doubt.send.replay_until or 0)
    return in_time and not stop_reason(message)


def has_live_key(doubt: Doubt, now: float) -> bool:
    return doubt.due_at is not None and now <= (doubt.send.replay_until or 0)


def may_repeat(message: Message) -> bool:
    """Whether a new send, which no key protects, may follow once the earlier ones have missed."""
    doubts = message.sending.doubts
    can_be_settled = all(doubt.missed_at is not None or doubt.due_at is not None for doubt in doubts)
    return can_be_settled and message.request.on_unknown != "hold" and not message.sending.stops


def repeat_at(message: Message) -> float | None:
    """When a new send is allowed, if one is."""
    sending, policy = message.sending, message.request.on_unknown
    if sending.stops:
        return None
    may_risk_a_copy = not must_split(message)  # A new message could not know that this one was found.
    if sending.sent_anyway_at == sending.doubt_count and may_risk_a_copy:
        return sending.doubts[-1].since
    if policy == "hold":
        return None
    if policy == "resend" and sending.doubt_count <= MAX_RESENDS and may_risk_a_copy:
        step = after(sending.doubts[0].since, REPEAT_STEPS[sending.doubt_count - 1])
        return max(step, after(sending.doubts[-1].since, REPEAT_STEPS[0]))  # If the last one had to wait.
    missed = [doubt.missed_at for doubt in sending.doubts if doubt.missed_at is not None]
    return max(missed) if len(missed) == len(sending.doubts) else None


def could_go_again(message: Message) -> bool:
    """Whether a replay or a repeat could still come, its expiry aside."""
    has_key = any(doubt.due_at is not None and doubt.send.replay_until for doubt in message.sending.doubts)
    return (has_key and not stop_reason(message)) or may_repeat(message) or repeat_at(message) is not None


def give_up_at(message: Message) -> float:
    return after(max(doubt.last_at for doubt in message.sending.doubts), GIVE_UP_AFTER)


def doubted(
    message: Message, lease: Lease, ended_at: float | None = None, retry_after: float | None = None
) -> Message:
    """Ends the lease with its send in doubt. With no `ended_at`, the call is taken to have lasted as long."""
    at = ended_at or lease.until
    first_look = FIRST_LOOK_UNDER_RESEND if message.request.on_unknown == "resend" else QUICK_STEPS[0]
    doubt = Doubt(lease.send, at, at, after(at, max(first_look, min(retry_after or 0, PACE))))
    if lease.is_replay and (known := message.doubt_about(lease.send)):
        doubt = after_replay(
            message, replace(doubt, since=known.since, replays=known.replays), at, retry_after
        )
    elif lease.send.replay_until:  # To replay two keys at one provider would make two copies.
        for earlier in message.sending.doubts:
            if earlier.send.provider == lease.send.provider:
                message = message.with_doubt(without_key(earlier))
    doubt = replace(doubt, lease_lapsed=ended_at is None)
    return tried(message, lease.send).with_sending(lease=None).with_doubt(doubt)


def to_waiting_state(message: Message, now: float, reason: Reason | None) -> Message:
    """A message with any send in doubt goes back to `unresolved`, since `queued` means certainly not sent."""
    return message.moved("unresolved" if message.sending.doubts else "queued", now, reason)


def tried(message: Message, send: Send) -> Message:
    return message.with_sending(tried=tuple(dict.fromkeys((*message.sending.tried, send.provider))))


def heard_of_probe(message: Message, sent_at: float, now: float) -> Message | None:
    """The provider pushed an event for a probe that was sent for this message."""
    for doubt in message.sending.doubts if message.state == "unresolved" else ():
        if doubt.probe and not doubt.probe.heard_at and sent_at >= doubt.last_at:
            return message.with_doubt(replace(doubt, probe=replace(doubt.probe, heard_at=now)))
    return None
