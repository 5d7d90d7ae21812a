"""The first step with whatever a provider says of a message: whom it names, and whom that suppresses."""

from collections.abc import Sequence
from dataclasses import dataclass

from sendledger.domain import recipient_news
from sendledger.domain.hashing import Hasher
from sendledger.domain.message import Message
from sendledger.domain.outcomes import ProviderEvent
from sendledger.infra.clock import Clock
from sendledger.store.suppressions import Suppressions
from sendledger_contract.addresses import normalised


@dataclass(frozen=True)
class News:
    suppressions: Suppressions
    hasher: Hasher
    clock: Clock

    def take(self, message: Message, events: Sequence[ProviderEvent]) -> tuple[ProviderEvent, ...]:
        """Gives the events with their recipients' places.

        Entries are stored before the verdict is. A bounced message is not polled again, so a crash in between
        would lose them, and whoever hears of the verdict must find the address blocked.
        """
        placed = recipient_news.placed(message, events, self.key_of)
        for seen, reason in recipient_news.to_suppress(message, placed):
            self.suppressions.add_for(seen, reason, self.clock.now())
        return tuple(placed)

    def key_of(self, address: str) -> str:
        return self.hasher.recipient(normalised(address))
