"""Which providers could take a message."""

from sendledger.domain.content import Content
from sendledger.domain.errors import Problem
from sendledger.domain.failover import Offer
from sendledger.domain.hashing import Hasher
from sendledger.domain.message import Message
from sendledger.domain.reasons import Reason
from sendledger.domain.schedule import Ladder
from sendledger.domain.settings import Settings
from sendledger.providers.document import Providers
from sendledger.providers.provider import Provider


def millionths(usd: float) -> int:
    return round(usd * 1_000_000)


def offers_for(providers: Providers, hasher: Hasher, message: Message, content: Content) -> list[Offer]:
    """In order of preference."""
    offers = []
    for provider in providers.route(message.request.channel, message.request.pinned_provider):
        abilities = provider.abilities
        sender = content.sender or providers.sender(provider, message.request.channel, message.request.region)
        if (sender or not abilities.needs_sender) and not provider.cannot_carry(
            message.request.to or "", content
        ):
            price = (
                message.sending.price
                if message.request.channel == "sms"
                else millionths(abilities.email_price_usd)
            )
            options = provider.adapter.wire_options()
            account = hasher.account(provider.identity)
            offers.append(Offer(provider.name, sender, options, abilities.idempotency_window, price, account))
    return offers


def why_no_offer(providers: Providers, message: Message) -> Reason:
    if providers.route(message.request.channel, message.request.pinned_provider):
        detail = f"No {message.request.channel} provider has a `from` for it and can carry its content."
    else:
        detail = (
            providers.fault or f"The providers secret names no provider for this {message.request.channel}."
        )
    return Reason("provider_not_configured", f"{detail} Run `sendledger configure`.")


def check_route(providers: Providers, message: Message, content: Content) -> None:
    """Refuses what no configured provider could ever take. With none configured, a message waits."""
    channel, pinned = message.request.channel, message.request.pinned_provider
    route = providers.route(channel, pinned)
    if pinned and providers.by_name and not route:
        detail = f"The providers document has no {channel} provider named {pinned}."
        raise Problem("unknown_provider", detail, "provider")
    faults = [provider.cannot_carry(message.request.to or "", content) for provider in route]
    if faults and all(faults):
        names = ", ".join(provider.name for provider in route)
        raise Problem("unsupported_feature", f"This `{faults[0]}` cannot be carried by {names}.", faults[0])


def ladder_for(provider: Provider | None, settings: Settings) -> Ladder:
    return (provider and provider.abilities.ladder) or settings.poll_ladder
