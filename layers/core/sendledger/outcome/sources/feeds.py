"""Reading each feed that is due from its stored cursor. What a row means is up to the kind of feed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.infra.telemetry import Telemetry
from sendledger.message.settings import Settings
from sendledger.outcome.sources import feed_cursor
from sendledger.outcome.sources.cursors import Cursors, CursorsView, FeedKey
from sendledger.outcome.sources.feed_cursor import FeedCursor
from sendledger.providers.answers import FeedTiming, Page, Span
from sendledger.providers.deadline import OutOfTime
from sendledger.providers.document import Providers
from sendledger.providers.http import Session
from sendledger.providers.pacing.calls import ProviderCalls
from sendledger.providers.provider import Provider

Row = TypeVar("Row")


class Feed(Protocol[Row]):
    """One kind of feed. Rows come in any order and more than once, so `apply` must be safe to repeat."""

    @property
    def kind(self) -> str:
        """Part of the stored cursor's key."""

    def lists(self, provider: Provider) -> Sequence[str]:
        """The names of this provider's lists of this kind, if it has any. Each gets a cursor."""

    def timing(self, provider: Provider) -> FeedTiming: ...

    def fetch(self, provider: Provider, http: Session, name: str, span: Span) -> Page[Row]:
        """One page. If this or `apply` raises, the page is read again later."""

    def apply(self, provider: Provider, rows: Sequence[Row]) -> None: ...


@dataclass(frozen=True)
class _List:
    feed: Feed[Any]
    provider: Provider
    name: str
    offered: bool

    @property
    def key(self) -> FeedKey:
        return FeedKey(self.feed.kind, self.provider.name, self.name)


@dataclass(frozen=True)
class FeedReader:
    """For the run that holds the run lease, which makes it each feed's only reader."""

    feeds: Sequence[Feed[Any]]
    providers: Callable[[], Providers]
    calls: ProviderCalls
    cursors: Cursors
    stop_at: float  # No page is asked for after this, on the monotonic clock.
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def start_new(self, view: CursorsView) -> None:
        """Reads one page of each feed that has no cursor yet, which shows whether it works."""

        def start(one: _List) -> None:
            cursor = feed_cursor.new_cursor(one.feed.timing(one.provider), self.clock.now())
            view.feeds[one.key] = cursor = self._read_page(one, cursor)
            self.cursors.put_feed(one.key, cursor)

        new = [one for one in self._lists(view) if one.key not in view.feeds]
        in_parallel(partial(self._guarded, start), new, len(new))

    def due_reads(self, view: CursorsView) -> list[Callable[[], None]]:
        """A job for each feed that is due."""
        now = self.clock.now()
        known = (one for one in self._lists(view) if one.key in view.feeds)
        due = [one for one in known if view.feeds[one.key].due_at <= now]
        return [partial(self._guarded, partial(self._read, view.feeds[one.key]), one) for one in due]

    def _lists(self, view: CursorsView) -> list[_List]:
        """A list that the document no longer leads to may still get rows about what was sent before."""
        found = []
        for provider in self.providers().by_name.values():
            for feed in self.feeds:
                offered = feed.lists(provider)
                stored = (key.name for key in view.feeds if key[:2] == (feed.kind, provider.name))
                names = dict.fromkeys((*offered, *stored))
                found += [_List(feed, provider, name, name in offered) for name in names]
        return found

    def _guarded(self, read: Callable[[_List], None], one: _List) -> None:
        with self.telemetry.best_effort("reading a feed", provider=one.provider.name, feed=one.name):
            read(one)

    def _read(self, cursor: FeedCursor, one: _List) -> None:
        began = self.clock.now()
        if one.offered:
            cursor = replace(cursor, offered_at=began)
        while self.clock.monotonic() < self.stop_at:
            before, cursor = cursor, self._read_page(one, cursor)
            if cursor is before or cursor.due_at > self.clock.now() or cursor.read_to >= began:
                break
        # The last read reaches past the life of anything that was sent while it was offered.
        last_row_at = cursor.offered_at + one.feed.timing(one.provider).look_back
        if not one.offered and (began if cursor.given_up else cursor.read_to) > last_row_at:
            self.cursors.delete_feed(one.key)
        else:
            self.cursors.put_feed(one.key, cursor)

    def _read_page(self, one: _List, cursor: FeedCursor) -> FeedCursor:
        """Gives the same cursor back if the run has no time left for a page."""
        feed, provider, timing = one.feed, one.provider, one.feed.timing(one.provider)
        span = feed_cursor.next_span(cursor, timing, self.clock.now())
        try:
            with self.calls.reading(provider, self.settings.read_timeout_seconds) as http:
                page = feed.fetch(provider, http, one.name, span)
            feed.apply(provider, page.rows)
        except OutOfTime:
            return cursor
        except Exception as error:
            if not cursor.failures:  # A plan that lacks the feed would otherwise fill the log.
                self.telemetry.error("feed failed", error, provider=provider.name, feed=one.name)
            return feed_cursor.after_failure(cursor, span, self.clock.now())
        return feed_cursor.after_page(cursor, span, page.next, timing, self.clock.now())
