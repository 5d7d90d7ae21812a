"""With every wake-up lost, the schedule's one run a minute must be enough."""

import pytest

from sendledger_local.simulator import Fault
from soak import oracle, world
from soak.faults import Faults
from soak.loop import START
from soak.oracle import facts
from soak.scenario import Errand, Outage, Span
from tests.soak.scripts import EMAIL, OTHER_EMAIL, message, path

pytestmark = pytest.mark.usefixtures("one_shard")

BACK_AT = 590


class NoWakeUps(Faults):
    def at_queue(self):
        return "queue_lost"


def backlog_went_at(first, errands=()):
    """`first` is first in line when the provider comes back. Three others have shown that it is down."""
    early = [message(f"person{n}@example.com", number=n, at=n) for n in (3, 4, 5)]
    last = message(OTHER_EMAIL, number=2, at=200)
    outage = Outage(("postmark",), Span(0, BACK_AT), Fault("refuse_connect"))
    scenario = path(*early, first, last, email=("postmark",), outages=[outage], errands=list(errands))

    journal = world.run(scenario, NoWakeUps())

    assert not [*map(str, oracle.judge(journal))]
    return facts.went_at(journal.histories[last]) - START


def test_a_trial_that_times_out_costs_one_run():
    assert 660 < backlog_went_at(message(EMAIL, "timeout_before", at=100)) < 670


def test_a_trial_that_makes_no_call_costs_none():
    assert 600 < backlog_went_at(message(EMAIL, at=100), [Errand(300, "suppress", EMAIL)]) < 610


@pytest.mark.parametrize(("limited", "refused"), [(0, 2), (0, 3), (0, 6), (2, 2), (4, 0)])
def test_a_replay_that_has_kept_failing_goes_in_time(limited, refused):
    """Its own failures put the provider down, and no other message is waiting to ask for a probe."""
    only = message(EMAIL, "error_before", *["rate_limit"] * limited, *["refuse_connect"] * refused)

    journal = world.run(path(only, email=("infrai",)), NoWakeUps())

    assert not [*map(str, oracle.judge(journal))]
    assert len(journal.histories[only].sends) == 1 + limited + refused + 1


def test_mail_that_falls_due_during_the_trial_goes_in_the_same_run():
    early = [
        message(f"person{n}@example.com", number=n, at=n, options={"ttl_seconds": 60}) for n in (3, 4, 5)
    ]
    due = [message(f"person{n}@example.com", number=n, at=700, delay=480) for n in (6, 7, 8, 9)]
    outage = Outage(("postmark",), Span(0, BACK_AT), Fault("refuse_connect"))

    journal = world.run(path(*early, *due, email=("postmark",), outages=[outage]), NoWakeUps())

    assert not [*map(str, oracle.judge(journal))]
    assert [facts.went_at(journal.histories[one]) - START for one in due] == [pytest.approx(1205, abs=5)] * 4
