"""One search of a provider's archive for a send in doubt."""

from collections.abc import Callable
from dataclasses import dataclass

from sendledger.delivery.evidence import Evidence, neighbours
from sendledger.delivery.provider_calls import ProviderCalls
from sendledger.domain import matching, resolve_rules
from sendledger.domain.hashing import Hasher
from sendledger.domain.matching import GREY_ZONE, LATE_ARRIVAL
from sendledger.domain.message import Doubt, Message
from sendledger.domain.outcomes import Candidate
from sendledger.domain.resolve_rules import Finding, Search
from sendledger.domain.scrub import scrub_refusal
from sendledger.domain.settings import Settings
from sendledger.domain.times import DAY, after
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.base import SearchQuery
from sendledger.providers.document import Providers
from sendledger.providers.provider import Provider
from sendledger.store import Store


@dataclass(frozen=True)
class Searcher:
    evidence: Evidence
    providers: Callable[[], Providers]
    calls: ProviderCalls
    store: Store
    hasher: Hasher
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def search(
        self, provider: Provider, message: Message, doubt: Doubt, *, same_account: bool, may_miss: bool
    ) -> Candidate | Search:
        """The send's row, now claimed for this message; or what else the search showed."""
        request, send = message.request, doubt.send
        # The witness comes first: only a search begun after it was listed can be a miss.
        witness = None
        if same_account and may_miss and resolve_rules.could_miss(message, doubt, self.clock.now()):
            witness = self.evidence.search_for_witness(provider, message, doubt)
        since, until = send.at - GREY_ZONE, doubt.last_at + LATE_ARRIVAL
        query = SearchQuery(request.channel, request.to or "", message.reference, since, until, send.options)
        with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
            result = provider.search(http, query)

        finding: Finding
        if row := matching.referenced(message, result.candidates):
            return row
        if result.status != "complete":
            finding = result.status
        elif not same_account:
            finding = "other_account"
        elif (found := self._take_row(provider, message, doubt, result.candidates)) == "ambiguous":
            finding = "ambiguous"
        elif isinstance(found, Candidate):
            return found
        else:
            finding = resolve_rules.empty_search(doubt, witness, http.now)
        if finding == "account":
            self.telemetry.count("ProviderAccount")
        detail = scrub_refusal(result.detail, self.providers().secrets, None, blind=request.sensitive)
        return Search(finding, http.now, detail, after(self.clock.now(), min(result.retry_after or 0, DAY)))

    def _take_row(
        self, provider: Provider, message: Message, doubt: Doubt, candidates: tuple[Candidate, ...]
    ) -> Candidate | str | None:
        # Read after the search: any send that it saw had its lease stored by then.
        def others() -> list[Message] | None:
            found = neighbours(
                self.store, self.clock, message.request.recipient_key, doubt.send.at, doubt.last_at
            )
            return None if found is None else [other for other in found if other.id != message.id]

        rows = matching.match(message, doubt, candidates, self.hasher.text, others)
        if rows == "ambiguous":
            return "ambiguous"
        for row in rows:
            if self.store.messages.claim_provider_ids(provider.type, row.ids, message.id, self.clock.now()):
                return row
        return None
