"""Recording the events that SES pushes: each proves a send, and may give its verdict."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sendledger.delivery.news import News
from sendledger.delivery.records import RecordGone, RecordWriter
from sendledger.delivery.routing import ladder_for
from sendledger.domain import event_rules
from sendledger.domain.event_rules import PushedEvent
from sendledger.domain.hashing import MESSAGE_ID
from sendledger.domain.message import Message, Send
from sendledger.domain.outcomes import ProviderEvent
from sendledger.domain.settings import Settings
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.document import Providers
from sendledger.providers.ses_events import EVENTS_OPTION, from_detail, from_queue
from sendledger.store import Store
from sendledger.store.records import Stored


@dataclass(frozen=True)
class SesEvents:
    providers: Callable[[], Providers]
    records: RecordWriter
    news: News
    store: Store
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def handle(self, body: dict[str, Any]) -> None:
        """Safe to repeat. Raises to have the queue deliver it again."""
        pushed = from_queue(body)
        self._record(pushed, [pushed.event])

    def handle_named(self, detail: dict[str, Any]) -> None:
        """For SES's own event about some of an email's several recipients. It holds their addresses."""
        if named := from_detail(detail):
            self._record(named[0], [one.event for one in named])

    def _record(self, pushed: PushedEvent, said: list[ProviderEvent]) -> None:
        stored = self._find(pushed.reference)
        if stored is None:
            self.telemetry.info("event for no known message")
            return

        def proven(message: Message, now: float) -> Message | None:
            changed = self._with_proof(message, pushed, now)
            return None if changed == message else changed

        def told(events: Sequence[ProviderEvent], message: Message, now: float) -> Message | None:
            changed = event_rules.with_news(
                self._with_proof(message, pushed, now), pushed.provider_id, events, now
            )
            return None if changed == message else changed

        with suppress(RecordGone):
            # Becoming `accepted` takes a write of its own, since outcome events and metrics follow writes.
            if stored.message.polling is None:
                stored = self.records.change(stored, proven)
            message = stored.message
            if message.recipients and not (message.polling and pushed.provider_id in message.polling.ids):
                # That copy may have had other recipients.
                said = [event for event in said if event.recipient]
            self.records.change(stored, partial(told, self.news.take(message, said)))

    def _find(self, reference: str) -> Stored | None:
        id = reference.rpartition("-")[0]
        stored = self.store.messages.get(id, self.clock.now()) if MESSAGE_ID.fullmatch(id) else None
        # An idempotency key that is used again after its record lapsed gives a new message the old id.
        return stored if stored and stored.message.reference == reference else None

    def _with_proof(self, message: Message, pushed: PushedEvent, now: float) -> Message:
        by_name = self.providers().by_name

        def by_ses(send: Send) -> bool:
            entry = by_name.get(send.provider)  # It may have left the document since.
            return EVENTS_OPTION in send.options or (entry is not None and entry.type == "ses")

        send = event_rules.send_behind(pushed, [*filter(by_ses, event_rules.open_sends(message))])
        ladder = ladder_for(by_name.get(send.provider) if send else None, self.settings)
        return event_rules.with_proof(message, pushed, send, ladder, now)
