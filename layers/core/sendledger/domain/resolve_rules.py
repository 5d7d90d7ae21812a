"""Finding a doubtful send in a provider's archive, without ever taking another message's id."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sendledger.domain import doubt_schedule
from sendledger.domain.doubt_schedule import Finding
from sendledger.domain.message import Doubt, Message
from sendledger.domain.next_action import due_action
from sendledger.domain.outcomes import Candidate
from sendledger.domain.reasons import Reason
from sendledger.domain.times import MINUTE

CLOCK_SKEW = 2  # Providers' times may be cut to whole seconds.
GREY_ZONE = 30  # A row this little older than our send is neither ours nor certainly not.
LATE_ARRIVAL = 10 * MINUTE  # How long after we gave up a provider might still record a request.


@dataclass(frozen=True)
class Window:
    start: float
    end: float

    def holds(self, at: float | None) -> bool:
        return at is None or self.start - GREY_ZONE <= at <= self.end + LATE_ARRIVAL


def window(doubt: Doubt) -> Window:
    return Window(doubt.send.at, doubt.last_at)


def _alike(ours: str | None, theirs: str | None) -> bool:
    """Whether two text hashes could be one text. An unknown text could be any."""
    return ours is None or theirs is None or ours.partition(".")[0] == theirs.partition(".")[0]


def could_own(message: Message, provider: str, at: float | None, text_hash: str | None = None) -> bool:
    """Whether an archive row could be a send of this message that is in flight or in doubt."""
    windows = [window(doubt) for doubt in message.sending.doubts if doubt.send.provider == provider]
    if message.sending.lease and message.sending.lease.send.provider == provider:
        windows.append(Window(message.sending.lease.send.at, message.sending.lease.until))
    return _alike(message.request.text_hash, text_hash) and any(span.holds(at) for span in windows)


def held_ids(messages: Iterable[Message], provider: str) -> set[str]:
    return {
        id for one in messages if one.polling and one.sending.provider == provider for id in one.polling.ids
    }


def match(
    message: Message,
    doubt: Doubt,
    candidates: Sequence[Candidate],
    hash_text: Callable[[str], str],
    neighbours: Callable[[], Sequence[Message] | None],
) -> Candidate | Literal["miss", "ambiguous"]:
    """Judges a complete search. `neighbours` gives our other messages to the recipient, if all are known."""
    if own := referenced(message, candidates):
        return own
    provider = doubt.send.provider
    hashed = [(row, hash_text(row.text) if row.text else None) for row in candidates if row.reference is None]
    possible = [
        (row, text)
        for row, text in hashed
        if window(doubt).holds(row.created_at) and _alike(message.request.text_hash, text)
    ]
    if not possible:
        return "miss"
    others = neighbours()
    if others is None:
        return "ambiguous"
    held = held_ids(others, provider)
    free = [(row, text) for row, text in possible if not held & set(row.ids)]
    if len(free) != 1:
        return "ambiguous" if free else "miss"
    [(row, text)] = free
    in_time = row.created_at is not None and row.created_at >= doubt.send.at - CLOCK_SKEW
    same_text = row.text is None or text == message.request.text_hash
    contested = any(could_own(other, provider, row.created_at, text) for other in others)
    return row if in_time and same_text and not contested else "ambiguous"


def referenced(message: Message, candidates: Sequence[Candidate]) -> Candidate | None:
    """A row that carries our own reference is ours, however the search ended."""
    return next((row for row in candidates if row.reference == message.reference), None)


def _unchanged(message: Message, doubt: Doubt) -> bool:
    return message.state == "unresolved" and message.doubt_about(doubt.send) == doubt


def searched(
    message: Message, doubt: Doubt, finding: Finding, detail: str, began: float, not_before: float, now: float
) -> Message | None:
    if not _unchanged(message, doubt):
        return None  # Another worker made this search, and one search must not count as two misses.
    due_at = doubt_schedule.next_search(message, doubt, finding, began, now)
    doubt = replace(
        doubt,
        send=replace(doubt.send, replay_until=None),
        due_at=due_at and max(due_at, not_before),
    )
    if finding == "miss":
        doubt = replace(doubt, misses=doubt.misses + 1, last_miss_at=began)
    elif finding == "ambiguous":
        doubt = replace(doubt, last_miss_at=None)  # Something may be there after all.
    return message.with_doubt(doubt).noted(
        "search", now, provider=doubt.send.provider, result=finding, detail=detail
    )


def give_up(message: Message, now: float) -> Message | None:
    action = due_action(message, now)
    if action is None or action.kind != "give_up":
        return None
    return message.moved(
        "unknown", now, Reason("send_unresolved", "It may have gone out; nothing could tell us.")
    )


def reschedule(message: Message, doubt: Doubt, due_at: float | None) -> Message | None:
    """With None, nothing is left to try for this send."""
    return message.with_doubt(replace(doubt, due_at=due_at)) if _unchanged(message, doubt) else None
