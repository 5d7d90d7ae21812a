"""What a search that did not find a doubtful send means for its message.

A function that returns None has nothing to change, so it is safe to apply again to a newer record.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal

from sendledger.message import doubt_schedule
from sendledger.message.copies import Copy
from sendledger.message.doubt_schedule import (
    MISS_WITH_WITNESS,
    MISS_WITHOUT_WITNESS,
    SECOND_SEARCH_AFTER,
    over_at,
)
from sendledger.message.next_action import due_action
from sendledger.message.reasons import Reason
from sendledger.message.record import Doubt, Message, Probe, Send
from sendledger.message.times import RECHECK, after, elapsed

Finding = Literal[
    "miss",  # It is not in the archive, and by now it would be.
    "not_listed",  # It is not in the archive, which may be lagging.
    "lagging",  # It is not in the archive, and nor is a message that we sent later.
    "other_account",  # It is not in the archive, which may be another account's.
    "ambiguous",
    "cut_short",
    "failed",
    "account",
]
Witness = Literal["listed", "lagging", "none"]
_LONGEST_CALL = 30  # Seconds, from taking a lease to the provider's answer.


@dataclass(frozen=True)
class Search:
    finding: Finding
    began: float
    detail: str = ""
    not_before: float = 0  # The provider asked for no search before this.
    witness: Message | None = None  # The one to try first next time.
    probe: Probe | None = None  # One that was just sent to be a witness.


def could_miss(message: Message, doubt: Doubt, now: float) -> bool:
    """Whether a miss could be shown by now, and would let the message go again."""
    wanted = doubt_schedule.may_repeat(message) and now < message.request.expires_at
    return wanted and elapsed(over_at(doubt), now) >= MISS_WITH_WITNESS


def is_witness(other: Message, message: Message, doubt: Doubt) -> bool:
    """Whether the call by which the same provider accepted `other` ended after the doubtful one."""
    copy = other.copy
    if copy is None or elapsed(copy.sent_at, doubt.last_at) > _LONGEST_CALL:
        return False
    return (copy.accepted_at, other.position) > (doubt.last_at, message.position)


def listed_witness(other: Copy, doubt: Doubt) -> Witness:
    """One that the provider may have taken just before the doubtful send does not shorten the wait."""
    return "listed" if other.sent_at >= over_at(doubt) else "none"


def empty_search(doubt: Doubt, witness: Witness, began: float) -> Finding:
    if witness == "lagging":
        return "lagging"
    wait = MISS_WITH_WITNESS if witness == "listed" else MISS_WITHOUT_WITNESS
    return "miss" if elapsed(over_at(doubt), began) >= wait else "not_listed"


def searched(message: Message, doubt: Doubt, search: Search, now: float) -> Message | None:
    if not _unchanged(message, doubt):
        return None  # Another worker made this search, and one search must not count as two.
    finding = search.finding
    needs_another = finding == "miss" and not doubt.empty_searches
    result = "not_listed" if needs_another else finding
    message = message.noted("search", now, provider=doubt.send.provider, result=result, detail=search.detail)
    if finding == "miss" and not needs_another:
        return missed(message, doubt, now)

    due_at = doubt_schedule.next_check(message, doubt, search.began, failed=finding in ("failed", "account"))
    if needs_another or search.probe:
        due_at = after(now, SECOND_SEARCH_AFTER)
    elif finding == "lagging" and search.witness and search.witness.copy:
        due_at = min(
            due_at or inf, doubt_schedule.next_check_while_lagging(search.witness.copy.accepted_at, now)
        )
    empty = 0 if finding == "ambiguous" else doubt.empty_searches + (result in ("not_listed", "lagging"))
    due_at = due_at and max(due_at, search.not_before)
    witness_id = search.witness.id if search.witness else doubt.witness_id
    return message.with_doubt(
        replace(
            doubt,
            empty_searches=empty,
            due_at=due_at,
            witness_id=witness_id,
            probe=search.probe or doubt.probe,
        )
    )


def missed(message: Message, doubt: Doubt, now: float) -> Message | None:
    """The send did not go out, so what was reserved for it pays for the next."""
    if not _unchanged(message, doubt):
        return None
    settled = message.with_doubt(replace(doubt, missed_at=now, due_at=None))
    return settled.with_sending(prepaid=message.sending.prepaid or doubt.send.paid)


def reschedule(
    message: Message,
    doubt: Doubt,
    due_at: float | None,
    witness_id: str | None = None,
    probe: Probe | None = None,
) -> Message | None:
    """With None, nothing is left to try for this send."""
    changed = replace(
        doubt, due_at=due_at, witness_id=witness_id or doubt.witness_id, probe=probe or doubt.probe
    )
    return message.with_doubt(changed) if _unchanged(message, doubt) else None


def drop_key(message: Message, doubt: Doubt) -> Message | None:
    if not _unchanged(message, doubt):
        return None
    # A repeat may have been waiting for the key to go.
    return message.with_doubt(doubt_schedule.without_key(doubt)).with_sending(wait_until=None, paused=False)


def awaiting_provider(message: Message, send: Send, now: float) -> Message:
    """Marks it, so that it is looked for as soon as the provider of this send is back."""
    doubt, down = message.doubt_about(send), message.sending.down
    if message.state != "unresolved" or doubt is None or doubt.due_at is None:
        return message
    marked = message.with_doubt(replace(doubt, due_at=min(doubt.due_at, after(now, RECHECK))))
    return marked.with_sending(down=tuple(dict.fromkeys((*down, send.provider))))


def give_up(message: Message, now: float) -> Message | None:
    action = due_action(message, now)
    if action is None or action.kind != "give_up":
        return None
    detail = "It may have gone out; nothing could tell us."
    if all(doubt.missed_at is not None for doubt in message.sending.doubts):
        detail = "The provider shows no copy of it, and it could not be sent again in time."
    return message.moved("unknown", now, Reason("send_unresolved", detail))


def _unchanged(message: Message, doubt: Doubt) -> bool:
    return message.state == "unresolved" and message.doubt_about(doubt.send) == doubt
