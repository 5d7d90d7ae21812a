"""Turning what a provider reports into facts, and merging those so that their order cannot matter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sendledger.message.copies import Copy, Fact, Report
from sendledger.message.recipients import places_in
from sendledger.message.record import Message
from sendledger.message.timeline import is_plausible


def placed(
    message: Message, copy: Copy, reports: Sequence[Report], key_of: Callable[[str], str]
) -> list[Report]:
    """Gives each report the place of the recipient that it names, or of the only one who got this copy.

    They are matched by key, so that an erased one is too.
    """
    if not message.recipients:
        return list(reports)
    places = {one.key: place for place, one in enumerate(message.recipients)}
    sent_to = places_in(message, copy)

    def with_place(report: Report) -> Report:
        if not report.recipient:
            return replace(report, place=sent_to[0]) if len(sent_to) == 1 else report
        place = places.get(key_of(report.recipient))
        # A receipt for another address, such as one that mail is forwarded to, is not everyone's.
        kind = "pending" if place is None and report.kind in ("delivered", "failed") else report.kind
        return replace(report, kind=kind, place=place)

    return [with_place(report) for report in reports]


def facts_in(reports: Iterable[Report], now: float) -> list[Fact]:
    facts = []
    for report in reports:
        if report.kind != "pending":
            at = round(report.at, 3) if report.at and is_plausible(report.at, now) else None
            word, detail = report.word[:100], report.code[:100]
            facts.append(
                Fact(report.kind, at or now, report.place, word, detail, at is None, report.account_fault)
            )
    return facts


def merged(known: Iterable[Fact], new: Iterable[Fact]) -> tuple[Fact, ...]:
    """One fact for each person, kind and word. The same facts in any order, or twice, give the same."""
    kept: dict[tuple[int, str, str], Fact] = {}
    for fact in (*known, *new):
        key = (-1 if fact.place is None else fact.place, fact.kind, fact.word)
        kept[key] = max(kept.get(key, fact), fact, key=_worth)
    return tuple(fact for _, fact in sorted(kept.items()))


def _worth(fact: Fact) -> tuple[bool, float]:
    """The provider's latest time or, with none, our earliest."""
    return (False, -fact.at) if fact.undated else (True, fact.at)
