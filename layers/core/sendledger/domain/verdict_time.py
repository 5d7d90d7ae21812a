"""When a message met its outcome, for people to read. A poll may have brought the news much later."""

from sendledger.domain.message import Message
from sendledger.domain.outcomes import EventKind
from sendledger.domain.reasons import ReasonCode
from sendledger.domain.recipients import seen_by
from sendledger.domain.timeline import PROVIDER_EVENT
from sendledger_contract.states import VERDICTS

_KINDS: dict[ReasonCode, tuple[EventKind, ...]] = {
    "complaint": ("complained",),
    "hard_bounce": ("hard_bounce",),
    "soft_bounce": ("soft_bounce", "bounce_or_auto_reply"),
    "opt_out": ("opted_out",),
    "provider_list": ("blocked",),
    "undelivered": ("failed",),
}


def verdict_at(message: Message) -> float | None:
    """The provider's time where it gave one, and else when we learned of the verdict."""
    if message.state not in VERDICTS:
        return None
    # Of several recipients, the state follows the first who was sent to. A lone one's events name nobody.
    place = next((place for place, one in enumerate(message.recipients) if not one.left_out), None)
    learned = [one.at for one in message.timeline.entries if one.type == message.state]
    return _told_at(message, place) or max(learned, default=message.retention.ended_at)


def recipient_verdict_at(message: Message, place: int) -> float | None:
    """Of several recipients, None for one whom the provider's news did not name."""
    if not message.recipients:
        return verdict_at(message)
    seen = seen_by(message, message.recipients[place])
    return _told_at(seen, place) if seen.state in VERDICTS else None


def _told_at(message: Message, place: int | None) -> float | None:
    kinds = _KINDS.get(message.reason.code, ()) if message.reason else ("delivered",)
    events = (one for one in message.timeline.entries if one.type == PROVIDER_EVENT)
    told = (one for one in events if one.detail.get("recipient") == place and one.detail.get("kind") in kinds)
    # The first, since an open or a click also counts as a delivery.
    return min((one.at for one in told), default=None)
