"""Builds one invocation's use cases, giving each the parts that it needs."""

from dataclasses import dataclass
from typing import Any

from sendledger.doubt.evidence import Evidence
from sendledger.doubt.resolve import Resolver
from sendledger.doubt.search import Searcher
from sendledger.drain.bulk_reads import BulkReads
from sendledger.drain.due_work import DueWork
from sendledger.drain.process import Processor
from sendledger.drain.run import Drain
from sendledger.drain.trials import Trials
from sendledger.infra.clock import Clock, MillisecondClock
from sendledger.infra.counts import Counts
from sendledger.intake.backlog import Backlog
from sendledger.intake.prepare import Preparer
from sendledger.intake.submit import Submitter
from sendledger.outcome.feed_cover import FeedCover
from sendledger.outcome.late_checks import LateChecks
from sendledger.outcome.recorder import Outcomes
from sendledger.outcome.sources.bounce_feed import BounceFeed
from sendledger.outcome.sources.feeds import Feed, FeedReader
from sendledger.outcome.sources.list_walk import ListWalker
from sendledger.outcome.sources.poll import Poller
from sendledger.outcome.sources.ses import SesEvents
from sendledger.outcome.sources.sweep import Sweeper
from sendledger.providers.deadline import Deadline
from sendledger.providers.health.keeper import ProviderHealth
from sendledger.providers.pacing.calls import Pace, ProviderCalls
from sendledger.runtime.environment import Runtime
from sendledger.send.attempt import Attempts
from sendledger.send.bounce_check import BounceCheck
from sendledger.send.record_reply import SendOutcomes
from sendledger.send.sender import Sender
from sendledger.send.sms_guards import SmsGuards
from sendledger.store.wake_ups import WakeUps
from sendledger.store.writer import RecordWriter
from sendledger.suppression.stop_and_start import StopAndStart
from sendledger.suppression.unsubscribe_links import UnsubscribeLinks


@dataclass(frozen=True)
class Delivery:
    """For handlers and routes to pick from. Nothing below them is given the whole."""

    clock: Clock
    deadline: Deadline
    wake_ups: WakeUps
    records: RecordWriter
    calls: ProviderCalls
    poller: Poller
    processor: Processor
    preparer: Preparer
    submitter: Submitter
    backlog: Backlog


def wire_request(runtime: Runtime, seconds_left: float) -> Delivery:
    clock = MillisecondClock(runtime.clock)
    wake_ups = WakeUps(runtime.send_queue, runtime.run_queue, clock, runtime.telemetry)
    cover = FeedCover(runtime.store.cursors, runtime.settings, clock, runtime.telemetry)
    return _wire(
        runtime, clock, Deadline(clock, seconds_left), wake_ups, cover, Pace.for_request(clock.monotonic())
    )


def wire_drain(runtime: Runtime, seconds_left: float, hop: int = 0) -> Drain:
    clock, settings, telemetry = MillisecondClock(runtime.clock), runtime.settings, runtime.telemetry
    deadline = Deadline(clock, seconds_left)
    wake_ups = WakeUps(runtime.send_queue, runtime.run_queue, clock, telemetry, hop)
    cover = FeedCover(runtime.store.cursors, settings, clock, telemetry)

    def due_work(pace: Pace, counts: Counts) -> DueWork:
        delivery = _wire(runtime, clock, deadline, wake_ups, cover, pace)
        return DueWork(
            delivery.processor,
            delivery.poller,
            delivery.records,
            runtime.store.messages,
            runtime.providers,
            settings.drain_concurrency,
            pace.stop_at,
            counts,
            clock,
            telemetry,
        )

    def bulk_reads(pace: Pace, counts: Counts) -> BulkReads:
        return _wire_bulk_reads(runtime, _wire(runtime, clock, deadline, wake_ups, cover, pace), pace, counts)

    trials = Trials(
        runtime.store,
        runtime.store.controls,
        RecordWriter(runtime.store.messages, wake_ups, settings, clock),
        clock,
    )
    return Drain(
        due_work,
        bulk_reads,
        trials,
        runtime.store,
        runtime.store.controls,
        runtime.store.runs,
        runtime.run_queue,
        wake_ups,
        deadline,
        settings,
        clock,
        telemetry,
    )


