"""The feed of bounces and complaints: finds the message that each row is about, if it is one of ours."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from sendledger.delivery.feed_cover import BAD_NEWS, FeedCover
from sendledger.delivery.poll import Poller
from sendledger.delivery.records import RecordGone, RecordWriter, Rule
from sendledger.domain import bad_news_rules
from sendledger.domain.feed_cursor import FeedTiming, Span
from sendledger.domain.hashing import Hasher
from sendledger.domain.outcomes import BadNews, Page
from sendledger.domain.settings import Settings
from sendledger.domain.times import DAY
from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider
from sendledger.providers.search import CLOCK_SLACK
from sendledger.store import Store
from sendledger.store.cursors import CursorsView
from sendledger.store.messages import is_live
from sendledger.store.records import Stored
from sendledger_contract.addresses import normalised

_RECENT_MESSAGES = 50  # To an address, among which a row that names no message is looked for.
_THREADS = 8


@dataclass(frozen=True)
class BadNewsFeed:
    cover: FeedCover
    poller: Poller
    records: RecordWriter
    store: Store
    hasher: Hasher
    settings: Settings
    clock: Clock
    kind: str = BAD_NEWS

    def lists(self, provider: Provider, cursors: CursorsView) -> Sequence[str]:
        return self.cover.lists(provider, cursors)

    def timing(self, provider: Provider) -> FeedTiming:
        if provider.abilities.feed_is_whole_list:
            # Its rows are dated by the send, so each pass covers all that could still be due a late check.
            last_check = max(self.settings.late_check_seconds, default=0)
            return FeedTiming(look_back=last_check + DAY, every=DAY, overlap=last_check)
        return FeedTiming(look_back=self.settings.record_retention_days * DAY)

    def fetch(self, provider: Provider, http: Session, name: str, span: Span) -> Page[BadNews]:
        return provider.adapter.feed(http, name, span)

    def apply(self, provider: Provider, rows: Sequence[BadNews]) -> None:
        in_parallel(lambda news: self._apply(provider, news), rows, _THREADS)

    def _apply(self, provider: Provider, news: BadNews) -> None:
        named = self._ours(provider, self.store.messages.with_provider_id(news.id)) if news.id else []
        for stored in named:
            if not news.conclusive:
                self._change(stored, lambda m, now: bad_news_rules.prompt(m, news, now))
            elif bad_news_rules.could_change(stored.message, news):
                with suppress(RecordGone):
                    self.poller.record_news(stored, replace(news.event, recipient=news.to))
        if not news.by_address:
            return
        key = self.hasher.recipient(normalised(news.to))
        ids = set(self._sent_to(key, news.at)) - {stored.message.id for stored in named}
        others = self._ours(provider, sorted(ids))
        explained = news.id or bad_news_rules.is_explained(news, key, [stored.message for stored in others])
        for stored in others:
            if explained:
                self._change(stored, lambda m, now: bad_news_rules.restore_late_checks(m, self.settings, now))
            else:
                self._change(stored, lambda m, now: bad_news_rules.prompt(m, news, now))

    def _change(self, stored: Stored, rule: Rule) -> None:
        with suppress(RecordGone):
            self.records.change(stored, rule)

    def _ours(self, provider: Provider, ids: Sequence[str]) -> list[Stored]:
        return [
            stored
            for stored in self.store.messages.get_many(ids).values()
            if stored.message.sending.provider == provider.name and is_live(stored.message, self.clock.now())
        ]

    def _sent_to(self, key: str, before: float) -> list[str]:
        pointers = self.store.recipients.pointers(key, page_size=100)
        earlier = (one.id for one in pointers if one.due_at <= before + CLOCK_SLACK)
        return list(islice(earlier, _RECENT_MESSAGES))
