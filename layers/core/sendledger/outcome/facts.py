"""Turning what a provider reports into facts, and merging those so that their order cannot matter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sendledger.domain.copies import Copy, Fact
from sendledger.domain.message import Message
from sendledger.domain.outcomes import ProviderEvent
from sendledger.domain.recipients import places_in
from sendledger.domain.timeline import is_plausible


def placed(
    message: Message, copy: Copy, events: Sequence[ProviderEvent], key_of: Callable[[str], str]
) -> list[ProviderEvent]:
    """Gives each event the place of the recipient that it names, or of the only one who got this copy.

    They are matched by key, so that an erased one is too.
    """
    if not message.recipients:
        return list(events)
    places = {one.key: place for place, one in enumerate(message.recipients)}
    sent_to = places_in(message, copy)

    def with_place(event: ProviderEvent) -> ProviderEvent:
        if not event.recipient:
            return replace(event, place=sent_to[0]) if len(sent_to) == 1 else event
        place = places.get(key_of(event.recipient))
        # A receipt for another address, such as one that mail is forwarded to, is not everyone's.
        kind = "pending" if place is None and event.kind in ("delivered", "failed") else event.kind
        return replace(event, kind=kind, place=place)

    return [with_place(event) for event in events]


def facts_in(events: Iterable[ProviderEvent], now: float) -> list[Fact]:
    facts = []
    for event in events:
        if event.kind != "pending":
            at = round(event.at, 3) if event.at and is_plausible(event.at, now) else None
            word, detail = event.word[:100], event.code[:100]
            facts.append(Fact(event.kind, at or now, event.place, word, detail, undated=at is None))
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
