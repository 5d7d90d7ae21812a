"""Sweeps and feeds under the soak test's oracle, and proof that it notices when they go wrong."""

import math

import pytest

from sendledger.outcome.sources import feed_cursor
from sendledger.outcome.sources.bounce_feed import BounceFeed
from sendledger_local.simulator import Fate
from soak import stories, world
from soak.faults import Faults
from soak.oracle import judge
from soak.scenario import DAY, HOUR, Bulk, Scenario, Span
from tests.soak.scripts import message

pytestmark = pytest.mark.usefixtures("one_shard")


def complaints(provider, **fields):
    fates = [Fate("complained", then_after=hours * HOUR) for hours in (1, 15, 29)]
    intents = [message(f"person{n}@example.com", number=n, fate=fate) for n, fate in enumerate(fates, 1)]
    return Scenario(intents, email=(provider,), **fields)


def rules_broken(scenario):
    return {violation.rule for violation in judge(world.run(scenario, Faults()))}


@pytest.mark.parametrize("provider", ["resend", "postmark", "sendgrid"])
def test_a_stop_of_the_schedule_for_thirty_hours_loses_no_complaint(provider):
    scenario = complaints(provider, blackout=Span(150, 30 * HOUR), bulk=Bulk(strangers=6, fewest_due=1))
    journal = world.run(scenario, Faults())

    assert judge(journal) == []
    assert [history.state for history in journal.histories.values()] == ["complained"] * 3


def test_a_feed_that_does_not_catch_up_is_noticed(monkeypatch):
    monkeypatch.setattr(feed_cursor, "next_span", lambda _, __, now: feed_cursor.Span(now - 3 * HOUR, now))

    assert rules_broken(complaints("postmark", blackout=Span(150, 30 * HOUR))) == {
        "false_state",
        "suppression",
    }


def test_dropping_late_checks_without_a_feed_is_noticed(monkeypatch):
    scenario = complaints("postmark", bulk=Bulk(failing=Span(0, math.inf)))
    assert rules_broken(scenario) == set()

    monkeypatch.setattr("sendledger.outcome.feed_cover.FeedCover.until", lambda *_: math.inf)
    assert rules_broken(scenario) == {"false_state", "suppression"}


def test_keeping_another_applications_row_is_noticed(monkeypatch):
    def apply(self, provider, rows):
        for row in rows:
            self.store.messages.claim_provider_ids(provider.type, [row.id], "", self.clock.now() + DAY)

    monkeypatch.setattr(BounceFeed, "apply", apply)

    assert "leak" in rules_broken(complaints("postmark", bulk=Bulk(strangers=9)))


def test_every_line_up_meets_sweeps_and_feeds_on_off_failing_and_lagging():
    def way(bulk):
        return (
            "off"
            if not bulk.on
            else "failing"
            if bulk.failing.seconds
            else "lagging"
            if bulk.feed_lag
            else "on"
        )

    met = {(seed % len(stories.LINE_UPS), way(stories.draw(seed, 10).bulk)) for seed in range(50)}

    assert len(met) == 4 * len(stories.LINE_UPS)