def _wire_bulk_reads(runtime: Runtime, delivery: Delivery, pace: Pace, counts: Counts) -> BulkReads:
    store, common = runtime.store, (runtime.settings, delivery.clock, runtime.telemetry)
    poller, records, outcomes = delivery.poller, delivery.records, delivery.poller.outcomes
    cover = outcomes.cover
    feeds: list[Feed[Any]] = [
        BounceFeed(cover, poller, outcomes, records, store, runtime.settings, delivery.clock),
        StopAndStart(runtime.providers, store, store.suppressions, runtime.hasher, delivery.clock),
    ]
    reader = FeedReader(feeds, runtime.providers, delivery.calls, store.cursors, pace.stop_at, *common)
    walker = ListWalker(delivery.calls, *common)
    sweeper = Sweeper(walker, poller, outcomes, store, store.cursors, pace.stop_at, counts, *common)
    late_checks = LateChecks(
        runtime.providers, records, store, store.cursors, runtime.hasher, pace.stop_at, *common
    )
    return BulkReads(sweeper, reader, cover, late_checks, runtime.providers, runtime.telemetry)


def wire_ses_events(runtime: Runtime, seconds_left: float) -> SesEvents:
    delivery = wire_request(runtime, seconds_left)
    outcomes = delivery.poller.outcomes
    return SesEvents(
        runtime.providers, delivery.records, outcomes, runtime.store, delivery.clock, runtime.telemetry
    )


def _wire(
    runtime: Runtime, clock: Clock, deadline: Deadline, wake_ups: WakeUps, cover: FeedCover, pace: Pace
) -> Delivery:
    store, providers, hasher = runtime.store, runtime.providers, runtime.hasher
    common = (runtime.settings, clock, runtime.telemetry)
    records = RecordWriter(store.messages, wake_ups, runtime.settings, clock)
    calls = ProviderCalls(runtime.http, runtime.limiter, hasher, pace, deadline, clock)
    health = ProviderHealth(store.controls, clock, runtime.telemetry)
    outcomes = Outcomes(
        providers, records, store.suppressions, health, cover, hasher, runtime.settings, clock
    )
    poller = Poller(providers, calls, outcomes, store, *common)
    bounce_check = BounceCheck(store.recipients, poller, deadline, *common)
    replies = SendOutcomes(store, store.suppressions, records, outcomes, deadline, runtime.settings, clock)
    guards = SmsGuards(store.spend, *common)
    attempts = Attempts(
        store, store.suppressions, records, calls, health, guards, bounce_check, replies, wake_ups, *common
    )
    sender = Sender(attempts, providers, calls, records, store, store.controls, hasher, *common)
    evidence = Evidence(calls, store, hasher, runtime.settings, clock)
    searcher = Searcher(evidence, providers, calls, store, hasher, *common)
    resolver = Resolver(sender, searcher, evidence, providers, records, outcomes, store.controls, *common)
    processor = Processor(
        sender, resolver, poller, records, store.contents, store.suppressions, wake_ups, clock
    )
    links = UnsubscribeLinks(runtime.unsubscribe_base_url, hasher)
    preparer = Preparer(providers, store, store.templates, runtime.renderer, hasher, links, deadline, *common)
    submitter = Submitter(preparer, sender, attempts, processor, store, hasher, *common)
    backlog = Backlog(providers, calls, store.due, clock, runtime.telemetry)
    return Delivery(
        clock, deadline, wake_ups, records, calls, poller, processor, preparer, submitter, backlog
    )
