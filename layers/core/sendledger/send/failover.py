"""Which provider a message goes by, or how long it waits for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sendledger.message.doubt_schedule import has_live_key
from sendledger.message.reasons import Reason
from sendledger.message.record import Message
from sendledger.message.times import HOUR, RECHECK, after
from sendledger.providers.health.rules import Standing

# With this many seconds to live, a message tries a provider that is down. A run of the drain falls inside it.
LAST_CHANCE = 90


@dataclass(frozen=True)
class Offer:
    """A provider that could take a message, and on what terms."""

    provider: str
    sender: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    idempotency_window: int = 0
    price: int = 0
    account: str | None = None
    adjusted: str = ""  # The names of what is changed or left out, for the timeline.
    may_drop: bool = False  # For one recipient's sake, it may send to none of them.


@dataclass(frozen=True)
class Go:
    offer: Offer
    is_trial: bool = False  # The provider is down. Only the worker that wins the trial may call it.
    mail_waits: bool = False  # No other provider is doing its work.
    passed_over: str | None = None  # The provider that would come first, were it healthy.
    may_come_back: bool = False  # As in a `Send`.


@dataclass(frozen=True)
class Wait:
    until: float
    reason: Reason | None = None
    down: tuple[str, ...] = ()  # The return of any of these providers ends the wait early.


def free_at(message: Message, provider: str) -> float:
    refusals = message.sending.refusals.get(provider)
    return refusals.until if refusals else 0


def last_failed_at(message: Message) -> float:
    sending = message.sending
    return max(
        [0, *(one.until for one in sending.refusals.values()), *(one.last_at for one in sending.doubts)]
    )


def choose(
    message: Message, offers: Sequence[Offer], standing_of: Callable[[str], Standing], now: float
) -> Go | Wait:
    """For a replay, `offers` is that of its send alone."""
    request, standings = message.request, {offer.provider: standing_of(offer.provider) for offer in offers}
    out = tuple(name for name, one in standings.items() if one.paused or one.health.down)
    mail_waits, last_chance_at = len(out) == len(offers), after(request.expires_at, -LAST_CHANCE)
    calls_made = message.sending.attempts - (message.sending.lease is not None)
    # Where a call could make a second copy, there is one last chance and no more.
    had_it = any(
        one.last_at >= last_chance_at and not has_live_key(one, now) for one in message.sending.doubts
    )
    cannot_wait = (now >= last_chance_at and not had_it) or (request.essential and not calls_made)
    has_another = request.channel == "sms" and len(offers) > 1
    free = [offer for offer in _in_turn(message, offers) if free_at(message, offer.provider) <= now]
    for offer in sorted(free, key=lambda one: now < standings[one.provider].health.avoid_until):
        health, paused = standings[offer.provider]
        passed_over = None if offer is free[0] else free[0].provider
        go = Go(offer, passed_over=passed_over, may_come_back=has_another or offer.may_drop)
        if offer.provider not in out or (mail_waits and cannot_wait and not paused):
            return go
        # A failed trial can cost a message half an hour, or under `hold` its only send.
        can_afford = request.on_unknown != "hold" and (request.expires_at - now >= HOUR or not health.misled)
        if not paused and health.trial_is_due(now, mail_waits=mail_waits) and (mail_waits or can_afford):
            return replace(go, is_trial=True, mail_waits=mail_waits)
    times = [free_at(message, offer.provider) for offer in offers]
    if not out:
        return Wait(min(at for at in times if at > now))
    names = " or ".join(out)
    reason = Reason("provider_down", f"Waiting for {names} to work again.")
    if all(standings[name].health.refused_at for name in out):
        own = message.reason if message.reason and message.reason.code == "provider_account" else None
        reason = own or Reason("provider_account", f"{names} is refusing our key or account.")
    if all(standings[name].paused for name in out):
        reason = Reason(
            "paused", f"Sending by {names} is paused. Run `sendledger resume --provider {out[0]}`."
        )
    return Wait(min(at for at in (*times, after(now, RECHECK), last_chance_at) if at > now), reason, out)


def for_a_repeat(message: Message, offers: Sequence[Offer], now: float) -> list[Offer]:
    """Less those at which a send is in doubt under a live key: its replay makes a copy if none was made."""
    keyed = [doubt.send for doubt in message.sending.doubts if has_live_key(doubt, now)]
    return [
        offer
        for offer in offers
        if not any(send.provider == offer.provider and send.is_of(offer.account) for send in keyed)
    ]


def _in_turn(message: Message, offers: Sequence[Offer]) -> Sequence[Offer]:
    """A repeat starts with the provider after the one that left it in doubt."""
    names, doubts = [offer.provider for offer in offers], message.sending.doubts
    turn = names.index(doubts[-1].send.provider) + 1 if doubts and doubts[-1].send.provider in names else 0
    return [*offers[turn:], *offers[:turn]]
