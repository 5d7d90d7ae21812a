"""The schedule for a send in doubt: when it is replayed, searched for, sent again or given up on."""

from dataclasses import replace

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

# Replays and searches, in seconds after the doubtful call.
QUICK_STEPS = (5, 30, 2 * MINUTE)
MISS_STEPS = (MISS_WITH_WITNESS, MISS_WITHOUT_WITNESS)
FIRST_STEPS = (*QUICK_STEPS, *MISS_STEPS)
PACE = 30 * MINUTE  # After those, while the message could still go again, whatever a Retry-After says.
LAST_STEPS = (HOUR, 2 * HOUR, 6 * HOUR)  # After those, if it cannot.
GIVE_UP_AFTER = 6 * HOUR

RESEND_AFTER = 60
MAX_RESENDS = 3


def over_at(doubt: Doubt) -> float:
    """When its latest call had certainly arrived or been lost. The waits for a miss count from here."""
    return after(doubt.last_at, LOST_WORKER_MARGIN if doubt.lease_lapsed else 0)


def new_doubt(send: Send, at: float, retry_after: float | None) -> Doubt:
    return Doubt(send, at, at, after(at, max(FIRST_STEPS[0], min(retry_after or 0, PACE))))


def after_replay(doubt: Doubt, now: float, retry_after: float | None = None) -> Doubt:
    step = next_step(FIRST_STEPS, doubt.since, now) or after(now, PACE)
    step = max(step, after(now, min(retry_after or 0, PACE)))
    if step <= (doubt.send.replay_until or 0):
        return replace(doubt, due_at=step)
    return replace(without_key(doubt), due_at=after(now, FIRST_STEPS[0]))


def without_key(doubt: Doubt) -> Doubt:
    return replace(doubt, send=replace(doubt.send, replay_until=None))


def next_check(message: Message, doubt: Doubt, now: float, *, failed: bool = False) -> float | None:
    """The next search for a send that has not been found. `failed` says that this one got no answer."""
    if step := next_step(QUICK_STEPS, doubt.last_at, now) or next_step(MISS_STEPS, over_at(doubt), now):
        return step
    if could_go_again(message) and now < message.request.expires_at:
        return after(now, PACE)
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


def may_repeat(message: Message) -> bool:
    """Whether a new send, which no key protects, may follow once the earlier ones have missed."""
    doubts = message.sending.doubts
    can_be_settled = all(doubt.missed_at is not None or doubt.due_at is not None for doubt in doubts)
    return can_be_settled and message.request.on_unknown != "hold" and not message.sending.stops


def repeat_at(message: Message) -> float | None:
    """When a new send is allowed, if one is."""
    sending, policy = message.sending, message.request.on_unknown
    if sending.stops or policy == "hold":
        return None
    if policy == "resend" and sending.doubt_count <= MAX_RESENDS:
        return after(sending.doubts[-1].since, RESEND_AFTER)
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
    doubt = new_doubt(lease.send, at, retry_after)
    if lease.is_replay and (known := message.doubt_about(lease.send)):
        doubt = after_replay(replace(doubt, since=known.since), at, retry_after)
    doubt = replace(doubt, lease_lapsed=ended_at is None)
    return tried(message, lease.send).with_sending(lease=None).with_doubt(doubt)


def tried(message: Message, send: Send) -> Message:
    return message.with_sending(tried=tuple(dict.fromkeys((*message.sending.tried, send.provider))))
