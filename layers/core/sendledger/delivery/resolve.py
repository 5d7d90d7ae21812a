"""The next step for a send in doubt: a replay under its key, or a search of the provider's archive."""

from collections.abc import Callable
from dataclasses import dataclass

from sendledger.delivery.provider_calls import ProviderCalls
from sendledger.delivery.records import RecordWriter
from sendledger.delivery.routing import ladder_for
from sendledger.delivery.send import Sender
from sendledger.domain import doubt_schedule, resolve_rules, send_rules
from sendledger.domain.doubt_schedule import Finding
from sendledger.domain.hashing import Hasher
from sendledger.domain.message import Doubt, Message
from sendledger.domain.outcomes import Candidate, SearchResult
from sendledger.domain.resolve_rules import GREY_ZONE, LATE_ARRIVAL
from sendledger.domain.schedule import LAST_TRY
from sendledger.domain.scrub import scrub_refusal
from sendledger.domain.settings import Settings
from sendledger.domain.times import DAY, MINUTE, after
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.base import SearchQuery
from sendledger.providers.document import Providers
from sendledger.providers.provider import Provider
from sendledger.store import Store
from sendledger.store.records import Stored

_MAX_NEIGHBOURS = 2000
_MISSING_PROVIDER_PACE = 5 * MINUTE


@dataclass(frozen=True)
class Resolver:
    sender: Sender
    providers: Callable[[], Providers]
    calls: ProviderCalls
    records: RecordWriter
    store: Store
    hasher: Hasher
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def resolve(self, stored: Stored, doubt: Doubt) -> Stored:
        message, now = stored.message, self.clock.now()
        provider = self.providers().by_name.get(doubt.send.provider)

        def look_again(at: float | None) -> Stored:
            return self.records.change(stored, lambda m, _: resolve_rules.reschedule(m, doubt, at))

        if provider is None and now < doubt.since + LAST_TRY:
            self.telemetry.count("ProviderAccount")
            return look_again(after(now, _MISSING_PROVIDER_PACE))
        if provider is None:
            return look_again(None)

        if (
            provider.abilities.idempotency_window
            and doubt_schedule.may_replay(message, doubt, now)
            and not send_rules.why_refused(message, self.settings, now)
        ):
            if (free_at := send_rules.free_at(message, provider.name)) > now:
                return look_again(min(free_at, after(now, DAY)))
            if content := self.sender.load_content(message):
                return self.sender.replay(stored, doubt, content)
        if message.request.to is None or message.request.channel not in provider.abilities.searchable:
            return look_again(None)
        return self._search(stored, doubt, provider, message.request.to)

    def _search(self, stored: Stored, doubt: Doubt, provider: Provider, to: str) -> Stored:
        message = stored.message
        query = SearchQuery(
            message.request.channel,
            to,
            message.reference,
            doubt.send.at - GREY_ZONE,
            doubt.last_at + LATE_ARRIVAL,
            doubt.send.options,
        )
        with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
            result = provider.search(http, query)
        found = self._judge(message, doubt, result)
        if isinstance(found, Candidate):
            ids, ladder = found.ids, ladder_for(provider, self.settings)
            if self.store.messages.claim_provider_ids(provider.name, ids, message.id, self.clock.now()):
                return self.records.change(
                    stored, lambda m, now: send_rules.accept(m, doubt.send, ids, ladder, now)
                )
            found = "ambiguous"
        if found == "account":
            self.telemetry.count("ProviderAccount")
        finding = found
        detail = scrub_refusal(result.detail, self.providers().secrets, None, blind=message.request.sensitive)
        not_before = after(self.clock.now(), min(result.retry_after or 0, DAY))
        return self.records.change(
            stored,
            lambda m, now: resolve_rules.searched(m, doubt, finding, detail, http.now, not_before, now),
        )

    def _judge(self, message: Message, doubt: Doubt, result: SearchResult) -> Candidate | Finding:
        if result.status != "complete":
            return resolve_rules.referenced(message, result.candidates) or result.status

        # Read after the search: any send that it saw had its lease stored by then.
        def others() -> list[Message] | None:
            key = message.request.recipient_key
            found = neighbours(self.store, self.clock, key, doubt.send.at, doubt.last_at)
            return None if found is None else [other for other in found if other.id != message.id]

        return resolve_rules.match(message, doubt, result.candidates, self.hasher.text, others)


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
