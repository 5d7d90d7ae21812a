"""The oracle excuses a receipt only where no client could have learned it."""

import math
from dataclasses import dataclass, replace

import pytest

from sendledger_local.simulator import Fate, Fault
from soak import oracle, stories, world
from soak.faults import Faults
from soak.loop import START
from soak.scenario import (
    DAY,
    HOUR,
    MINUTE,
    BounceAndComplaint,
    Bulk,
    NewCredential,
    Other,
    Outage,
    Scenario,
    Span,
)
from tests.soak.scripts import EMAIL, OTHER_EMAIL, PHONE, message, path

pytestmark = pytest.mark.usefixtures("one_shard")

NO_FEED, FEED_LOST = Bulk(on=False), Bulk(failing=Span(10 * MINUTE, math.inf))
SECOND_RECEIPT = 3  # After SES's events for the send and the delivery.


@dataclass
class LostEvent(Faults):
    nth: int = 0
    seen: int = 0

    def ses_event_delays(self):
        self.seen += 1
        return [] if self.seen == self.nth else [0.5]


def at(provider, fate, others=(), **fields):
    return Scenario([message(fate=fate, others=others)], email=(provider,), **fields)


def complaint(provider, hours=2, **fields):
    return at(provider, Fate("complained", then_after=hours * HOUR), **fields)


def last_check_fails_for(seconds):
    outage = Outage(("postmark",), Span(3 * DAY - MINUTE, seconds), Fault("error_before"))
    return complaint("postmark", 30, bulk=NO_FEED, outages=[outage])


def run(scenario, lost_event=0):
    journal = world.run(scenario, LostEvent(lost_event))
    return journal, journal.histories[scenario.intents[0]]


def violations(journal):
    return [*map(str, oracle.judge(journal))]


# Each with the SES event that is lost, if any.
KNOWABLE = {
    **{
        f"{name}_loses_its_feed": (complaint(name, bulk=FEED_LOST), 0)
        for name in ("postmark", "resend", "sendgrid")
    },
    "last_check_fails_twice": (last_check_fails_for(20 * MINUTE), 0),
    "lost_event_on_the_list": (complaint("ses", ses_insights=False), SECOND_RECEIPT),
    "lost_event_in_insights": (complaint("ses", bulk=NO_FEED), SECOND_RECEIPT),
    "lost_event_and_only_the_list": (complaint("ses", ses_insights=False, bulk=NO_FEED), SECOND_RECEIPT),
    "lost_event_and_lost_feed": (complaint("ses", bulk=FEED_LOST), SECOND_RECEIPT),
    "search_lags": (complaint("sendgrid", search_lag=30 * MINUTE - 10), 0),
    **{
        f"bounce_and_complaint_at_{name}": (at(name, BounceAndComplaint()), 0)
        for name in ("infrai", "postmark", "resend", "sendgrid", "ses")
    },
}
UNKNOWABLE = {
    "every_try_of_the_last_check_fails": (last_check_fails_for(DAY), 0),
    "account_swapped": (complaint("postmark", new_credentials=[NewCredential("postmark", HOUR, True)]), 0),
    "after_the_last_check": (complaint("postmark", 80, bulk=NO_FEED), 0),
}


@pytest.mark.parametrize("name", KNOWABLE)
def test_a_complaint_that_can_be_known_is_learned(name):
    journal, history = run(*KNOWABLE[name])

    assert not violations(journal)
    assert history.state == "complained"


@pytest.mark.parametrize("name", KNOWABLE)
def test_a_complaint_that_can_be_known_is_owed(name):
    journal, history = run(*KNOWABLE[name])

    history.writes = [write for write in history.writes if write.state != "complained"]
    journal.entries.clear()

    found = "\n".join(violations(journal))
    assert "but was complained" in found
    assert "has no entry for complained" in found


@pytest.mark.parametrize("name", UNKNOWABLE)
def test_a_complaint_that_cannot_be_known_is_excused(name):
    journal, history = run(*UNKNOWABLE[name])

    assert history.state == "delivered"
    assert not violations(journal)


