"""The SMS guards, against the copies that providers really took.

A text is counted when it is first tried, and a retry may carry it into the next hour or day. So each rule
is about the running total: by the end of the nth period, no more than n periods' worth.
"""

from collections import defaultdict
from collections.abc import Iterator

from soak.journal import History, Journal, Write
from soak.oracle import facts
from soak.oracle.violation import Violation
from soak.scenario import DAY, HOUR, MINUTE

_US_SEGMENT_USD = 0.0075


def _texts(journal: Journal) -> list[tuple[float, History]]:
    texts = [history for history in journal.histories.values() if history.intent.channel == "sms"]
    copies = [(copy.accepted_at, history) for history in texts for copy in history.copies]
    return sorted(copies, key=lambda copy: copy[0])


def _cap(journal: Journal, name: str | None) -> float:
    settings = journal.scenario.settings
    return settings.sms_budgets[name].daily_usd if name else settings.sms_daily_budget_usd


def within_reach(journal: Journal, history: History, write: Write) -> bool:
    """Whether enough texts had been tried that a guard could be right to refuse this one."""
    texts = [other for other in journal.histories.values() if other.intent.channel == "sms"]
    if write.reason == "recipient_limit":
        turns = sum(_turns(other, write.at) for other in texts if other.intent.to == history.intent.to)
        return turns > journal.scenario.settings.recipient_hourly_limit
    name = history.intent.options.get("budget")
    sharing = [other for other in texts if other.intent.options.get("budget") == name]
    # A stated limit: what a worker reserved just before it died stays reserved.
    lapsed = sum(claim.ended_at == claim.until <= write.at for one in sharing for claim in facts.claims(one))
    paid = lapsed + sum(_turns(other, write.at) for other in sharing)
    return paid * _US_SEGMENT_USD > _cap(journal, name)


def _turns(history: History, by: float) -> int:
    """Only `resend` repeats a text that may have gone out, so only its repeats count again."""
    forbidden = history.state_at(by - MINUTE) in ("suppressed", "cancelled", "expired")
    if forbidden and not history.sends and not history.faults:
        return 0  # What it had reserved was given back.
    most = 1 + facts.RESEND_REPEATS if history.intent.on_unknown == "resend" else 1
    return min(sum(claim.at <= by for claim in facts.claims(history)), most)


def budget(journal: Journal) -> Iterator[Violation]:
    spent: dict[str | None, float] = defaultdict(float)
    first_day: dict[str | None, float] = {}
    for at, history in _texts(journal):
        name = history.intent.options.get("budget")
        cap = _cap(journal, name)
        spent[name] += _US_SEGMENT_USD
        first_day[name] = min(first_day.get(name, at), _first_tried(journal, history) // DAY)
        if spent[name] > cap * (1 + at // DAY - first_day[name]):
            yield Violation("budget", f"${spent[name]:.4f} was spent under a cap of ${cap}", history)


def recipient_limit(journal: Journal) -> Iterator[Violation]:
    limit = journal.scenario.settings.recipient_hourly_limit
    received: dict[str, int] = defaultdict(int)
    for at, history in _texts(journal):
        to = history.intent.to
        received[to] += "budget" not in history.intent.options
        if received[to] > limit * (1 + (at - _first_tried(journal, history)) // HOUR):
            yield Violation("recipient_limit", f"One number got {received[to]} texts", history)


def _first_tried(journal: Journal, history: History) -> float:
    """Of the messages that share its budget, or else its recipient."""
    name, to = history.intent.options.get("budget"), history.intent.to
    return min(
        other.writes[0].at
        for other in journal.histories.values()
        if other.writes and (other.intent.options.get("budget") == name if name else other.intent.to == to)
    )
