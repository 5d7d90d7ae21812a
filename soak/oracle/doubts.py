"""A message's sends that may have gone out, and what could settle each, by the simulator's account."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from sendledger_local.simulator import Copy
from soak.journal import History, Journal
from soak.loop import START
from soak.oracle import consent, facts
from soak.oracle.facts import KEY_LIFE, RESEND_REPEATS, Claim
from soak.oracle.spans import Spans
from soak.scenario import MINUTE

_NO_ARCHIVE = {("infrai", "sms"), ("ses", "email")}
_ROWS_SHOW_NO_REFERENCE_OR_TEXT = "infrai"
_WINDOW_OPENS, _WINDOW_CLOSES = 30, 10 * MINUTE  # Before and after a send, in which a row may be its own.
_REPLY_TAKES = 1  # Seconds, at most.


@dataclass(frozen=True)
class Doubt:
    """A send, with its replays."""

    provider: str
    since: float
    last_at: float
    missed_at: float  # The service's own word, which can only make it owed sooner.
    key_ends_at: float
    has_archive: bool
    has_a_row_alike: bool  # One that could be its own was never shown to be another message's.
    row_is_withheld: Spans  # While a stalled worker alone knows that such a row is another message's.
    credential_changed_at: float
    account_lost_at: float  # From when its account cannot be shown to be the same.


def of(journal: Journal, history: History) -> list[Doubt]:
    by_send: dict[str, list[Claim]] = {}
    for claim in facts.claims(history):
        if claim.doubtful:
            by_send.setdefault(claim.send_id, []).append(claim)
    return [_doubt(journal, history, claims) for claims in by_send.values()]


def in_the_way(journal: Journal, history: History, every: list[Doubt], at: float) -> list[Doubt]:
    """Those that forbid a new send at that time."""
    made = [one for one in every if one.since <= at]
    is_split = any(start <= at < end for start, end in needs_a_split(journal, history))
    if history.intent.on_unknown == "resend" and len(made) <= RESEND_REPEATS and not is_split:
        return []
    return [one for one in made if at < one.missed_at]


def needs_a_split(journal: Journal, history: History) -> Spans:
    """While only Bcc were left, and more than one. Their own messages are never made while in doubt."""
    intent, second = history.intent, facts.fallback_of(journal, history)
    if len(blind := [one for one in intent.addresses if intent.roles[one] == "bcc"]) < 2:
        return []
    left_at = {one: consent.barred_at(journal, history, one) for one in intent.addresses}
    if second:
        left_at[intent.to] = min(left_at[intent.to], facts.went_at(second))
    start = max(at for one, at in left_at.items() if one not in blind)
    end = sorted(left_at[one] for one in blind)[-2]
    return [(start, end)] if start < end else []


def _doubt(journal: Journal, history: History, claims: list[Claim]) -> Doubt:
    first, scenario = claims[0], journal.scenario
    provider, new = first.provider, scenario.new_credential(first.provider)
    calls = [send.new_credential for send in history.sends if send.claimed_at == first.at]
    made_with_new = calls[0] if calls else bool(new and START + new.at <= first.at)
    changed_at = START + new.at if new and not made_with_new else math.inf
    lost = new and (new.swapped or not _can_read_back(journal, provider))
    rows = list(_rows_alike(journal, history, claims))
    return Doubt(
        provider,
        first.ended_at,
        claims[-1].ended_at,
        next((write.at for write in history.writes if first.send_id in write.missed), math.inf),
        _key_ends_at(journal, history, first),
        (provider, history.intent.channel) not in _NO_ARCHIVE
        or facts.has_events(journal, provider, made_with_new),
        any(copy.ids[0] not in owner.held_ids for owner, copy in rows),
        [
            (start, min([end, *(write.at for write in owner.writes if copy.ids[0] in write.held_ids)]))
            for owner, copy in rows
            for start, end in owner.struck
            if start <= copy.accepted_at + _REPLY_TAKES < end and owner is not history
        ],
        changed_at,
        changed_at if lost else math.inf,
    )


def _key_ends_at(journal: Journal, history: History, first: Claim) -> float:
    """A key ages from its first use. A replay is the same bytes, so it cannot leave anybody out.

    That includes `to`, once their fallback has been accepted.
    """
    if not journal.scenario.honours_keys(first.provider):
        return START
    own = [send for send in history.sends if send.claimed_at == first.at]
    keys = {send.key for send in own}
    earlier = (one for one in history.sends if one.key in keys or (not own and one.key[0] == first.provider))
    addresses = (own[0].addresses if own else history.intent.addresses) if history.intent.others else ()
    barred = [consent.barred_at(journal, history, address) for address in addresses]
    if history.intent.to in addresses and (second := facts.fallback_of(journal, history)):
        barred.append(next((write.at for write in second.writes if write.held_ids), math.inf))
    return min([min([first.at, *(one.claimed_at for one in earlier)]) + KEY_LIFE, *barred])


def _can_read_back(journal: Journal, provider: str) -> bool:
    held = {id for history in journal.histories.values() for id in history.held_ids}
    readable = provider != "ses" or journal.scenario.ses_insights
    return readable and any(copy.ids[0] in held for copy in facts.sent_with_old_credential(journal, provider))


def _rows_alike(journal: Journal, history: History, claims: list[Claim]) -> Iterator[tuple[History, Copy]]:
    """The archive's rows that could be its own, each with the message that made it.

    Where rows show their text, another text is told apart by it, and an identical one is interchangeable.
    """
    provider, start, end = claims[0].provider, claims[0].at, claims[-1].ended_at
    return (
        (owner, copy)
        for owner in (journal.histories.values() if provider == _ROWS_SHOW_NO_REFERENCE_OR_TEXT else ())
        for copy in owner.copies
        if copy.provider == provider
        and copy.to in history.intent.addresses
        and start - _WINDOW_OPENS <= copy.accepted_at <= end + _WINDOW_CLOSES
    )
