"""The next step for a send in doubt: a replay under its key, or a search of the provider's archive."""

from sendledger.delivery.send import barred, load_content, replay
from sendledger.delivery.work import Work
from sendledger.domain import resolve_rules, send_rules
from sendledger.domain.message import Doubt, Message
from sendledger.domain.outcomes import Candidate, SearchResult
from sendledger.domain.resolve_rules import GREY_ZONE, LATE_ARRIVAL, Finding
from sendledger.domain.schedule import LAST_TRY
from sendledger.domain.scrub import scrub_refusal
from sendledger.domain.times import DAY, MINUTE, after
from sendledger.providers.base import SearchQuery
from sendledger.providers.provider import Provider
from sendledger.store.records import Stored

_MAX_NEIGHBOURS = 2000
_MISSING_PROVIDER_PACE = 5 * MINUTE


def resolve(work: Work, stored: Stored, doubt: Doubt) -> Stored:
    message, now = stored.message, work.now()
    provider = work.runtime.providers().by_name.get(doubt.send.provider)

    def look_again(at: float | None) -> Stored:
        return work.change(stored, lambda m, _: resolve_rules.reschedule(m, doubt, at))

    if provider is None and now < doubt.since + LAST_TRY:
        work.telemetry.count("ProviderAccount")
        return look_again(after(now, _MISSING_PROVIDER_PACE))
    if provider is None:
        return look_again(None)

    if (
        provider.abilities.idempotency_window
        and resolve_rules.may_replay(message, doubt, now)
        and not barred(work, message)
    ):
        if (free_at := send_rules.free_at(message, provider.name)) > now:
            return look_again(min(free_at, after(now, DAY)))
        if content := load_content(work, message):
            return replay(work, stored, doubt, content)
    if message.to is None or message.channel not in provider.abilities.searchable:
        return look_again(None)
    return _search(work, stored, doubt, provider, message.to)


def _search(work: Work, stored: Stored, doubt: Doubt, provider: Provider, to: str) -> Stored:
    message = stored.message
    query = SearchQuery(
        message.channel,
        to,
        message.reference,
        doubt.send.at - GREY_ZONE,
        doubt.last_at + LATE_ARRIVAL,
        doubt.send.options,
    )
    with work.reading(provider) as http:
        result = provider.search(http, query)
    found = _judge(work, message, doubt, result)
    if isinstance(found, Candidate):
        ids = found.ids
        if work.store.messages.claim_provider_ids(provider.name, ids, message.id, work.now()):
            return work.change(
                stored, lambda m, now: send_rules.accept(m, doubt.send, ids, work.ladder(provider), now)
            )
        found = "ambiguous"
    if found == "account":
        work.telemetry.count("ProviderAccount")
    finding, detail = (
        found,
        scrub_refusal(result.detail, work.runtime.providers().secrets, None, blind=message.sensitive),
    )
    not_before = after(work.now(), min(result.retry_after or 0, DAY))
    return work.change(
        stored, lambda m, now: resolve_rules.searched(m, doubt, finding, detail, http.now, not_before, now)
    )


def _judge(work: Work, message: Message, doubt: Doubt, result: SearchResult) -> Candidate | Finding:
    if result.status != "complete":
        return resolve_rules.referenced(message, result.candidates) or result.status

    # Read after the search: any send that it saw had its lease stored by then.
    def others() -> list[Message] | None:
        found = neighbours(work, message.recipient_key, doubt.send.at, doubt.last_at)
        return None if found is None else [other for other in found if other.id != message.id]

    return resolve_rules.match(message, doubt, result.candidates, work.runtime.hasher.text, others)


def neighbours(work: Work, recipient_key: str, start: float, end: float) -> list[Message] | None:
    """Our messages to a recipient that could have been sent around then; None if some cannot be known."""
    margin = 2 * LATE_ARRIVAL
    near = []
    for pointer in work.store.recipients.pointers(recipient_key):
        if pointer.due_at <= end + margin and pointer.expires_at >= start - margin:
            near.append(pointer)
        if len(near) > _MAX_NEIGHBOURS:
            return None
    records = work.store.messages.get_many(pointer.id for pointer in near)
    # A young pointer with no record is a request that was never stored. An old one's record may have lapsed.
    if any(one.id not in records and one.due_at + one.retain_days * DAY <= work.now() for one in near):
        return None
    return [stored.message for stored in records.values()]
