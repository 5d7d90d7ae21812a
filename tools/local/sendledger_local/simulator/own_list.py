"""A provider's own suppression list, which blocks later sends until an entry is lifted."""

from collections import defaultdict
from dataclasses import dataclass

from sendledger_local.simulator.records import Copy, Draft, ReceiptKind


@dataclass(frozen=True)
class Listing:
    kind: ReceiptKind  # Its cause.
    at: float
    scope: str | None = None  # See `scope_of`. None blocks every send.
    copy: Copy | None = None
    spelling: str = ""  # Of the address, where that is not lower case.


def scope_of(draft: Draft) -> str | None:
    """Postmark keeps a list for each stream, and Twilio one for each sender."""
    return draft.sender if draft.channel == "sms" else draft.stream


class OwnList:
    """By address in lower case, since a provider blocks every spelling."""

    def __init__(self) -> None:
        self._listings: dict[str, list[Listing]] = defaultdict(list)

    def add(self, address: str, listing: Listing) -> None:
        """It takes effect at its time, which may be still to come."""
        self._listings[address].append(listing)

    def find(self, address: str, now: float, scope: str | None = None) -> list[Listing]:
        """With no `scope`, those of every scope."""
        listed = (each for each in self._listings.get(address, ()) if each.at <= now)
        return [each for each in listed if scope is None or each.scope in (None, scope)]

    def addresses(self) -> list[str]:
        return list(self._listings)

    def lift(self, address: str, listings: list[Listing]) -> None:
        self._listings[address] = [each for each in self._listings[address] if each not in listings]
