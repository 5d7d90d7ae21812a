"""What a provider's events mean for each of an email's several recipients."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sendledger.domain import poll_rules
from sendledger.domain.message import Message, Recipient, polling_of
from sendledger.domain.outcomes import EventKind, ProviderEvent
from sendledger.domain.poll_rules import verdict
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
    """Gives each event the place of the recipient that it names, or of the only one who was not left out.

    They are matched by key, so that an erased one is too.
    """
    if not message.recipients:
        return list(events)
    places = {one.key: place for place, one in enumerate(message.recipients)}
    sent_to = [place for place, one in enumerate(message.recipients) if message.polling and not one.left_out]

    def with_place(event: ProviderEvent) -> ProviderEvent:
        if not event.recipient:
            return replace(event, place=sent_to[0]) if len(sent_to) == 1 else event
        place = places.get(key_of(event.recipient))
        # News of another address, such as one that mail is forwarded to, is not news of everyone.
        kind = "pending" if place is None and event.kind in ("delivered", "failed") else event.kind
        return replace(event, kind=kind, place=place)

    return [with_place(event) for event in events]


def to_suppress(message: Message, events: Sequence[ProviderEvent]) -> list[tuple[Message, str]]:
    """The message as each person to suppress sees it, and the reason."""
    news = [(seen_by(message, one), _about(events, place)) for place, one in enumerate(message.recipients)]
    reasons = [(seen, poll_rules.suppression_reason(own)) for seen, own in news or [(message, list(events))]]
    return [(seen, reason) for seen, reason in reasons if reason]


def for_each(message: Message, events: Sequence[ProviderEvent], rule: Rule, now: float) -> Message | None:
    """Applies the rule to each recipient. The message follows the first that it was sent to, who is a To."""
    if not message.recipients or message.polling is None:
        return rule(message, events)
    changed = replace(message, timeline=message.timeline.add_events(events, verdict(events), now))
    # A bounce that was already named explains no other, though the provider stop reporting that one.
    known = {place for place, one in enumerate(message.recipients) if one.state in ("bounced", "failed")}
    if bounces := [one for one in events if one.kind in _NOT_ARRIVED and one.place not in known]:
        changed = changed.with_polling(unnamed_bounce=bool(_about(bounces, None)))
    if complaints := [event for event in events if event.kind == "complained"]:
        changed = changed.with_polling(unnamed_complaint=bool(_about(complaints, None)))
    views, unnamed = {}, _about(events, None)
    for place, one in enumerate(message.recipients):
        if one.state not in NEVER_SENT:
            seen, presumed = _told(seen_by(changed, one), one, _about(events, place), unnamed, rule, now)
            views[place] = seen
            changed = changed.with_recipient(
                place,
                state=seen.state,
                reason=seen.reason,
                presumed=presumed,
                receipt_at=polling_of(seen).receipt_at,
            )
    lead = next(seen for place, seen in views.items() if not message.recipients[place].left_out)
    due = [at for seen in views.values() if (at := polling_of(seen).due_at) is not None]
    polling = replace(polling_of(lead), due_at=min(due, default=None), receipt_at=None)
    changed = replace(changed, state=lead.state, reason=lead.reason, timeline=lead.timeline, polling=polling)
    return None if changed == message else changed


def after_news(message: Message, events: Sequence[ProviderEvent], now: float) -> Message | None:
    return for_each(message, events, partial(poll_rules.after_news, now=now), now)


def _told(
    seen: Message,
    recipient: Recipient,
    own: list[ProviderEvent],
    unnamed: list[ProviderEvent],
    rule: Rule,
    now: float,
) -> tuple[Message, bool]:
    """The message as this recipient now sees it, and whether their delivery is only presumed.

    A delivery or a failure that names nobody counts for all who have no verdict. A bounce counts for nobody,
    and until somebody is named it may have been anyone whose delivery was presumed.
    """
    named, in_doubt = verdict(own) is not None, polling_of(seen).unnamed_bounce
    if not named and recipient.presumed and in_doubt:
        seen = seen.moved("unknown", now, _WHO_BOUNCED)
    may_presume = not named and not recipient.left_out and seen.state not in VERDICTS
    if may_presume:
        own = own + [
            one for one in unnamed if one.kind == "failed" or (one.kind == "delivered" and not in_doubt)
        ]
    seen = rule(seen, own) or seen
    return seen, seen.state == "delivered" and not named and (may_presume or recipient.presumed)


def _about(events: Sequence[ProviderEvent], place: int | None) -> list[ProviderEvent]:
    return [event for event in events if event.place == place]
