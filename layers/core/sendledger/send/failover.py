"""Which provider a message goes by, or how long it waits for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sendledger.message.reasons import Reason
from sendledger.message.record import Message
from sendledger.message.times import HOUR, RECHECK, after
from sendledger.providers.health.rules import Health, take_trial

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


@dataclass(frozen=True)
class Go:
    offer: Offer
    is_trial: bool = False  # The provider is down. Only the worker that wins the trial may call it.
    messages_wait: bool = False  # No other provider is doing its work.
    passed_over: str | None = None  # The provider that would come first, were it healthy.


@dataclass(frozen=True)
class Wait:
    until: float
    reason: Reason | None = None
    down: tuple[str, ...] = ()  # The return of any of these providers ends the wait early.


def free_at(message: Message, provider: str) -> float:
    refusals = message.sending.refusals.get(provider)
    return refusals.until if refusals else 0


def may_be_trial(message: Message) -> bool:
    """One that has failed before may be at fault itself, so it is a trial only when the drain picks it."""
    sending = message.sending
    return not sending.attempts or (bool(sending.down) and sending.wait_until is None)


def last_failed_at(message: Message) -> float:
    sending = message.sending
    return max(
        [0, *(one.until for one in sending.refusals.values()), *(one.last_at for one in sending.doubts)]
    )


def choose(
    message: Message,
    offers: Sequence[Offer],
    health_of: Callable[[str], Health],
    now: float,
    *,
    trial: bool,
) -> Go | Wait:
    """`trial` says whether the message may be a trial, if one is due."""
    request = message.request
    down = tuple(offer.provider for offer in offers if health_of(offer.provider).down)
    all_down = len(down) == len(offers)
    last_chance_at = after(request.expires_at, -LAST_CHANCE)
    # A failed trial can cost a message half an hour, or under `hold` its only send.
    can_afford_trial = request.expires_at - now >= HOUR and request.on_unknown != "hold"
    free = [offer for offer in _in_turn(message, offers) if free_at(message, offer.provider) <= now]
    for offer in sorted(free, key=lambda one: now < health_of(one.provider).avoid_until):
        if offer.provider not in down or (all_down and now >= last_chance_at):
            return Go(offer, passed_over=None if offer is free[0] else free[0].provider)
        trial_is_due = take_trial(health_of(offer.provider), now, messages_wait=all_down)
        if trial and trial_is_due and (all_down or can_afford_trial):
            return Go(offer, is_trial=True, messages_wait=all_down)
    times = [free_at(message, offer.provider) for offer in offers]
    if down:
        times += [after(now, RECHECK), last_chance_at]
    reason = Reason("provider_down", f"Waiting for {' or '.join(down)} to work again.") if down else None
    return Wait(min(at for at in times if at > now), reason, down)


def _in_turn(message: Message, offers: Sequence[Offer]) -> Sequence[Offer]:
    """A repeat starts with the provider after the one that left it in doubt."""
    names, doubts = [offer.provider for offer in offers], message.sending.doubts
    turn = names.index(doubts[-1].send.provider) + 1 if doubts and doubts[-1].send.provider in names else 0
    return [*offers[turn:], *offers[:turn]]
