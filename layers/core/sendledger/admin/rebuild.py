"""Restoring records, without content, from a provider's archive. It never sends."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from sendledger.delivery.poll import record_reading
from sendledger.delivery.prepare import new_message
from sendledger.delivery.resolve import neighbours
from sendledger.delivery.work import Work, in_parallel
from sendledger.domain.addresses import parse_address
from sendledger.domain.errors import Conflict, Problem
from sendledger.domain.message import Acceptance, Entry
from sendledger.domain.outcomes import PollResult
from sendledger.domain.poll_rules import suppression_reason, verdict
from sendledger.domain.resolve_rules import could_own, held_ids
from sendledger.domain.scrub import scrub_detail
from sendledger.domain.times import DAY
from sendledger.providers.base import ArchivedMessage, ProviderError
from sendledger.providers.provider import describe

Result = Literal["restored", "known", "skipped"]
_IN_FLIGHT = 60  # A send under way at an erasure may be dated a little after it.


def rebuild_page(work: Work, name: str, cursor: str | None) -> tuple[Counter[Result], str | None]:
    providers = work.runtime.providers()
    provider = providers.by_name.get(name)
    if provider is None:
        raise Problem("unknown_provider", f"The providers document has no provider named {name}.", "provider")
    try:
        page = provider.adapter.archive(work.session(work.settings.read_timeout_seconds), cursor)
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
    return Counter(in_parallel(lambda row: _restore(work, name, row), rows, 8)), next_cursor


def _restore(work: Work, provider: str, row: ArchivedMessage) -> Result:
    store, now, at = work.store, work.now(), round(row.created_at, 3)
    try:
        to = parse_address(row.to, "to", row.channel)
    except Problem:
        return "skipped"
    message = replace(
        new_message(work, work.runtime.hasher.derived_id("rebuilt", f"{provider} {row.id}"), "", to, at),
        state="accepted",
        version=1,
        expires_at=at,
        rebuilt=True,
        provider=provider,
        attempts=1,
        acceptance=Acceptance((row.id,), at, at),
        read_at=now,  # One read finds out what the archive's row does not say.
        timeline=(Entry(at, "accepted", {"provider": provider}), Entry(now, "rebuilt")),
    )
    if at + message.retain_days * DAY <= now:
        return "skipped"
    others = neighbours(work, message.recipient_key, at, at)
    if row.id in held_ids(others or (), provider) or store.messages.with_provider_id(row.id):
        return "known"
    if others is None or any(could_own(other, provider, at) for other in others):
        return "skipped"
    erased_at = store.recipients.erased_at(message.recipient_key)
    if erased_at is not None and at <= erased_at + _IN_FLIGHT:
        if reason := suppression_reason([row.state]):
            store.suppressions.add_for(replace(message, to=None), reason, now)
        return "skipped"

    store.stage([(message, None, 0)])
    stored = store.messages.create(message, now)
    if stored.message.token != message.token:
        store.unstage([message])
        return "known"
    if verdict([row.state]):
        record_reading(work, stored, PollResult("found", (row.state,)), now)
    return "restored"
