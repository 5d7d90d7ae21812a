"""Why a message never went out. One that was wanted, had time and could have been settled is stranded."""

from collections.abc import Iterator
from typing import Literal

from soak.journal import History, Journal
from soak.loop import START
from soak.oracle import consent, facts, limits
from soak.oracle.facts import KEY_LIFE, RESEND_REPEATS, SPARE_TIME, WITNESS_WAIT, Claim
from soak.oracle.violation import Violation
from soak.scenario import DAY, MINUTE

Unwanted = Literal["hold", "cancelled", "erased", "suppressed", "refused", "guard", "replaced"]
Unsettled = Literal["no_archive", "other_account", "rows_alike", "no_witness"]
Cause = Unwanted | Unsettled | Literal["short_lived", "held_up", "stranded"]

_NO_ARCHIVE = {("infrai", "sms"), ("ses", "email")}
_ROWS_SHOW_NO_REFERENCE_OR_TEXT = "infrai"
_WINDOW_OPENS, _WINDOW_CLOSES = 30, 10 * MINUTE  # Before and after a send, in which a row may be its own.


def stranded(journal: Journal) -> Iterator[Violation]:
    for history in facts.recorded(journal):
        if not history.copies and cause(journal, history) == "stranded":
            yield Violation("stranded", "It was wanted and had time, but never went out", history)


def cause(journal: Journal, history: History) -> Cause:
    if unwanted := _why_unwanted(journal, history):
        return unwanted
    if (history.first or history).intent.ttl < DAY:
        return "short_lived"
    if facts.short_of_time(journal, history):
        return "held_up"
    kinds = (_why_unsettled(journal, history, claims) for claims in _open_attempts(history))
    return next(filter(None, kinds), None) or "stranded"


def _why_unwanted(journal: Journal, history: History) -> Unwanted | None:
    """Only what happened while it could still have gone counts."""
    ended = next((write for write in history.writes if write.state in facts.ENDS), history.writes[-1])
    by = min(ended.at, facts.expires_at(history))
    fallback_at = facts.fallback_started_at(journal, history)
    if facts.first_asked(history.cancels) <= by:
        return "cancelled"
    if facts.first_asked(facts.erasures(journal, history)) <= by:
        return "erased"
    if any(send.fault in facts.REFUSED_FOR_GOOD for send in history.sends):
        return "refused"
    lifted = facts.errand_answers(journal, "unsuppress", history.intent.to)
    blocked = any(write.reason == "suppressed" for write in history.writes)
    if consent.blocked_at(journal, history) <= by and (blocked or not lifted):
        return "suppressed"
    if any(w.reason in facts.GUARDS and limits.within_reach(journal, history, w) for w in history.writes):
        return "guard"
    # A fallback that starts because the first was given up has not replaced it.
    if fallback_at < by or (fallback_at == ended.at and ended.state == "cancelled"):
        return "replaced"
    return "hold" if history.intent.on_unknown == "hold" else None


def _open_attempts(history: History) -> list[list[Claim]]:
    """The sends, each with its replays, whose doubt stood in the way of another at the end."""
    by_send: dict[str, list[Claim]] = {}
    for claim in facts.claims(history):
        by_send.setdefault(claim.send_id, []).extend([claim] if claim.doubtful else [])
    doubtful = [claims for claims in by_send.values() if claims]
    if history.intent.on_unknown == "resend" and len(doubtful) <= RESEND_REPEATS + 1:
        return doubtful if len(doubtful) > RESEND_REPEATS else []
    # A later send shows that the doubt about all earlier ones had been settled.
    return [claims for claims in list(by_send.values())[-1:] if claims]


def _why_unsettled(journal: Journal, history: History, claims: list[Claim]) -> Unsettled | None:
    scenario, first, last = journal.scenario, claims[0], claims[-1]
    provider, new = first.provider, scenario.new_credential(first.provider)
    calm_at = max(first.ended_at, facts.calm_at(journal, history))
    live_key = scenario.honours_keys(provider) and calm_at + WITNESS_WAIT <= first.at + KEY_LIFE
    calls = [send.new_credential for send in history.sends if send.claimed_at == first.at]
    made_with_new = calls[0] if calls else bool(new and START + new.at <= first.at)
    has_events = facts.has_events(journal, provider, made_with_new)
    if not (live_key or has_events) and (provider, history.intent.channel) in _NO_ARCHIVE:
        return "no_archive"
    changed = new and not made_with_new and START + new.at < calm_at + SPARE_TIME
    if new and changed and (new.swapped or not _can_read_back(journal, provider)):
        return "other_account"
    if has_events:
        heard_at = facts.first_event_of_a_witness(journal, last.ended_at)
        return "no_witness" if heard_at + SPARE_TIME > facts.expires_at(history) else None
    return "rows_alike" if not live_key and _has_a_row_alike(journal, history, claims) else None


def _can_read_back(journal: Journal, provider: str) -> bool:
    held = {id for history in journal.histories.values() for id in history.held_ids}
    readable = provider != "ses" or journal.scenario.ses_insights
    return readable and any(copy.ids[0] in held for copy in facts.sent_with_old_credential(journal, provider))


def _has_a_row_alike(journal: Journal, history: History, claims: list[Claim]) -> bool:
    """The archive has a row that could be its own, and that was never shown to be another message's.

    Where rows show their text, another text is told apart by it, and an identical one is interchangeable.
    """
    provider, start, end = claims[0].provider, claims[0].at, claims[-1].ended_at
    return provider == _ROWS_SHOW_NO_REFERENCE_OR_TEXT and any(
        copy.provider == provider
        and copy.to in history.intent.addresses
        and start - _WINDOW_OPENS <= copy.accepted_at <= end + _WINDOW_CLOSES
        and copy.ids[0] not in other.held_ids
        for other in journal.histories.values()
        for copy in other.copies
    )
