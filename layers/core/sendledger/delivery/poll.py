"""Asking the provider what became of messages that it accepted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sendledger.delivery.deadline import OutOfTime
from sendledger.delivery.feed_cover import FeedCover
from sendledger.delivery.news import News
from sendledger.delivery.provider_calls import ProviderCalls
from sendledger.delivery.provider_health import ProviderHealth
from sendledger.delivery.provider_queries import poll_query
from sendledger.delivery.records import RecordWriter
from sendledger.delivery.routing import ladder_for
from sendledger.domain import poll_rules, recipient_news
from sendledger.domain.message import Message
from sendledger.domain.outcomes import PollResult, ProviderEvent
from sendledger.domain.priority import poll_rank
from sendledger.domain.scrub import scrub_poll
from sendledger.domain.settings import Settings
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.document import Providers
from sendledger.providers.provider import Provider
from sendledger.store import Store
from sendledger.store.records import Stored

QUICK_POLL_SECONDS = 2
_NO_PROVIDER = PollResult("account", detail="Its provider is not in the providers document.")


@dataclass(frozen=True)
class Poller:
    providers: Callable[[], Providers]
    calls: ProviderCalls
    records: RecordWriter
    health: ProviderHealth
    cover: FeedCover
    news: News
    store: Store
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def poll(self, batch: Sequence[Stored]) -> list[Stored]:
        """One poll for messages that one provider took, whether or not it is still in `via`."""
        provider, began = self._provider_of(batch[0].message), self.clock.now()
        results = [_NO_PROVIDER] * len(batch)
        if provider:
            rank = poll_rank(batch[0].message)
            with self.calls.reading(provider, self.settings.read_timeout_seconds, rank=rank) as http:
                began = http.now
                results = provider.poll(http, [poll_query(stored.message) for stored in batch])
        if any(result.status == "account" for result in results):
            self.telemetry.count("ProviderAccount")
        return [self.record(stored, result, began) for stored, result in zip(batch, results, strict=True)]

    def quick_poll(self, stored: Stored, max_wait: float, *, even_if_scarce: bool = False) -> Stored | None:
        """An extra poll, off the ladder and on a short deadline. Only a verdict is recorded.

        It waits `max_wait` seconds at most for the rate limit, and returns None if it did not even try.
        """
        provider = self._provider_of(stored.message)
        if provider is None or (provider.abilities.scarce_reads and not even_if_scarce):
            return None
        seconds = min(QUICK_POLL_SECONDS, self.settings.read_timeout_seconds)
        with suppress(OutOfTime):
            with self.calls.reading(provider, seconds, max_wait) as http:
                [result] = provider.poll(http, [poll_query(stored.message)])
            return self.record(stored, result, http.now) if poll_rules.verdict(result.events) else stored
        return stored

    def record(
        self,
        stored: Stored,
        result: PollResult,
        began: float,
        then: Callable[[Message], Message] | None = None,
    ) -> Stored:
        """`then` makes a further change in the same write."""
        provider = self._provider_of(stored.message)
        ladder, result = ladder_for(provider, self.settings), self._before_verdict(stored, result)
        delivered_email = stored.message.request.channel == "email" and any(
            event.kind == "delivered" for event in result.events
        )
        # A feed's row may not say which of several recipients it is about.
        feed_works = delivered_email and not stored.message.recipients and self.cover.covers(provider)

        def rule(message: Message, now: float) -> Message | None:
            def after_poll(seen: Message, events: Sequence[ProviderEvent]) -> Message | None:
                own = replace(result, events=tuple(events))
                return poll_rules.after_poll(seen, own, ladder, self.settings, began, now, feed_works)

            polled = recipient_news.for_each(message, result.events, after_poll, now)
            return then(polled) if polled and then else polled

        return self.records.change(stored, rule)

    def record_news(self, stored: Stored, event: ProviderEvent) -> Stored:
        """For a final verdict from a feed, whether or not a poll is still to come."""
        events = self._before_verdict(stored, PollResult("found", (event,))).events
        return self.records.change(stored, lambda m, now: recipient_news.after_news(m, events, now))

    def _before_verdict(self, stored: Stored, result: PollResult) -> PollResult:
        """Stores what must not be lost, and gives the result scrubbed."""
        result = self.scrubbed(stored.message, result)
        if any(event.account_fault for event in result.events):
            self.health.note_undeliverable(stored.message)
        return replace(result, events=self.news.take(stored.message, result.events))

    def scrubbed(self, message: Message, result: PollResult) -> PollResult:
        """Bad news comes with the provider's words, which may quote the message."""
        bad_news = result.status != "found" or any(
            one.kind not in ("pending", "delivered") for one in result.events
        )
        content = None
        if bad_news and message.retention.content:
            with self.telemetry.best_effort("reading content", message_id=message.id):
                content = self.store.contents.get(message.retention.content, with_files=False)
        blind = message.request.sensitive or (bad_news and content is None)
        return scrub_poll(
            result, self.providers().secrets, content, blind=blind, several=bool(message.recipients)
        )

    def _provider_of(self, message: Message) -> Provider | None:
        return self.providers().by_name.get(message.sending.provider or "")
