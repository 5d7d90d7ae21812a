"""What a provider's events mean for each of an email's several recipients."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sendledger.domain import poll_rules
from sendledger.domain.message import Message, polling_of
from sendledger.domain.outcomes import EventKind, ProviderEvent
from sendledger.domain.poll_rules import suppression_reason, verdict
from sendledger.domain.reasons import Reason
from sendledger.domain.recipients import seen_by
from sendledger_contract.states import NEVER_SENT, VERDICTS

# What some events do to a message with one recipient. None leaves it as it is.
Rule = Callable[[Message, Sequence[ProviderEvent]], Message | None]

_NOT_ARRIVED: frozenset[EventKind] = frozenset({"soft_bounce", "hard_bounce", "blocked", "opted_out"})
_WHO_BOUNCED = Reason("no_receipt", "One recipient bounced, and the provider does not say which.")


def placed(
    message: Message, events: Sequence[ProviderEvent], key_of: Callable[[str], str]
) -> list[ProviderEvent]:
    """Gives each event the place of the recipient that it names. Keys match an erased one too."""
    places = {one.key: place for place, one in enumerate(message.recipients)}

    def with_place(event: ProviderEvent) -> ProviderEvent:
        place = places.get(key_of(event.recipient))
        # News of another address, such as one that mail is forwarded to, is not news of everyone.
        kind = "pending" if place is None and event.kind in ("delivered", "failed") else event.kind
        return replace(event, kind=kind, place=place)

    return [with_place(event) if places and event.recipient else event for event in events]


def to_suppress(message: Message, events: Sequence[ProviderEvent]) -> list[tuple[Message, str]]:
    """The message as each person to suppress sees it, and the reason."""
    news = [(seen_by(message, one), _about(events, place)) for place, one in enumerate(message.recipients)]
    reasons = [(seen, suppression_reason(own)) for seen, own in news or [(message, list(events))]]
    return [(seen, reason) for seen, reason in reasons if reason]


def for_each(
    message: Message, events: Sequence[ProviderEvent], rule: Rule, now: float, *, polled: bool = False
) -> Message | None:
    """Applies the rule to each recipient. The message follows the first that it was sent to, who is a To.

    Other unnamed news waits for a poll, in which the provider's own list may name somebody.
    """
    if not message.recipients or message.polling is None:
        return rule(message, events)
    changed = replace(message, timeline=message.timeline.add_events(events, verdict(events), now))
    changed = changed.with_polling(unnamed=_still_unnamed(message, events))
    views = {}
    for place, one in enumerate(message.recipients):
        if one.state in NEVER_SENT:
            continue
        seen, own = seen_by(changed, one), _about(events, place)
        presumed = one.presumed and verdict(own) is None
        if verdict(own) is None and not one.left_out:
            own += [event for event in _about(events, None) if event.kind == "failed"]
            if polled and verdict(own) is None:
                seen, presumed = _presume(seen, presumed, now)
        views[place] = seen = rule(seen, own) or seen
        presumed, receipt_at = presumed and seen.state == "delivered", polling_of(seen).receipt_at
        changed = changed.with_recipient(
            place, state=seen.state, reason=seen.reason, presumed=presumed, receipt_at=receipt_at
        )
    lead = next(seen for place, seen in views.items() if not message.recipients[place].left_out)
    due = [at for seen in views.values() if (at := polling_of(seen).due_at) is not None]
    polling = replace(polling_of(lead), due_at=min(due, default=None), receipt_at=None)
    changed = replace(changed, state=lead.state, reason=lead.reason, timeline=lead.timeline, polling=polling)
    return None if changed == message else changed


def after_news(message: Message, events: Sequence[ProviderEvent], now: float) -> Message | None:
    return for_each(message, events, partial(poll_rules.after_news, now=now), now)


def needs_a_poll(message: Message, events: Sequence[ProviderEvent]) -> bool:
    return bool(message.recipients) and any(
        one.kind not in ("pending", "failed") for one in _about(events, None)
    )


def _about(events: Sequence[ProviderEvent], place: int | None) -> list[ProviderEvent]:
    return [event for event in events if event.place == place]


def _still_unnamed(message: Message, events: Sequence[ProviderEvent]) -> tuple[EventKind, ...]:
    """A bounce that names somebody explains an earlier one of its kind that did not."""
    explained = {event.kind for event in events if event.place is not None} & _NOT_ARRIVED
    new = {event.kind for event in _about(events, None)} & {*_NOT_ARRIVED, "delivered"}
    return tuple(sorted(set(polling_of(message).unnamed) - explained | new))


def _presume(seen: Message, presumed: bool, now: float) -> tuple[Message, bool]:
    """A delivery that names nobody counts for all with no verdict, unless one of them may have bounced."""
    unnamed = set(polling_of(seen).unnamed)
    if unnamed & _NOT_ARRIVED:
        return (seen.moved("unknown", now, _WHO_BOUNCED) if presumed else seen), False
    if "delivered" in unnamed and seen.state not in VERDICTS:
        return seen.moved("delivered", now), True
    return seen, presumed
