"""The SMS guards, judged by the messages that were wanted in each hour and each day."""

from collections import Counter
from collections.abc import Iterator

from soak.journal import History, Journal, Write
from soak.oracle import facts
from soak.oracle.facts import ROUNDING
from soak.oracle.violation import Violation
from soak.scenario import DAY, HOUR, MINUTE, US_SEGMENT_USD

_SHARE_FOR_OTHER_TEXTS = 0.8  # Of the day's budget. The rest is kept for essential ones.


def _budget(history: History) -> str | None:
    return history.intent.options.get("budget")


def _sharing_its_budget(journal: Journal, history: History) -> list[History]:
    texts = (one for one in facts.recorded(journal) if one.intent.channel == "sms")
    return [one for one in texts if _budget(one) == _budget(history)]


def _sharing_its_count(journal: Journal, history: History) -> list[History]:
    own = history.intent.to, history.intent.essential
    return [
        one for one in _sharing_its_budget(journal, history) if (one.intent.to, one.intent.essential) == own
    ]


def _daily_usd(journal: Journal, name: str | None, *, essential: bool) -> float:
    settings = journal.scenario.settings
    if name:
        return settings.sms_budgets[name].daily_usd
    return settings.sms_daily_budget_usd * (1 if essential else _SHARE_FOR_OTHER_TEXTS)


def _hourly_limit(journal: Journal, history: History) -> int:
    settings, name = journal.scenario.settings, _budget(history)
    return settings.sms_budgets[name].recipient_hourly_limit if name else settings.recipient_hourly_limit


def _busiest_hour(texts: list[History], history: History) -> int:
    """The most of these that were first due in any 60 minutes in which that one was."""
    times, at = [facts.first_due_at(one) for one in texts], facts.first_due_at(history)
    starts = (start for start in (at, *times) if 0 <= at - start < HOUR)
    return max(sum(0 <= one - start < HOUR - ROUNDING for one in times) for start in starts)


def rightly_stopped(journal: Journal, history: History, write: Write) -> bool:
    intent = history.intent
    if write.reason in ("country_not_allowed", "premium_number"):
        return intent.to.startswith("+1900") if write.reason == "premium_number" else intent.to[1] != "1"
    if write.reason == "recipient_limit":
        others = (one for one in _sharing_its_count(journal, history) if one is not history)
        counted = [one for one in others if _paid_for(one, write.at)]
        return _busiest_hour(counted, history) >= _hourly_limit(journal, history)
    # The day may have ended between the refusal and this write.
    day = max(claim.at for claim in facts.claims(history) if claim.at <= write.at) // DAY
    paid = (at for one in _sharing_its_budget(journal, history) for at in _paid_for(one, write.at))
    wanted = sum(at // DAY == day for at in paid) + 1
    return wanted * US_SEGMENT_USD > _daily_usd(journal, _budget(history), essential=intent.essential)


def _paid_for(history: History, by: float) -> list[float]:
    """When each text that it may still have been holding money for was first tried.

    A replay, a retry and a send after a miss cost nothing more. A stated limit: what a worker had reserved
    when a fault struck it may stay reserved.
    """
    times, paid, seen = [], False, set()
    for claim in (claim for claim in facts.claims(history) if claim.at <= by):
        calls = [send for send in history.sends if send.claimed_at == claim.at]
        struck = claim.ended_at == claim.until or any(
            start <= claim.ended_at + MINUTE and claim.at <= end for start, end in history.struck
        )
        under_way = claim.ended_at > by - 1
        is_new = claim.send_id not in seen
        seen.add(claim.send_id)
        if (
            (calls and is_new and not paid)
            or (not calls and (struck or under_way))
            or (struck and not is_new)
        ):
            times.append(claim.at)
        if calls and is_new:
            wants_a_copy = claim.doubtful and (history.intent.on_unknown == "resend" or history.sent_anyway)
            paid = not (wants_a_copy or any(send.came_back_at <= by for send in calls))
    return times


def budget(journal: Journal) -> Iterator[Violation]:
    """A text is paid for on the day when it is first tried, though a retry may carry it into the next."""
    texts: Counter[tuple[str | None, float, bool]] = Counter()
    for history in (one for one in facts.recorded(journal) if one.intent.channel == "sms"):
        name, paid = _budget(history), _paid_for(history, facts.expires_at(history))
        for at in paid[: len(history.made)]:
            for essential in {True, history.intent.essential}:  # The whole, and the share of other texts.
                texts[name, at // DAY, essential] += 1
                spent = texts[name, at // DAY, essential] * US_SEGMENT_USD
                if round(spent, 6) > (cap := round(_daily_usd(journal, name, essential=essential), 6)):
                    yield Violation(
                        "budget", f"${spent:.4f} was spent in a day, under a cap of ${cap}", history
                    )


def recipient_limit(journal: Journal) -> Iterator[Violation]:
    for history in (one for one in facts.recorded(journal) if one.intent.channel == "sms" and one.made):
        sent = _busiest_hour([one for one in _sharing_its_count(journal, history) if one.made], history)
        if sent > _hourly_limit(journal, history):
            yield Violation(
                "recipient_limit", f"One number got {sent} texts that were due in an hour", history
            )
