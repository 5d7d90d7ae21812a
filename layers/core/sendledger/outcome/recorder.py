"""Storing what a provider says of a copy. Polls, sweeps, feeds, events and sends' replies all end here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sendledger.infra.clock import Clock
from sendledger.message.copies import Copy, Report
from sendledger.message.hashing import Hasher
from sendledger.message.next_action import next_action
from sendledger.message.record import Message
from sendledger.message.settings import Settings
from sendledger.message.verdicts import suppressions
from sendledger.outcome import learn
from sendledger.outcome.facts import facts_in, placed
from sendledger.outcome.feed_cover import FeedCover
from sendledger.outcome.next_read import ReadPlan, bulk_reads_can_follow
from sendledger.providers.answers import PollResult
from sendledger.providers.document import Providers
from sendledger.providers.health.keeper import ProviderHealth
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter
from sendledger.suppression.entries import Suppressions
from sendledger_contract.addresses import normalised


@dataclass(frozen=True)
class Outcomes:
    providers: Callable[[], Providers]
    records: RecordWriter
    suppressions: Suppressions
    health: ProviderHealth
    cover: FeedCover
    hasher: Hasher
    settings: Settings
    clock: Clock

    def plan(self, provider: str) -> ReadPlan:
        """Whether or not it is still in the providers document."""
        entry, settings = self.providers().by_name.get(provider), self.settings
        ladder = (entry and entry.abilities.ladder) or settings.poll_ladder
        return ReadPlan(
            ladder,
            settings.poll_cutoff_seconds,
            settings.late_check_seconds,
            bool(entry and entry.abilities.pushes_events),
        )

    def record_reports(
        self,
        stored: Stored,
        copy: Copy,
        reports: Sequence[Report],
        then: Callable[[Message, float], Message] = lambda message, _: message,
    ) -> Stored:
        """`then` makes a further change in the same write."""
        reports, plan = self._before_write(stored.message, copy, reports)

        def rule(message: Message, now: float) -> Message | None:
            changed = then(learn.from_reports(message, copy.ids[0], reports, plan(now), now) or message, now)
            return None if changed == message else changed

        return self.records.change(stored, rule)

    def record_read(
        self, stored: Stored, copy: Copy, result: PollResult, began: float, *, park: bool = False
    ) -> Stored:
        entry = self.providers().by_name.get(copy.provider)
        if (
            result.status == "not_found"
            and entry
            and copy.account not in (None, self.hasher.account(entry.identity))
        ):
            # New credentials may be another account's, which would know no such id.
            result = PollResult("found")
        reports, plan = self._before_write(stored.message, copy, result.reports)
        result = replace(result, reports=reports)

        def rule(message: Message, now: float) -> Message | None:
            if park:  # Parked messages are found by their place in the due index, so a read must come next.
                parked = learn.from_read(
                    message, copy.ids[0], result, began, replace(plan(now), parked=True), now
                )
                if parked and (action := next_action(parked)) and action.kind == "poll":
                    return parked
            return learn.from_read(message, copy.ids[0], result, began, plan(now), now)

        return self.records.change(stored, rule)

    def key_of(self, address: str) -> str:
        return self.hasher.recipient(normalised(address))

    def _before_write(
        self, message: Message, copy: Copy, said: Sequence[Report]
    ) -> tuple[tuple[Report, ...], Callable[[float], ReadPlan]]:
        """Gives the reports with their recipients' places, and the copy's plan at the time of a write.

        Entries are stored before their facts are. A bounced message is not read again, so a crash in between
        would lose them, and whoever hears of the verdict must find the address blocked.
        """
        reports, now = tuple(placed(message, copy, said, self.key_of)), self.clock.now()
        facts = facts_in(reports, now)
        for place, reason in sorted(suppressions(message, facts) - suppressions(message, copy.facts)):
            self.suppressions.add_for(message, place, reason, now, copy.sent_at, copy.sender)
        # A copy is read again for its other recipients, when the account may long have been mended.
        known = {(fact.place, fact.kind) for fact in copy.facts}
        if any(one.account_fault and (one.place, one.kind) not in known for one in reports):
            self.health.note_undeliverable(copy.provider, message.request.channel)
        delivered = any(fact.kind == "delivered" for fact in (*copy.facts, *facts))
        may_use_feed = delivered and message.request.channel == "email" and bulk_reads_can_follow(message)
        entry, plan = self.providers().by_name.get(copy.provider), self.plan(copy.provider)
        covered_until = self.cover.until(entry, copy) if entry and may_use_feed else 0
        return reports, lambda now: replace(plan, feed_works=now < covered_until)
