"""Restoring records, without content, from a provider's archive. It never sends."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from sendledger.doubt.evidence import neighbours
from sendledger.doubt.matching import held_ids, open_windows
from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.intake.prepare import Preparer
from sendledger.message.copies import Copy, Reads
from sendledger.message.hashing import Hasher
from sendledger.message.record import Sending
from sendledger.message.timeline import Timeline
from sendledger.message.times import DAY
from sendledger.message.verdicts import suppressions
from sendledger.operate.whole_store import WholeStore
from sendledger.outcome.facts import facts_in
from sendledger.outcome.sources.poll import Poller
from sendledger.providers.answers import PollResult
from sendledger.providers.base import ArchivedMessage, ProviderError
from sendledger.providers.document import Providers
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider, describe
from sendledger.providers.scrub import scrub_detail
from sendledger_contract.addresses import parse_address
from sendledger_contract.errors import Conflict, Problem

Result = Literal["restored", "known", "skipped"]
_IN_FLIGHT = 60  # A send under way at an erasure may be dated a little after it.


@dataclass(frozen=True)
class Rebuilder:
    preparer: Preparer
    poller: Poller
    store: WholeStore
    hasher: Hasher
    clock: Clock

    def rebuild_page(
        self, providers: Providers, http: Session, name: str, cursor: str | None
    ) -> tuple[Counter[Result], str | None]:
        provider = _entry(providers, name)
        try:
            page = provider.adapter.archive(http, cursor)
        except Exception as error:
            said = (
                scrub_detail(str(error), providers.secrets)
                if isinstance(error, ProviderError)
                else describe(error)
            )
            raise Conflict("archive_not_read", f"{name} did not give its archive: {said}") from None
        if page is None:
            raise Problem("no_archive", f"{name} has no archive to rebuild from.", "provider")
        rows, next_cursor = page
        return Counter(in_parallel(lambda row: self._restore(provider.name, row), rows, 8)), next_cursor

    def _restore(self, provider: str, row: ArchivedMessage) -> Result:
        store, now, at = self.store, self.clock.now(), round(row.created_at, 3)
        try:
            to = parse_address(row.to, "to", row.channel)
        except Problem:
            return "skipped"
        id = self.hasher.derived_id("rebuilt", f"{provider} {row.id}")
        message = replace(
            self.preparer.new_message(id, "", to, at).with_request(expires_at=at),
            state="accepted",
            version=1,
            rebuilt=True,
            sending=Sending(provider, attempts=1),
            # One poll finds out what the archive's row does not say.
            copies=(Copy(provider, (row.id,), at, at, reads=Reads(wanted_at=now)),),
            timeline=Timeline().add("accepted", at, provider=provider).add("rebuilt", now),
        )
        if at + message.retention.days * DAY <= now:
            return "skipped"
        others = neighbours(store, self.clock, message.request.recipient_key, at, at)
        if row.id in held_ids(others or ()) or store.messages.with_provider_id(row.id):
            return "known"
        windows = (window for other in others or () for window in open_windows(other))
        if others is None or any(one.send.provider == provider and one.may_hold(at) for one in windows):
            return "skipped"
        erased_at = store.recipients.erased_at(message.request.recipient_key)
        if erased_at is not None and at <= erased_at + _IN_FLIGHT:
            for place, reason in suppressions(message, facts_in([row.state], now)):
                store.suppressions.add_for(message.with_request(to=None), place, reason, now, at, None)
            return "skipped"

        store.stage([(message, None, 0)])
        stored = store.messages.create(message, now)
        if stored.message.token != message.token:
            store.unstage([message])
            return "known"
        if row.state.kind != "pending":
            self.poller.record(stored, message.copies[0], PollResult("found", (row.state,)), now)
        return "restored"


def _entry(providers: Providers, name: str) -> Provider:
    """A vendor's name, such as the default, also means its only entry."""
    if name in providers.by_name:
        return providers.by_name[name]
    of_type = [provider for provider in providers.by_name.values() if provider.type == name]
    if len(of_type) == 1:
        return of_type[0]
    choice = f" Name one of: {', '.join(provider.name for provider in of_type)}." if of_type else ""
    detail = f"The providers document has no provider named {name}.{choice}"
    raise Problem("unknown_provider", detail, "provider")
