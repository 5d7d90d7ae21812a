"""What a message needs next, and when. The due index is this function, stored."""

from dataclasses import dataclass
from typing import Literal

from sendledger.domain.message import Doubt, Message
from sendledger.domain.times import DAY, HOUR, MINUTE, after, elapsed

VERIFY_MISSES = 2
VERIFY_AFTER = 10 * MINUTE
RESEND_AFTER = 60
MAX_RESENDS = 3
GIVE_UP_AFTER = 6 * HOUR
# Content that the table will drop this soon after its time is left to the table, which does it for free.
CONTENT_SLACK = 7 * HOUR

Lane = Literal["send", "poll", "late"]
LANES: tuple[Lane, ...] = ("send", "poll", "late")

Kind = Literal["recover", "withdraw", "fallback", "send", "resolve", "give_up", "read", "tidy"]


@dataclass(frozen=True)
class Action:
    kind: Kind
    at: float
    lane: Lane = "send"
    doubt: Doubt | None = None


def may_send_again(message: Message) -> bool:
    """Whether a message in doubt may be replayed or repeated at all, its expiry aside."""
    return not (message.halt or message.cancel_requested)


def repeat_at(message: Message) -> float | None:
    """When `on_unknown` allows another send that no key protects."""
    if not may_send_again(message) or message.repeats_barred:
        return None
    latest = message.doubts[-1]
    if message.on_unknown == "resend" and len(message.doubts) <= MAX_RESENDS:
        return after(latest.since, RESEND_AFTER)
    if message.on_unknown == "verify" and len(message.doubts) == 1 and latest.misses >= VERIFY_MISSES:
        missed_at = latest.last_miss_at or 0
        return missed_at if elapsed(latest.last_at, missed_at) >= VERIFY_AFTER else None
    return None


def may_need_content(message: Message) -> bool:
    """Whether any send could still be made, its expiry aside."""
    if message.state != "unresolved":
        return message.state in ("queued", "sending")
    pending = [doubt for doubt in message.doubts if doubt.due_at is not None]
    may_replay = any(doubt.send.replay_until for doubt in pending)
    may_verify = bool(pending) and message.on_unknown == "verify" and len(message.doubts) == 1
    return repeat_at(message) is not None or (may_send_again(message) and (may_replay or may_verify))


def _delivery_actions(message: Message) -> list[Action]:
    wait = message.wait_until or 0
    if message.lease:
        return [Action("recover", message.lease.until)]
    if message.state == "queued":
        return [
            Action("withdraw", message.updated_at if message.halt else message.expires_at),
            Action("send", max(wait, message.first_due_at)),
        ]
    if message.state == "unresolved":
        # A pause holds back replays, which are send calls, but not searches.
        held = wait if message.parked and may_send_again(message) else 0
        actions = [
            Action("resolve", max(doubt.due_at, held if doubt.send.replay_until else 0), doubt=doubt)
            for doubt in message.doubts
            if doubt.due_at is not None
        ]
        if (at := repeat_at(message)) is not None and max(at, wait) < message.expires_at:
            actions.insert(0, Action("send", max(at, wait)))
        last_send = max(doubt.last_at for doubt in message.doubts)
        return actions or [Action("give_up", after(last_send, GIVE_UP_AFTER), "poll")]
    if message.read_at is not None:
        return [Action("read", message.read_at, "late" if message.ended else "poll")]
    return []


def _tidy_at(message: Message) -> float | None:
    content = message.content
    if message.litter:
        return message.updated_at
    if message.fallback and message.fallback.draft and message.fallback.draft.content:
        return message.expires_at
    if content and message.sensitive and message.state == "unresolved":
        return message.expires_at
    if content is None or content.drop_at is None:
        return None
    if content.attachments:
        return content.drop_at
    return None if 0 <= content.lapses_at - content.drop_at <= CONTENT_SLACK else message.updated_at


def actions(message: Message) -> list[Action]:
    """All that is pending. Where several are due, the first goes first."""
    pending = _delivery_actions(message)
    fallback = message.fallback
    if fallback and fallback.draft and fallback.start_at is not None:
        pending.insert(1 if message.state == "queued" else 0, Action("fallback", fallback.start_at))
    if (at := _tidy_at(message)) is not None:
        pending.append(Action("tidy", at, "late"))
    return pending


def next_action(message: Message) -> Action | None:
    return min(actions(message), key=lambda action: action.at, default=None)


def due_action(message: Message, now: float) -> Action | None:
    return next((action for action in actions(message) if action.at <= now), None)


def lapses_at(message: Message) -> float | None:
    """When the record goes. Never while work is pending."""
    if message.ended_at is None or actions(message):
        return None
    return message.ended_at + message.retain_days * DAY
