"""Which providers could take a message."""

from sendledger.delivery.work import Work
from sendledger.domain.content import Content
from sendledger.domain.errors import Problem
from sendledger.domain.message import Lease, Message, Reason
from sendledger.domain.outcomes import SendResult
from sendledger.domain.send_rules import Offer, open_offers
from sendledger.providers.document import Providers
from sendledger.store.controls import ControlsView


def millionths(usd: float) -> int:
    return round(usd * 1_000_000)


def offers_for(providers: Providers, message: Message, content: Content) -> list[Offer]:
    """In order of preference."""
    offers = []
    for provider in providers.route(message.channel, message.pinned):
        abilities = provider.abilities
        sender = content.sender or providers.sender(provider, message.channel, message.region)
        if (sender or not abilities.needs_sender) and not provider.cannot_carry(message.to or "", content):
            price = message.price if message.channel == "sms" else millionths(abilities.email_price_usd)
            options = provider.adapter.wire_options()
            offers.append(Offer(provider.name, sender, options, abilities.idempotency_window, price))
    return offers


def why_no_offer(providers: Providers, message: Message) -> Reason:
    if providers.route(message.channel, message.pinned):
        detail = f"No {message.channel} provider has a `from` for it and can carry its content."
    else:
        detail = providers.fault or f"The providers secret names no provider for this {message.channel}."
    return Reason("provider_not_configured", f"{detail} Run `sendledger configure`.")


def check_route(providers: Providers, message: Message, content: Content) -> None:
    """Refuses what no configured provider could ever take. With none configured, a message waits."""
    route = providers.route(message.channel, message.pinned)
    if message.pinned and providers.by_name and not route:
        detail = f"The providers document has no {message.channel} provider named {message.pinned}."
        raise Problem("unknown_provider", detail, "provider")
    faults = [provider.cannot_carry(message.to or "", content) for provider in route]
    if faults and all(faults):
        names = ", ".join(provider.name for provider in route)
        raise Problem("unsupported_feature", f"This `{faults[0]}` cannot be carried by {names}.", faults[0])


def stand_in(
    work: Work, message: Message, lease: Lease, offers: list[Offer], controls: ControlsView
) -> Offer | None:
    """Another provider to use, if the leased one keeps failing and this message is not its probe."""
    name, channel, now = lease.send.provider, message.channel, work.now()
    health = controls.health(name, channel)
    if lease.is_replay or not health.failing:
        return None
    others = (offer for offer in open_offers(message, offers, now) if offer.provider != name)
    other = next(
        (offer for offer in others if not controls.health(offer.provider, channel).benched(now)), None
    )
    if other is None or (not health.benched(now) and work.store.controls.claim_probe(name, channel, now)):
        return None
    return other


def note_health(
    work: Work, providers: Providers, message: Message, name: str, result: SendResult, controls: ControlsView
) -> None:
    if len(providers.route(message.channel)) < 2:
        return
    with work.best_effort("noting a provider's health"):
        if result.outcome in ("retry", "account", "unknown"):
            work.store.controls.note_failure(name, message.channel, work.now())
        elif controls.health(name, message.channel).failures:
            work.store.controls.note_recovery(name, message.channel)
