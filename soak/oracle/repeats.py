"""Whether a send that may have gone out was repeated only as the rules allow, harmful or not."""

import math
from collections.abc import Iterator

from soak.journal import Exchange, History, Journal
from soak.oracle import facts
from soak.oracle.facts import KEY_LIFE, REPEAT_STEPS, RESEND_REPEATS, ROUNDING, WITNESS_WAIT
from soak.oracle.violation import Violation
from soak.scenario import MINUTE

_EARLIEST_MISS = 10 * MINUTE

Attempt = list[Exchange]  # A send that may have gone out, and those of its replays that may have.


def repeats(journal: Journal) -> Iterator[Violation]:
    for history in journal.histories.values():
        risked: list[Attempt] = []
        # A stalled send can arrive after one that left later.
        for send in sorted(history.sends, key=lambda send: send.left_at):
            replayed = next((one for one in risked if _replays(journal, history, send, one[0])), None)
            if risked and not replayed and (why := _why_not_again(journal, history, send, risked)):
                doubled = send.call.copy and len(history.copies) > 1
                yield Violation("duplicate" if doubled else "forbidden_repeat", why, history)
            if facts.may_have_gone(send):
                if replayed:
                    replayed.append(send)
                else:
                    risked.append([send])


def _replays(journal: Journal, history: History, send: Exchange, earlier: Exchange) -> bool:
    provider, key = send.key
    first_used = min(one.left_at for one in history.sends if one.key == (provider, key))
    return (
        journal.scenario.honours_keys(provider)
        and key is not None
        and (earlier.key, earlier.call.raw) == ((provider, key), send.call.raw)
        and send.left_at - first_used <= KEY_LIFE + ROUNDING
        and (history.intent.on_unknown == "resend" or _same_account(journal, earlier, send, send.left_at))
    )


def _same_account(journal: Journal, earlier: Exchange, later: Exchange, by: float) -> bool:
    """The credential is unchanged, or the new one has read back a message that the old one sent."""
    if earlier.new_credential == later.new_credential:
        return True
    old = {copy.ids for copy in facts.sent_with_old_credential(journal, earlier.call.provider)}
    return any(
        lookup.new_credential and lookup.ended_at <= by and any(copy.ids in old for copy in lookup.shown)
        for lookup in journal.lookups
    )


def _could_replay(journal: Journal, history: History, earlier: Exchange, send: Exchange) -> bool:
    """Where a key is live, a repeat at the same provider must be a replay. A refused key is not live."""
    replays = (one for one in history.sends if one.key == earlier.key and one.left_at < send.left_at)
    if any(one.fault in facts.REFUSED_FOR_GOOD for one in replays):
        return False
    same = [(one.call.provider, one.new_credential, one.addresses) for one in (earlier, send)]
    live = journal.scenario.honours_keys(send.call.provider) and send.left_at - earlier.left_at < KEY_LIFE / 2
    return live and same[0] == same[1]


def _why_not_again(journal: Journal, history: History, send: Exchange, risked: list[Attempt]) -> str | None:
    policy = history.intent.on_unknown
    # An operator's leave is good for one repeat, so no other call may have been risked since.
    last_at = risked[-1][0].left_at
    if any(
        one.status != 409 and last_at < one.at and one.asked_at < send.left_at for one in history.sent_anyway
    ):
        return None
    if policy == "hold":
        return "Sent again under `hold`"
    could_replay = any(_could_replay(journal, history, one[0], send) for one in risked)
    if policy == "resend" and len(risked) <= RESEND_REPEATS and not could_replay:
        # A send whose worker died before the call is in doubt too.
        ends = (claim.until for claim in facts.claims(history) if claim.doubtful)
        since, step = min(risked[0][0].ended_at, *ends), REPEAT_STEPS[len(risked) - 1]
        return f"Sent again within {step} s" if send.left_at - since < step - ROUNDING else None
    for number, attempt in enumerate(risked, 1):
        shown_missing = _missed_by_events if attempt[0].call.provider == "ses" else _missed_by_search
        if not shown_missing(journal, history, attempt, send.left_at):
            return f"Sent again under `{policy}`, though attempt {number} had not been shown to be missing"
    return _needless_duplicate(journal, history, risked) if send.call.copy else None


def _ended_at(history: History, attempt: Attempt) -> float:
    """When its last call ended, or that call's lease if that was sooner."""
    last = attempt[-1]
    leases = (claim.until for claim in facts.claims(history) if claim.at == last.claimed_at)
    return min(last.ended_at, next(leases, math.inf))


def _missed_by_search(journal: Journal, history: History, attempt: Attempt, by: float) -> bool:
    first, ended_at = attempt[0], _ended_at(history, attempt)
    where = first.call.provider, first.call.account
    # Only a search can find a witness: a read by id does not lag as the archive does.
    witness_found_at = min(
        (
            lookup.ended_at
            for lookup in journal.lookups
            if (lookup.call.kind, lookup.call.provider, lookup.call.account) == ("search", *where)
            and any(copy.accepted_at >= ended_at - ROUNDING for copy in lookup.shown)
        ),
        default=math.inf,
    )
    counts_from = min(max(witness_found_at, ended_at + _EARLIEST_MISS), ended_at + WITNESS_WAIT)
    return any(
        (search.call.provider, search.call.account) == where
        and not search.fault
        and counts_from - ROUNDING <= search.left_at < by
        and not any(copy in history.copies for copy in search.shown)
        and _same_account(journal, first, search, by)
        for search in history.searches
    )


def _missed_by_events(journal: Journal, history: History, attempt: Attempt, by: float) -> bool:
    """Events come only from the stack's own account, so a witness's event also shows that it is the same."""
    [send] = attempt
    heard = any(event.copy is send.call.copy and event.arrives_at < by - MINUTE for event in history.pushed)
    witness_heard_at = facts.first_event_of_a_witness(journal, _ended_at(history, attempt) - ROUNDING)
    has_events = facts.has_events(journal, "ses", send.new_credential)
    return has_events and not heard and witness_heard_at + WITNESS_WAIT <= by + ROUNDING


def _needless_duplicate(journal: Journal, history: History, risked: list[Attempt]) -> str | None:
    """A miss may be wrong only where the archive lags by 30 minutes, or SES lost all of a copy's events."""
    made = (send.call.copy for attempt in risked for send in attempt)
    for copy in (copy for copy in made if copy and copy in history.copies):
        if copy.provider != "ses" and journal.scenario.search_lag < WITNESS_WAIT:
            return "A miss was wrong, though the search lags by less than 30 minutes"
        if any(event.copy is copy and event.arrives_at < math.inf for event in history.pushed):
            return "A miss was wrong, though one of the first copy's events arrived in the end"
    return None
