"""Builds the use cases that only the drain has. Apart, so that no other function loads them."""

from typing import Any

from sendledger.drain.bulk_reads import BulkReads
from sendledger.drain.due_work import DueWork
from sendledger.drain.outages import Outages
from sendledger.drain.run import Drain
from sendledger.infra.clock import MillisecondClock
from sendledger.infra.counts import Counts
from sendledger.outcome.feed_cover import FeedCover
from sendledger.outcome.late_checks import LateChecks
from sendledger.outcome.sources.bounce_feed import BounceFeed
from sendledger.outcome.sources.feeds import Feed, FeedReader
from sendledger.outcome.sources.list_walk import ListWalker
from sendledger.outcome.sources.ses import SesEvents
from sendledger.outcome.sources.sweep import Sweeper
from sendledger.providers.deadline import Deadline
from sendledger.providers.pacing.calls import Pace
from sendledger.runtime.environment import Runtime
from sendledger.runtime.wiring import Delivery, wire, wire_request
from sendledger.store.wake_ups import WakeUps
from sendledger.suppression.stop_and_start import StopAndStart


def wire_drain(runtime: Runtime, seconds_left: float, hop: int = 0) -> Drain:
    clock, settings, telemetry = MillisecondClock(runtime.clock), runtime.settings, runtime.telemetry
    deadline = Deadline(clock, seconds_left)
    wake_ups = WakeUps(runtime.send_queue, runtime.run_queue, clock, telemetry, hop)
    cover = FeedCover(runtime.store.cursors, settings, clock, telemetry)

    def due_work(pace: Pace, counts: Counts) -> DueWork:
        delivery = wire(runtime, clock, deadline, wake_ups, cover, pace)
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
        return _wire_bulk_reads(runtime, wire(runtime, clock, deadline, wake_ups, cover, pace), pace, counts)

    def outages(pace: Pace) -> Outages:
        health = wire(runtime, clock, deadline, wake_ups, cover, pace).health
        return Outages(runtime.providers, health, runtime.store.messages, clock)

    return Drain(
        due_work,
        bulk_reads,
        outages,
        runtime.providers,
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
