"""The schedule for a send in doubt: when it is replayed, searched for, sent again or given up on."""

from dataclasses import replace
from typing import Literal

from sendledger.domain.message import Doubt, Message, Send
from sendledger.domain.schedule import LAST_TRY, next_step
from sendledger.domain.stops import stop_reason
from sendledger.domain.times import DAY, HOUR, MINUTE, after, elapsed

RESOLVE_STEPS = (5, 30, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR)
VERIFY_MISSES = 2
VERIFY_AFTER = 10 * MINUTE
RESEND_AFTER = 60
MAX_RESENDS = 3
GIVE_UP_AFTER = 6 * HOUR
FAILED_SEARCH_PACE = 30 * MINUTE

# What came of a search that did not find the send.
Finding = Literal["miss", "ambiguous", "cut_short", "failed", "account"]


def new_doubt(send: Send, over_at: float, retry_after: float | None) -> Doubt:
    due_at = after(over_at, max(RESOLVE_STEPS[0], min(retry_after or 0, DAY)))
    return Doubt(send, over_at, over_at, over_at, due_at)


def after_replay(doubt: Doubt, now: float, retry_after: float | None) -> Doubt:
    step = next_step(RESOLVE_STEPS, doubt.since, now)
    if step is not None:
        step = max(step, after(now, retry_after or 0))
    if step is not None and step <= (doubt.send.replay_until or 0):
        return replace(doubt, due_at=step)
    # No replay is left, so the searches begin, on the same schedule.
    send = replace(doubt.send, replay_until=None)
    return replace(doubt, send=send, steps_from=doubt.last_at, due_at=after(now, RESOLVE_STEPS[0]))


def after_lapse(doubt: Doubt, send: Send, now: float) -> Doubt:
    """If the worker died holding the last replay, that replay may never have been made."""
    again = after(now, HOUR)
    if doubt.send.replay_until is None and again <= (send.replay_until or 0):
        return replace(doubt, send=send, due_at=again)
    return doubt


def next_search(message: Message, doubt: Doubt, finding: Finding, began: float, now: float) -> float | None:
    due_at = next_step(RESOLVE_STEPS, doubt.steps_from, began)
    if due_at is None and finding in ("failed", "account") and elapsed(doubt.since, now) < LAST_TRY:
        return min(after(now, FAILED_SEARCH_PACE), after(doubt.since, LAST_TRY))
    if due_at is None and finding == "miss" and message.request.on_unknown == "verify" and not doubt.misses:
        # The schedule ran out before the searches began, and one miss is not enough to send again.
        return max(after(now, RESOLVE_STEPS[1]), after(doubt.last_at, VERIFY_AFTER))
    return due_at


def may_replay(message: Message, doubt: Doubt, now: float) -> bool:
    in_time = now < message.request.expires_at and now <= (doubt.send.replay_until or 0)
    return in_time and not stop_reason(message)


def repeat_at(message: Message) -> float | None:
    """When `on_unknown` allows another send that no key protects."""
    if message.sending.stops:
        return None
    doubts, policy = message.sending.doubts, message.request.on_unknown
    latest = doubts[-1]
    if policy == "resend" and len(doubts) <= MAX_RESENDS:
        return after(latest.since, RESEND_AFTER)
    if policy == "verify" and len(doubts) == 1 and latest.misses >= VERIFY_MISSES:
        missed_at = latest.last_miss_at or 0
        return missed_at if elapsed(latest.last_at, missed_at) >= VERIFY_AFTER else None
    return None


def could_go_again(message: Message) -> bool:
    """Whether a replay or a repeat could still come, its expiry aside."""
    doubts = message.sending.doubts
    pending = [doubt for doubt in doubts if doubt.due_at is not None]
    replay = any(doubt.send.replay_until for doubt in pending)
    verify = bool(pending) and message.request.on_unknown == "verify" and len(doubts) == 1
    return repeat_at(message) is not None or (not stop_reason(message) and (replay or verify))


def give_up_at(message: Message) -> float:
    return after(max(doubt.last_at for doubt in message.sending.doubts), GIVE_UP_AFTER)
