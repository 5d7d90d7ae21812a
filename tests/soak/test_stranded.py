"""The oracle excuses mail that never went out only where the doubt really cannot be settled."""

import pytest

from sendledger.message import doubt_schedule
from soak import oracle, world
from soak.faults import Faults, Interruption
from soak.loop import START
from soak.oracle import doubts, unsent
from soak.scenario import HOUR, Errand, Fate, NewCredential, Other, Span
from tests.soak.scripts import EMAIL, OTHER_EMAIL, PHONE, message, path

pytestmark = pytest.mark.usefixtures("one_shard")


def lost(to=EMAIL, **fields):
    """Its first send times out, and sends nothing."""
    return message(to, "timeout_before", at=20, **fields)


def other(to=OTHER_EMAIL, *faults, **fields):
    return message(to, *faults, number=2, **fields)


def at_postmark(*intents, **fields):
    return path(*intents, email=("postmark",), **fields)


def twins():
    first = lost(PHONE)
    return path(first, other(PHONE, "timeout_after", at=20, twin_of=first), sms=("twilio",))


ROTATED, SWAPPED = ([NewCredential("postmark", 25, swapped)] for swapped in (False, True))

EXCUSED = {
    "text_with_no_key": (path(lost(PHONE), keys=False), "no_archive"),
    "ses_without_events": (path(lost(), other(at=60), email=("ses",), ses_events=False), "no_archive"),
    "swapped": (at_postmark(lost(), other(), new_credentials=SWAPPED), "other_account"),
    "rotated_with_nothing_to_read_back": (at_postmark(lost(), new_credentials=ROTATED), "other_account"),
    "two_emails_one_row": (path(lost(), other(EMAIL, "timeout_after", at=20), keys=False), "rows_alike"),
    "hold": (at_postmark(lost(options={"on_unknown": "hold"})), "hold"),
    "suppressed": (at_postmark(lost(), errands=[Errand(60, "suppress", EMAIL)]), "suppressed"),
    "code": (at_postmark(lost(options={"ttl_seconds": 300})), "no_calm"),
    "schedule_stopped": (at_postmark(lost(), blackout=Span(0, 30 * HOUR)), "no_calm"),
}

# Each is one step away from a case above.
OWED = {
    "text_with_a_key": path(lost(PHONE)),
    "no_witness_but_an_archive": at_postmark(lost()),
    "rotated_with_mail_to_read_back": at_postmark(lost(), other(), new_credentials=ROTATED),
    "swapped_before_the_send": at_postmark(lost(), new_credentials=[NewCredential("postmark", 5, True)]),
    "the_other_row_is_claimed": path(lost(), other(EMAIL, at=20), keys=False),
    "identical_texts": twins(),
    "ses_with_a_witness": path(lost(), other(at=60), email=("ses",)),
    "ses_with_no_other_mail": path(lost(), email=("ses",)),
    "schedule_back_in_time": at_postmark(lost(), blackout=Span(0, 23 * HOUR)),
    "code_with_a_key": path(lost(options={"ttl_seconds": 300})),
    "code_that_may_be_repeated": at_postmark(lost(options={"ttl_seconds": 300, "essential": True})),
    "an_hour_to_live": at_postmark(lost(options={"ttl_seconds": HOUR})),
}


@pytest.mark.parametrize("name", EXCUSED)
def test_mail_that_could_not_go_is_counted_under_its_cause(name):
    scenario, cause = EXCUSED[name]

    journal = world.run(scenario, Faults())

    history = journal.histories[scenario.intents[0]]
    assert (history.copies, unsent.cause(journal, history)) == ([], cause)
    assert not [*map(str, oracle.judge(journal))]


@pytest.mark.parametrize("name", OWED)
def test_mail_that_is_owed_goes_out_once(name):
    journal = world.run(OWED[name], Faults())

    assert {len(history.copies) for history in journal.histories.values()} == {1}
    assert not [*map(str, oracle.judge(journal))]


@pytest.mark.parametrize("name", OWED)
def test_mail_that_is_owed_is_stranded_by_a_policy_that_never_sends_again(name, monkeypatch):
    monkeypatch.setattr(doubt_schedule, "repeat_at", lambda message: None)
    monkeypatch.setattr(doubt_schedule, "may_replay", lambda *_: False)

    journal = world.run(OWED[name], Faults())

    assert [violation.rule for violation in oracle.judge(journal)] == ["stranded"]


@pytest.mark.parametrize(("sends_again", "broken"), [(True, []), (False, ["stranded"])])
def test_mail_is_owed_once_a_stalled_worker_has_said_whose_the_row_is(sends_again, broken, monkeypatch):
    scenario, seen = path(lost(), other(EMAIL), keys=False), Interruption()
    world.run(scenario, seen)
    if not sends_again:
        monkeypatch.setattr(doubt_schedule, "repeat_at", lambda message: None)

    journal = world.run(scenario, Interruption(seen.steps.index("provider send"), "after", 7 * HOUR))

    assert [violation.rule for violation in oracle.judge(journal)] == broken
    copies = journal.histories[scenario.intents[0]].copies
    assert [copy.accepted_at > START + 7 * HOUR for copy in copies] == [True] * sends_again


def test_a_stalled_worker_excuses_nothing_once_another_has_stored_the_row():
    scenario, seen = path(lost(), other(EMAIL, options={"on_unknown": "resend"}), keys=False), Interruption()
    world.run(scenario, seen)

    journal = world.run(scenario, Interruption(seen.steps.index("provider send"), "before", 7 * HOUR))

    first, second = (journal.histories[intent] for intent in scenario.intents)
    assert max(end - start for start, end in second.struck) > 6 * HOUR
    assert max(end for _, end in doubts.of(journal, first)[0].row_is_withheld) < START + 70


def test_a_bcc_who_bounces_afterwards_still_made_it_wait_for_a_split():
    blind = (Other("bcc", OTHER_EMAIL, Fate("hard_bounce")), Other("bcc", "person3@example.com", Fate()))
    shared = lost(others=blind, options={"on_unknown": "resend"})

    journal = world.run(at_postmark(shared, errands=[Errand(25, "suppress", EMAIL)]), Faults())

    assert journal.histories[shared].copies[0].accepted_at > START + 600
    assert not [*map(str, oracle.judge(journal))]


@pytest.mark.parametrize("to_leaves_by", ["fallback", "suppression"])
def test_a_split_that_is_needed_later_excuses_no_repeat_that_was_owed_before(monkeypatch, to_leaves_by):
    monkeypatch.setattr(doubt_schedule, "MAX_RESENDS", 0)
    blind = (Other("bcc", OTHER_EMAIL, Fate()), Other("bcc", "person3@example.com", Fate()))
    by_fallback = to_leaves_by == "fallback"
    fields = {"fate": Fate("hard_bounce"), "fallback": other(PHONE)} if by_fallback else {}
    shared = lost(others=blind, options={"on_unknown": "resend"}, **fields)
    errands = [] if by_fallback else [Errand(500, "suppress", EMAIL)]

    journal = world.run(at_postmark(shared, errands=errands), Faults())

    assert "late" in {one.rule for one in oracle.judge(journal) if one.history is journal.histories[shared]}
