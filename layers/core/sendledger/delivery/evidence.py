"""Our other messages as evidence about a send in doubt: is the archive up to date, and the right one?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sendledger.delivery.poll import poll_query
from sendledger.delivery.provider_calls import ProviderCalls
from sendledger.domain.hashing import Hasher
from sendledger.domain.matching import GREY_ZONE, LATE_ARRIVAL
from sendledger.domain.message import Doubt, Message, Send
from sendledger.domain.resolve_rules import Witness, is_witness, listed_witness
from sendledger.domain.settings import Settings
from sendledger.domain.times import DAY
from sendledger.infra.clock import Clock
from sendledger.providers.base import SearchQuery
from sendledger.providers.provider import Provider
from sendledger.store import Store

_TRIES = 2  # Messages to ask the provider about, in case it has lost one.
_MAX_NEIGHBOURS = 2000
# How many records to look through on one side of the doubtful send: many where the message cannot go
# again without what we look for.
_FEW_RECORDS, _MANY_RECORDS = 300, 3000


@dataclass(frozen=True)
class Evidence:
    calls: ProviderCalls
    store: Store
    hasher: Hasher
    settings: Settings
    clock: Clock

    def same_account(self, provider: Provider, message: Message, send: Send) -> bool:
        """If the credentials have changed, the new ones must be able to read a message that the old sent."""
        if send.account in (None, self.hasher.account(provider.identity)):
            return True
        accepted = self._accepted(provider, message, send.at, later=_FEW_RECORDS, earlier=_MANY_RECORDS)
        by_old = (one for one in accepted if one.polling and one.polling.account == send.account)
        for other in islice(by_old, _TRIES):
            with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
                [result] = provider.poll(http, [poll_query(other)])
            if result.status == "found" and result.events:
                return True
        return False

    def search_for_witness(self, provider: Provider, message: Message, doubt: Doubt) -> Witness:
        witnesses = list(islice(self._witnesses(provider, message, doubt, _FEW_RECORDS), _TRIES))
        for other in witnesses:
            polling, request = other.polling, other.request
            assert polling is not None
            since, until = polling.sent_at - GREY_ZONE, polling.accepted_at + LATE_ARRIVAL
            query = SearchQuery(
                request.channel, request.to or "", other.reference, since, until, doubt.send.options
            )
            with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
                result = provider.search(http, query)
            if any(set(row.ids) & set(polling.ids) for row in result.candidates):
                return listed_witness(polling, doubt)
        return "not_listed" if witnesses else "none"

    def witness_event_at(self, provider: Provider, message: Message, doubt: Doubt) -> float | None:
        """When we handled an event of a witness, for a provider that pushes events."""
        witnesses = self._witnesses(provider, message, doubt, _MANY_RECORDS)
        times = (one.polling.first_event_at for one in witnesses if one.polling)
        return min(islice(filter(None, times), _TRIES), default=None)

    def _witnesses(self, provider: Provider, message: Message, doubt: Doubt, limit: int) -> Iterator[Message]:
        accounts = (None, doubt.send.account, self.hasher.account(provider.identity))
        for other in self._accepted(provider, message, doubt.last_at, later=limit, earlier=_FEW_RECORDS):
            if other.polling and other.polling.account in accounts and is_witness(other, message, doubt):
                yield other

    def _accepted(
        self, provider: Provider, message: Message, at: float, *, later: int, earlier: int
    ) -> Iterator[Message]:
        """Messages made around that time, on the same channel, that the provider should be able to show."""
        for other in self.store.messages.around(at, later, earlier):
            if (
                other.polling
                and (other.sending.provider, other.request.channel)
                == (provider.name, message.request.channel)
                and other.state != "orphaned"
                and not other.erased
            ):
                yield other


def neighbours(
    store: Store, clock: Clock, recipient_key: str, start: float, end: float
) -> list[Message] | None:
    """Our messages to a recipient that could have been sent around then; None if some cannot be known."""
    margin = 2 * LATE_ARRIVAL
    near = []
    for pointer in store.recipients.pointers(recipient_key):
        if pointer.due_at <= end + margin and pointer.expires_at >= start - margin:
            near.append(pointer)
        if len(near) > _MAX_NEIGHBOURS:
            return None
    records = store.messages.get_many(pointer.id for pointer in near)
    # A young pointer with no record is a request that was never stored. An old one's record may have lapsed.
    if any(one.id not in records and one.due_at + one.retain_days * DAY <= clock.now() for one in near):
        return None
    return [stored.message for stored in records.values()]