def test_a_read_for_another_messages_doubt_is_no_poll_even_if_one_was_due():
    earlier, in_doubt = message(), message(OTHER_EMAIL, "error_before", number=2, at=40)
    trouble = {"new_credentials": [NewCredential("postmark", 42, False)], "blackout": Span(0, HOUR)}

    journal, history = run(Scenario([earlier, in_doubt], email=("postmark",), **trouble))

    assert not violations(journal)
    assert history.reads[0].call.at < START + HOUR <= history.polls[0].call.at


def test_giving_up_on_the_last_check_after_three_tries_is_not_excused():
    journal, history = run(last_check_fails_for(DAY))

    history.polls.pop()

    assert "but was complained" in "\n".join(violations(journal))


@pytest.mark.parametrize(
    ("fate", "states"),
    [
        (Fate("hard_bounce"), ["delivered", "bounced"]),
        (Fate("hard_bounce", after=20 * MINUTE), ["delivered", "bounced"]),
        (Fate("soft_bounce"), ["unknown", "unknown"]),
    ],
)
def test_at_resend_only_a_bounce_that_names_nobody_hides_a_delivery(fate, states):
    journal, history = run(at("resend", Fate(), (Other("cc", OTHER_EMAIL, fate),)))

    assert not violations(journal)
    assert [history.writes[-1].of(place).state for place in (0, 1)] == states


@pytest.mark.parametrize(
    ("first", "later", "state"),
    [
        ("delivered", "hard_bounce", "delivered"),
        ("delivered", "failed", "delivered"),
        ("hard_bounce", "delivered", "delivered"),
        ("complained", "delivered", "complained"),
    ],
)
def test_a_copy_whose_id_comes_late_counts(first, later, state):
    fates = {"fate": Fate(first, 10 * MINUTE, 1), "later_fate": Fate(later)}
    intent = message(EMAIL, "timeout_after", options={"on_unknown": "resend"}, **fates)

    journal, history = run(Scenario([intent], email=("ses",)), lost_event=1)

    assert not violations(journal)
    assert (len(history.copies), history.state) == (2, state)


@pytest.mark.parametrize(
    ("fields", "since"),
    [
        ({"bulk": FEED_LOST}, 70 * MINUTE),
        ({"new_credentials": [NewCredential("postmark", 20 * HOUR, False)]}, 20 * HOUR),
    ],
)
def test_the_schedule_ticks_while_late_checks_should_come_back(fields, since):
    journal, _ = run(complaint("postmark", 30, **fields))

    first = round((START + since) / MINUTE)
    assert len(journal.runs_finished.keys() & set(range(first, first + 30))) >= 6


def test_a_late_fallback_is_judged_by_the_runs_that_finished():
    first = message(EMAIL, options={"ttl_seconds": HOUR}, fallback=message(PHONE, number=2))
    outage = Outage(("postmark",), Span(0, 2 * HOUR), Fault("refuse_connect"))
    journal, history = run(path(first, email=("postmark",), outages=[outage]))
    half_time = START + HOUR / 2
    for one in (history, journal.histories[first.fallback]):
        one.writes = [replace(w, at=w.at + 10 * MINUTE) if w.at >= half_time else w for w in one.writes]

    def overdue():
        return "had not started at its time" in "\n".join(violations(journal))

    assert overdue()
    journal.runs_finished |= {round(half_time / MINUTE) + nth: math.inf for nth in range(10)}
    assert not overdue()


def test_a_full_run_loses_feeds_and_meets_a_bounce_with_a_complaint_at_every_line_up():
    scenarios = [stories.draw(seed, 10) for seed in range(180)]

    lost = {one.email for one in scenarios if 0 < one.bulk.gone_at < math.inf}
    both = {one.email for one in scenarios for intent in one.intents if intent.fate == BounceAndComplaint()}
    assert lost == both == {line_up.email for line_up in stories.LINE_UPS}


@pytest.mark.parametrize(("fate", "texts"), [("hard_bounce", 1), ("soft_bounce", 0)])
def test_at_resend_a_bounce_that_is_shown_to_be_anothers_holds_no_fallback_back(fate, texts):
    second = message(PHONE, number=2)
    first = message(fate=Fate("no_receipt"), others=(Other("cc", OTHER_EMAIL, Fate(fate)),), fallback=second)

    journal = world.run(Scenario([first], email=("resend",)), Faults())

    assert not violations(journal)
    assert len(journal.histories[second].copies) == texts
