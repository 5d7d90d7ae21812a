"""When a feed counts as dead, so that late checks come back."""

import pytest

from sendledger.message.times import DAY, HOUR, MINUTE
from sendledger.outcome.cover_rules import Cover, cover_now
from sendledger.outcome.sources.feed_cursor import FeedCursor
from tests.rules.messages import START


def feed(failures, worked_at=START):
    return FeedCursor(START, START, START, START, worked_at=worked_at, failures=failures)


@pytest.mark.parametrize(
    ("failures", "since_it_worked", "dead"),
    [(0, DAY, False), (1, DAY, False), (3, DAY, True), (29, 59 * MINUTE, False), (30, HOUR, True)],
)
def test_one_failed_read_after_a_long_gap_is_not_a_dead_feed(failures, since_it_worked, dead):
    cover = cover_now(Cover("ours"), [feed(failures)], "ours", START + since_it_worked)
    assert (cover.account is None, cover.gap is not None) == (dead, dead)


def test_a_feed_that_never_worked_stands_in_for_nothing():
    assert cover_now(Cover(), [feed(1, worked_at=None)], "ours", START) == Cover()
