"""From `accepted` to a verdict: the ladder, the cutoff and the late checks."""

import json

import httpx
import pytest

from tests.support.faults import held_in_provider
from tests.support.service import ADA, BOB, OTHER_PHONE, PHONE, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400
SHORT = {"poll_ladder": "60:30", "poll_cutoff_seconds": 120}


def report_email_events(service, *events):
    """From now on the provider answers every email read with these events, in this order."""
    items = [{"at": f"2031-03-04T09:00:{second:02}Z", "type": word, **more} for second, word, more in events]
    page = {"ok": True, "data": {"items": items, "next_cursor": None}}
    service.override = lambda request: httpx.Response(200, json=page) if request.method == "GET" else None


def test_a_message_with_no_receipt_climbs_the_whole_ladder_and_is_then_left_alone(service):
    service.simulator.set_fate("no_receipt")
    sent = service.send(sms())
    service.advance_to(30)
    entries = len(service.get(sent)["timeline"])
    service.advance_to(6 * HOUR - 1)
    assert (service.state(sent), len(service.get(sent)["timeline"])) == ("accepted", entries)
    service.advance_to(6 * HOUR)
    assert service.outcome(sent) == ("unknown", "no_receipt")

    service.advance_to(20 * DAY)

    ladder = [30, 60, 90, *range(120, 900, 120), *range(900, 6 * HOUR + 1, 900)]
    assert service.call_times("read") == [*ladder, 24 * HOUR, 72 * HOUR]
    assert service.get(sent)["next_action_at"] is None


def test_the_last_read_at_the_cutoff_still_counts(start_service):
    service = start_service(**SHORT)
    service.simulator.set_fate("delivered", to=PHONE, after=120)
    service.simulator.set_fate("delivered", to=OTHER_PHONE, after=121)
    just_in, just_late = service.send(sms(PHONE)), service.send(sms(OTHER_PHONE))
    service.advance_to(24 * HOUR - 1)
    assert (service.state(just_in), service.state(just_late)) == ("delivered", "unknown")
    service.advance(1)
    assert service.outcome(just_late) == ("delivered", None)


def test_rungs_missed_in_an_outage_collapse_into_one_read(service):
    service.simulator.set_fate("no_receipt")
    service.send(sms())
    service.advance_to(1000, drain=False)
    service.advance_to(1800)
    assert service.call_times("read") == [1000, 1800]


def test_after_an_outage_past_the_cutoff_a_message_is_read_before_it_is_given_up(service):
    sent = service.send(sms())
    service.advance(4 * DAY, drain=False)
    service.advance(0)
    assert service.state(sent) == "delivered"


def test_a_provider_may_have_a_ladder_of_its_own(start_service):
    service = start_service(options={"infrai": {"ladder": "200:100"}})
    service.simulator.set_fate("no_receipt")
    service.send(sms())
    service.advance(300)
    assert service.call_times("read") == [100, 200, 300]


@pytest.mark.parametrize(
    ("request_body", "fate", "state", "suppressed"),
    [
        (email(), "hard_bounce", "bounced", True),
        (email(), "soft_bounce", "bounced", False),
        (email(), "complained", "complained", True),
        (email(), "failed", "failed", False),
        (email(), "blocked", "failed", True),
        (sms(), "failed", "failed", False),
        (sms(), "opted_out", "failed", True),
    ],
)
def test_each_receipt_has_its_verdict(service, request_body, fate, state, suppressed):
    service.simulator.set_fate(fate, then_after=1)
    sent = service.send(request_body)
    service.advance(30)
    assert (service.state(sent), service.is_suppressed(sent["to"])) == (state, suppressed)
    if state == "bounced":
        assert service.outcome(sent)[1] == fate


def test_one_throttled_read_holds_up_nothing(start_service):
    service = start_service(**SHORT)
    silent = "+12025550144"
    service.simulator.fail_next("rate_limit", kind="read", to=PHONE)
    service.simulator.set_fate("no_receipt", to=silent)
    messages = [service.send(sms(to)) for to in (PHONE, OTHER_PHONE, silent)]
    service.advance_to(30)
    assert [service.state(message) for message in messages] == ["accepted", "delivered", "accepted"]
    service.advance_to(120)
    assert [service.state(message) for message in messages] == ["delivered", "delivered", "unknown"]


@pytest.mark.parametrize("fault", ["html_before", "no_plan"])
def test_reads_that_fail_give_no_verdict_until_72_hours_have_passed(service, fault):
    service.simulator.fail_next(fault, kind="read", times=None)
    sent = service.send(sms())
    for hours in (6, 71.5):
        service.advance_to(hours * HOUR, drain=False)
        service.advance(0)
    service.advance_to(72 * HOUR - 1)
    assert service.state(sent) == "accepted"
    service.advance(1)
    assert service.state(sent) == "unknown"
    assert (service.metric("ProviderAccount") > 0) == (fault == "no_plan")


def test_not_found_makes_an_orphan_only_after_fifteen_minutes_and_a_late_check_can_undo_it(service):
    service.simulator.fail_next("not_found", times=None)
    sent = service.send(sms())
    service.advance_to(15 * MINUTE - 1)
    assert service.state(sent) == "accepted"
    service.advance(1)
    assert service.state(sent) == "orphaned"
    service.simulator.mend()
    service.advance_to(DAY)
    assert service.state(sent) == "delivered"


