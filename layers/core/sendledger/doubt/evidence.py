"""Our other messages as evidence about a send in doubt: is the archive up to date, and the right one?"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from sendledger.doubt.matching import GREY_ZONE, LATE_ARRIVAL
from sendledger.doubt.resolve_rules import Witness, is_witness, listed_witness
from sendledger.infra.clock import Clock
from sendledger.message.hashing import Hasher
from sendledger.message.recipients import all_but, first_known
from sendledger.message.record import Doubt, Message, Probe, Send
from sendledger.message.settings import Settings
from sendledger.message.times import DAY, HOUR
from sendledger.providers.base import PROBE_PREFIX, SearchQuery
from sendledger.providers.health.keeper import ProviderHealth
from sendledger.providers.pacing.calls import ProviderCalls
from sendledger.providers.provider import Provider
from sendledger.providers.queries import addressees, poll_query
from sendledger.store import Store
from sendledger_contract.addresses import normalised

_READ_BACKS = 2  # In case the provider has lost one.
_MAX_NEIGHBOURS = 2000
# How many records to look through on one side of the doubtful send: many where the message cannot go
# again without what we look for.
_FEW_RECORDS, _MANY_RECORDS = 300, 3000
_KEEP_WITNESS_FOR = 2 * HOUR  # One that is still not listed then may have been lost by the provider.


@dataclass(frozen=True)
class Evidence:
    calls: ProviderCalls
    health: ProviderHealth
    store: Store
    hasher: Hasher
    settings: Settings
    clock: Clock

    def same_account(self, provider: Provider, message: Message, send: Send) -> bool:
        """If the credentials have changed, the new ones must be able to read a message that the old sent."""
        if send.is_of(self.hasher.account(provider.identity)):
            return True
        messages = self.store.messages
        near = chain(messages.made_before(send.at, _MANY_RECORDS), messages.made_since(send.at, _FEW_RECORDS))
        by_old = (
            one
            for one in near
            if _accepted_like(one, message, provider) and one.copy and send.is_of(one.copy.account)
        )
        for other in islice(by_old, _READ_BACKS):
            with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
                [result] = provider.poll(http, [poll_query(other, other.copies[0], self.hasher)])
            if result.status == "found" and result.reports:
                return True
        return False

    def search_for_witness(
        self, provider: Provider, message: Message, doubt: Doubt
    ) -> tuple[Witness, Message | None]:
        """Also gives the witness to try first next time. On a busy stack the newest is never listed yet."""

        def can_be_searched(other: Message) -> bool:
            return other.copy is not None and first_known(other, other.copy.left_out) is not None

        tried: list[Message] = []
        for other in self._witnesses(provider, message, doubt, _FEW_RECORDS, can_be_searched):
            if self._is_listed(provider, other, doubt.send):
                return listed_witness(other.copies[0], doubt), other
            tried.append(other)
        recent = (
            one for one in tried if one.copy and self.clock.now() < one.copy.accepted_at + _KEEP_WITNESS_FOR
        )
        return "lagging" if tried else "none", next(recent, None)

    def new_probe(self, provider: Provider, message: Message) -> Probe | None:
        """A probe that a sink accepts is a witness, so a doubt needs no other mail to be settled."""
        channel, began = message.request.channel, self.clock.now()
        if (
            not provider.abilities.sink
            or channel != "email"
            or self.health.controls.get().holds(provider.name, channel)
        ):
            return None
        result = self.health.probe(provider, channel, message.id)
        return Probe(result.ids[0], began) if result.outcome == "accepted" else None

    def lists_probe(self, provider: Provider, message: Message, doubt: Doubt, probe: Probe) -> bool:
        since, until = probe.at - GREY_ZONE, probe.at + LATE_ARRIVAL
        query = SearchQuery(
            "email", provider.abilities.sink, PROBE_PREFIX + message.id, since, until, doubt.send.options
        )
        return self._lists(provider, query, {probe.id})

    def witness_with_event(self, provider: Provider, message: Message, doubt: Doubt) -> Message | None:
        """For a provider that pushes events, which also tell us exactly when it took each message."""

        def has_event(other: Message) -> bool:
            copy = other.copy
            return bool(copy and copy.first_pushed_at and copy.sent_at >= doubt.last_at)

        return next(self._witnesses(provider, message, doubt, _MANY_RECORDS, has_event), None)

    def _witnesses(
        self,
        provider: Provider,
        message: Message,
        doubt: Doubt,
        limit: int,
        wanted: Callable[[Message], bool],
    ) -> Iterator[Message]:
        """At most three: the one kept from last time, an early one, and the newest."""
        messages, at = self.store.messages, doubt.last_at
        accounts = (None, *doubt.send.accounts, self.hasher.account(provider.identity))
        places = (
            (stored.message for stored in messages.get_many(filter(None, [doubt.witness_id])).values()),
            chain(messages.made_since(at, limit), messages.made_before(at, _FEW_RECORDS)),
            messages.made_since(at, limit, newest_first=True),
        )
        given = set()
        for place in places:
            for other in place:
                copy = other.copy
                usable = copy and copy.account in accounts and wanted(other)
                if usable and _accepted_like(other, message, provider) and is_witness(other, message, doubt):
                    if other.id not in given:
                        given.add(other.id)
                        yield other
                    break

    def _is_listed(self, provider: Provider, witness: Message, doubtful: Send) -> bool:
        copy = witness.copies[0]
        # It was sent under the same options, such as a Postmark stream, unless they have changed since.
        present = provider.adapter.wire_options()
        for options in [doubtful.options] if present == doubtful.options else [doubtful.options, present]:
            query = search_query(witness, copy.left_out, copy.sent_at, copy.accepted_at, options, self.hasher)
            if self._lists(provider, query, set(copy.ids)):
                return True
        return False

    def _lists(self, provider: Provider, query: SearchQuery, ids: set[str]) -> bool:
        """By id, since an earlier copy of the same message has the same reference."""
        with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
            result = provider.search(http, replace(query, by_id=True))
        return any(ids.intersection(row.ids) for row in result.candidates)


def _accepted_like(other: Message, message: Message, provider: Provider) -> bool:
    """Whether this provider accepted `other` on the message's channel."""
    same_route = (other.sending.provider, other.request.channel) == (provider.name, message.request.channel)
    return same_route and other.copy is not None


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


def search_query(
    message: Message,
    without: Collection[int],
    began: float,
    ended: float,
    options: dict[str, str],
    hasher: Hasher,
) -> SearchQuery:
    """For a send that has a recipient who is not erased, and whose calls were made between these times."""
    first = all_but(message, without)[0]
    return SearchQuery(
        message.request.channel,
        addressees(message, without)[0].address,
        message.reference,
        began - GREY_ZONE,
        ended + LATE_ARRIVAL,
        options,
        None if first.address else lambda address: hasher.recipient(normalised(address)) == first.key,
        message.sending.failed_ids,
    )
