"""Storing what came of a provider send call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sendledger.delivery.deadline import Deadline
from sendledger.delivery.news import News
from sendledger.delivery.provider_queries import addressees
from sendledger.delivery.records import RecordWriter
from sendledger.delivery.routing import ladder_for
from sendledger.domain import recipient_news, send_rules
from sendledger.domain.failover import Offer
from sendledger.domain.message import Lease, Message
from sendledger.domain.outcomes import ProviderEvent, SendResult
from sendledger.domain.reasons import Reason
from sendledger.domain.settings import Settings
from sendledger.infra.clock import Clock
from sendledger.providers.provider import Provider
from sendledger.store import Store
from sendledger.store.records import Stored

_WRITE_TRIES = 3


@dataclass(frozen=True)
class SendOutcomes:
    store: Store
    records: RecordWriter
    news: News
    deadline: Deadline
    settings: Settings
    clock: Clock

    def record(
        self, stored: Stored, lease: Lease, result: SendResult, provider: Provider, offers: Sequence[Offer]
    ) -> Stored:
        """Only this worker knows the outcome, so a failed write is tried again."""

        def write() -> Stored:
            if result.outcome == "accepted":
                return self._accepted(stored, lease, result, provider)
            return self._not_accepted(stored, lease, result, offers)

        for _ in range(_WRITE_TRIES - 1):
            try:
                return write()
            except Exception:
                if not self.deadline.fits(0):
                    raise
        return write()

    def _accepted(self, stored: Stored, lease: Lease, result: SendResult, provider: Provider) -> Stored:
        ladder, ids = ladder_for(provider, self.settings), result.ids

        def accept(message: Message, now: float) -> Message | None:
            return send_rules.accept(message, lease.send, ids, ladder, now)

        stored = self.records.change(
            stored, lambda m, now: accept(m, now) if send_rules.holds(m, lease) else None
        )
        is_ours = stored.message.polling and stored.message.polling.ids == ids
        # If our lease has lapsed, an identical text may have taken this copy for its own.
        if not is_ours and self.store.messages.claim_provider_ids(
            provider.type, ids, stored.message.id, self.clock.now()
        ):
            stored = self.records.change(stored, accept)
        if blocks := self._blocks(stored.message, result.blocked):
            return self.records.change(stored, lambda m, now: recipient_news.after_news(m, blocks, now))
        return stored

    def _not_accepted(
        self, stored: Stored, lease: Lease, result: SendResult, offers: Sequence[Offer]
    ) -> Stored:
        if result.outcome == "suppressed" and stored.message.recipients:
            sent_to = [one.address for one in addressees(stored.message, lease.send.left_out)]
            blocks = self._blocks(stored.message, sent_to if len(sent_to) == 1 else result.blocked)
            places = {one.place for one in blocks if one.place is not None}
            reason = Reason("provider_suppressed", result.detail)
            if reasons := dict.fromkeys(places - {*lease.send.left_out}, reason):
                return self.records.change(
                    stored, lambda m, now: send_rules.partly_refused(m, lease, reasons, now)
                )
            result = replace(result, outcome="declined")  # It does not say whom it blocks.
        elif result.outcome == "suppressed":
            cause = "opt_out" if result.opted_out else "provider_list"
            self.store.suppressions.add_for(stored.message, cause, self.clock.now())
        cap = self.settings.max_attempts
        return self.records.change(
            stored, lambda m, now: send_rules.not_accepted(m, lease, result, offers, cap, now)
        )

    def _blocks(self, message: Message, named: Sequence[str]) -> Sequence[ProviderEvent]:
        """Suppresses those of several recipients whom the provider blocks."""
        return self.news.take(message, [ProviderEvent("blocked", "blocked", recipient=one) for one in named])
