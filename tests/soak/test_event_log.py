"""The soak's reader of the event log sees every event, and would notice if it did not."""

from dataclasses import replace

import pytest

from sendledger.events.cursor import EventCursor
from sendledger.events.log import EventLog
from sendledger.store.table import Table
from soak import oracle, stories, world
from soak.faults import RandomFaults

pytestmark = pytest.mark.usefixtures("one_shard")

SEEDS = range(0, 300, 10)  # Most breakages show in the first few.


def run(seed):
    return world.run(stories.draw(seed, 16), RandomFaults(seed))


def caught(words):
    return any(f"event_log: {words}" in str(one) for seed in SEEDS for one in oracle.judge(run(seed)))


def test_the_reader_follows_writers_that_collide_stall_die_and_cross_a_week():
    journals = [run(seed) for seed in SEEDS[1:4]]
    chains = {
        tuple(item["pk"]["S"].split("#")[1:]) for one in journals for item in one.table if "next_key" in item
    }
    assert [str(violation) for one in journals for violation in oracle.judge(one)] == []
    assert len({week for week, _ in chains}) > 1
    assert len({track for _, track in chains}) > 1
    assert sum(one.tally["batch_retried"] for one in journals) > 0
    assert all(sum(page.short for page in one.event_pages) > 1 for one in journals)


def test_a_cursor_that_is_only_a_time_is_caught(monkeypatch):
    moved = EventCursor.moved
    monkeypatch.setattr(
        EventCursor,
        "moved",
        lambda self, places, to: replace(moved(self, places, to), since_ms=int(to * 1000)),
    )
    assert caught("The reader missed")


def test_a_writer_that_overwrites_another_is_caught(monkeypatch):
    put = Table.put
    monkeypatch.setattr(
        Table, "put", lambda self, item, *rest: put(self, item, *(() if "next_key" in item else rest))
    )
    assert caught("The reader missed")


def test_a_reader_that_leaves_a_week_as_it_ends_is_caught(monkeypatch):
    monkeypatch.setattr("sendledger.events.cursor.SLACK", 0)
    assert caught("The reader missed")


def test_a_page_that_is_short_before_it_has_caught_up_is_caught(monkeypatch):
    page = EventLog.page
    monkeypatch.setattr(
        EventLog, "page", lambda self, cursor, limit, now: page(self, cursor, min(limit, 20), now)
    )
    assert caught("A page was short")