def test_a_bare_404_page_makes_no_orphan(service):
    sent = service.send(sms())
    service.override = lambda request: httpx.Response(404, html="<h1>Not Found</h1>")
    service.advance(20 * MINUTE, drain=False)
    service.advance(0)
    assert service.state(sent) == "accepted"


def test_late_checks_find_a_bounce_or_a_complaint_after_delivery(service):
    service.simulator.set_fate("late_bounce", to=ADA, then_after=HOUR)
    service.simulator.set_fate("complained", to=BOB, then_after=2 * DAY)
    messages = service.send(email(ADA)), service.send(email(BOB))
    for moment, expected in (
        (24 * HOUR - 1, ["delivered", "delivered"]),
        (24 * HOUR, ["bounced", "delivered"]),
        (72 * HOUR - 1, ["bounced", "delivered"]),
        (72 * HOUR, ["bounced", "complained"]),
    ):
        service.advance_to(moment)
        assert [service.state(message) for message in messages] == expected
    assert service.is_suppressed(ADA)
    assert service.is_suppressed(BOB)


def test_events_listed_out_of_order_give_the_verdict_and_are_each_kept_once(service):
    service.simulator.set_fate("delivered", after=45, out_of_order=True)
    sent = service.send(email())
    service.advance(4 * DAY)
    message = service.get(sent)
    events = [json.dumps(entry) for entry in message["timeline"] if entry["type"] == "provider_event"]
    assert message["state"] == "delivered"
    assert len(events) == len(set(events)) >= 3


def test_a_stale_read_that_writes_last_neither_undoes_delivery_nor_schedules_a_poll(service):
    service.simulator.fail_next("stale")
    sent = service.send(sms())
    service.advance(30, drain=False)
    with held_in_provider(service, service.stack.scheduler.tick, kind="read"):
        service.advance(2 * MINUTE)
        assert service.state(sent) == "delivered"
    service.advance(HOUR)
    assert (service.state(sent), service.get(sent)["next_action_at"]) == ("delivered", None)
    assert len(service.calls("read")) == 2


def test_a_failure_is_not_overwritten_by_a_later_success(service):
    service.simulator.set_fate("failed")
    sent = service.send(sms())
    service.advance(30)
    service.override = lambda request: httpx.Response(200, json={"ok": True, "data": {"state": "delivered"}})
    service.advance(4 * DAY)
    assert service.state(sent) == "failed"


def test_a_word_we_do_not_know_is_kept_and_counts_as_pending(service):
    sent = service.send(email())
    report_email_events(service, (1, "quarantined", {}))
    service.advance(30)
    message = service.get(sent)
    assert message["state"] == "accepted"
    assert "quarantined" in json.dumps(message["timeline"])


def test_an_open_shows_delivery(service):
    sent = service.send(email())
    report_email_events(service, (1, "opened", {}))
    service.advance(30)
    assert service.state(sent) == "delivered"


def test_a_bounce_with_no_type_suppresses(service):
    sent = service.send(email())
    report_email_events(service, (1, "bounced", {}))
    service.advance(30)
    assert service.outcome(sent) == ("bounced", "hard_bounce")
    assert service.is_suppressed(ADA)


def test_raw_events_are_capped_and_lose_the_words_that_the_provider_echoes(service):
    sent = service.send(email(subject="Your code is 481516", text="Use 2342108 to sign in"))
    echo = {"subject": "Your code is 481516", "meta": {"text": "Use 2342108 to sign in"}}
    floods = [(n % 50, f"deferred-{n}", {"meta": {"log": "x" * 5000}}) for n in range(300)]
    report_email_events(service, *floods, (55, "delivered", echo))
    service.advance(60)
    message = service.get(sent)
    assert message["state"] == "delivered"
    assert len(json.dumps(message)) < 200_000
    assert "481516" not in json.dumps(message)
    assert "2342108" not in json.dumps(message)


def test_a_throttled_read_is_made_again_within_a_minute_whatever_its_retry_after(service):
    service.simulator.fail_next("rate_limit", kind="read", retry_after=3600)
    message = service.send(sms())
    service.run_as_deployed(120)
    refused, made = service.call_times("read")
    assert (round(made - refused), service.state(message)) == (60, "delivered")


def test_a_hard_bounce_and_a_complaint_in_one_poll_both_suppress(service):
    sent = service.send(email())
    report_email_events(service, (5, "complained", {}), (3, "hard_bounce", {}))
    service.advance(30)
    assert service.state(sent) == "complained"
    assert {entry["kind"] for entry in service.items("/v1/suppressions")} == {"hard_bounce", "complaint"}
    assert service.send(email(essential=True))["state"] == "suppressed"


def test_a_key_that_is_used_again_has_a_rising_sequence_and_its_bounce_suppresses_again(service):
    service.simulator.set_fate("hard_bounce")
    sequences = []
    for _ in range(2):
        service.send(email(), "order-1")
        service.advance(MINUTE)
        assert service.is_suppressed(ADA)
        sequences += [one["detail"]["sequence"] for one in service.events() if "state" in one["detail"]][-2:]
        service.http.delete("/v1/suppressions", params={"address": ADA, "providers": True}).raise_for_status()
        service.advance(40 * DAY)
    assert sequences == sorted(set(sequences))
    assert len(sequences) == 4


def test_another_accounts_not_found_does_not_orphan_a_message(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("no_receipt")
    sent = service.send(email())
    service.simulator.assign_account("postmark", "theirs", "second")
    service.configure(["postmark"], postmark={"api_key": "theirs"})
    service.advance(7 * HOUR)
    assert service.outcome(sent) == ("unknown", "no_receipt")
