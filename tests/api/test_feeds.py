"""Bounces and complaints from the providers' feeds, in place of late checks."""

import httpx
import pytest

from sendledger.message.times import DAY, HOUR, MINUTE
from soak.scenario import BounceAndComplaint
from tests.providers.rig import Rig
from tests.support.service import ADA, BOB, body, email

FEEDS = ["resend", "postmark", "sendgrid"]
COMPLAINED = ("complained", "complaint")


@pytest.fixture(params=FEEDS)
def name(request):
    return request.param


@pytest.fixture
def fed(start_service, name):
    return start_service(email=[name])


def test_a_delivered_email_is_read_no_more_and_idle_weeks_take_few_runs(fed):
    message = fed.send(email())
    fed.advance(28 * DAY)
    assert fed.state(message) == "delivered"
    assert fed.call_times("read") == [30]
    assert len(fed.calls("feed")) <= 4


@pytest.mark.parametrize(
    ("fate", "outcome", "after"),
    [("complained", COMPLAINED, 29 * DAY), ("late_bounce", ("bounced", "hard_bounce"), HOUR)],
)
def test_late_news_suppresses_within_five_minutes_on_the_real_schedule(fed, fate, outcome, after):
    fed.simulator.set_fate(fate, after=0, then_after=after)
    message = fed.send(email())
    fed.advance(after - 1)  # It ends with a read of the feed, so the news waits as long as it ever can.
    assert not fed.is_suppressed(ADA)
    fed.run_as_deployed(3 * MINUTE + 1)
    assert fed.outcome(message) == outcome
    assert fed.is_suppressed(ADA)
    fed.run_as_deployed(3 * MINUTE)
    assert [event["detail-type"] for event in fed.events()].count(f"message.{outcome[0]}") == 1


def test_the_local_clock_stops_for_news_before_a_later_send(fed):
    fed.simulator.set_fate("complained", then_after=HOUR)
    fed.send(email())
    later = fed.send(email(send_at="2031-03-04T10:10:00Z"))
    fed.advance(DAY)
    assert fed.state(later) == "suppressed"


def test_a_stop_of_thirty_hours_loses_no_complaint(fed):
    messages = []
    for hours in (0.1, 14, 29.9):
        fed.simulator.set_fate("complained", then_after=hours * HOUR)
        messages.append(fed.send(email(f"after{hours}@example.com")))
    fed.advance(30)
    fed.advance(30 * HOUR, drain=False)
    fed.run_as_deployed(2 * MINUTE)
    assert [fed.outcome(message) for message in messages] == [COMPLAINED] * 3


def test_a_feed_that_fails_for_days_catches_up_and_the_doctor_says_so(fed, name):
    fed.simulator.set_fate("complained", then_after=HOUR)
    message = fed.send(email())
    fed.advance(30)
    fed.simulator.fail_next("error_before", kind="feed", times=None)
    fed.advance(5 * DAY)
    assert [check["ok"] for check in feed_checks(fed)] == [False]
    fed.simulator.mend()
    fed.advance(3 * MINUTE)
    assert fed.outcome(message) == COMPLAINED
    assert [check["ok"] for check in feed_checks(fed)] == [True]


def feed_checks(service):
    checks = body(service.http.get("/v1/health"))["checks"]
    return [check for check in checks if check["name"].endswith("bounce feed")]


def test_a_plan_without_the_feed_keeps_its_late_checks(fed):
    fed.simulator.fail_next("no_plan", kind="feed", times=None)
    fed.simulator.set_fate("complained", then_after=2 * DAY)
    message = fed.send(email())
    fed.advance(3 * DAY)
    assert fed.outcome(message) == COMPLAINED
    assert fed.log.getvalue().count("feed failed") <= 2
    assert [check["ok"] for check in feed_checks(fed)] == [True]


def test_a_row_that_shows_ninety_minutes_late_is_still_found(fed):
    fed.simulator.feed_lag = 90 * MINUTE
    fed.simulator.set_fate("complained", then_after=HOUR)
    message = fed.send(email())
    for _ in range(8):
        fed.advance(27 * MINUTE)
    assert fed.outcome(message) == COMPLAINED


def test_another_applications_complaint_changes_nothing_even_from_our_recipient(fed, name):
    message = fed.send(email())
    fed.simulator.set_fate("complained", then_after=10 * MINUTE)
    rig = Rig(f"{name}:email", fed.simulator)
    theirs = [rig.send(f"theirs_{to[0]}", to=to).ids[0] for to in (ADA, BOB)]
    fed.advance(15 * MINUTE)
    assert fed.state(message) == "delivered"
    assert not fed.is_suppressed(ADA)
    stored = fed.table_text() + fed.log.getvalue()
    assert not any(word in stored for word in (*theirs, BOB))


def test_a_lifted_entry_is_not_put_back_by_the_overlap(fed):
    fed.simulator.set_fate("complained", then_after=MINUTE)
    fed.send(email())
    fed.advance(5 * MINUTE)
    assert fed.is_suppressed(ADA)
    fed.http.delete(f"/v1/suppressions?address={ADA}").raise_for_status()
    fed.advance(5 * MINUTE)
    assert not fed.is_suppressed(ADA)


def test_sendgrid_finds_which_of_several_emails_was_complained_of(start_service):
    service = start_service(email=["sendgrid"])
    service.simulator.set_fate("complained", then_after=HOUR)
    first = service.send(email())
    service.simulator.set_fate("delivered")
    second = service.send(email())
    service.advance(2 * HOUR)
    assert [service.state(first), service.state(second)] == ["complained", "delivered"]


def test_a_row_that_names_no_email_suppresses_nobody_while_a_read_has_merely_failed(start_service):
    service = start_service(email=["sendgrid"])
    service.override = lambda request: httpx.Response(503) if "/v3/logs" in request.url.path else None
    service.simulator.set_fate("hard_bounce")
    service.send(email())
    service.advance(10 * MINUTE)
    assert not service.is_suppressed(ADA)
    service.override = lambda request: None
    service.advance(10 * MINUTE)
    assert service.is_suppressed(ADA)


def test_a_hard_bounce_suppresses_though_sendgrid_refuses_reads_of_its_logs(start_service):
    service, refused = start_service(email=["sendgrid"]), []

    def refuse_logs(request):
        if "/v3/logs" in request.url.path:
            refused.append(request)
            return httpx.Response(403, json={"errors": [{"field": None, "message": "access forbidden"}]})
        return None

    service.override = refuse_logs
    service.simulator.set_fate("hard_bounce", to=ADA)
    sent = [service.send(email(to)) for to in (ADA, BOB, "cy@example.com")]
    service.advance(10 * MINUTE)
    assert (service.is_suppressed(ADA), service.is_suppressed(BOB)) == (True, False)
    service.http.delete(f"/v1/suppressions?address={ADA}").raise_for_status()
    service.advance(3 * DAY)
    assert not service.is_suppressed(ADA)
    assert [service.state(one) for one in sent] == ["unknown"] * 3
    assert 3 < len(refused) < 90


def test_a_row_that_comes_as_a_refused_key_works_again_suppresses_nobody_unread(start_service):
    service = start_service(email=["sendgrid"])
    message = service.send(email())
    service.simulator.fail_next("revoked_key", kind="search", times=None)
    service.advance(HOUR)
    service.simulator.mend()
    service.simulator.set_fate("hard_bounce")
    Rig("sendgrid:email", service.simulator).send("theirs", to=ADA)
    service.run_as_deployed(5 * MINUTE)
    assert (service.state(message), service.is_suppressed(ADA)) == ("delivered", False)


@pytest.mark.parametrize(
    ("status", "reply"), [(401, {"name": "restricted_api_key"}), (200, {"totals": {"complained": 0}})]
)
def test_a_hard_bounce_beside_a_complaint_outlasts_one_read_with_no_metrics(start_service, status, reply):
    service, refusals = (
        start_service(email=["resend"], options={"resend": {"bounce_feed": False}}),
        [httpx.Response(status, json=reply)],
    )
    service.override = lambda request: refusals.pop() if refusals and "/metrics" in request.url.path else None
    service.simulator.choose_fate = lambda copy: BounceAndComplaint()
    service.send(email())
    service.advance(HOUR)
    assert ({one["kind"] for one in service.items("/v1/suppressions")}, refusals) == (
        {"hard_bounce", "complaint"},
        [],
    )


def test_a_hard_bounce_beside_a_complaint_is_seen_though_resends_list_lacks_the_address(start_service):
    service = start_service(email=["resend"], options={"resend": {"bounce_feed": False}})
    absent = httpx.Response(404, json={"name": "not_found", "message": "Suppression not found"})
    service.override = lambda request: absent if "/suppressions/" in request.url.path else None
    service.simulator.choose_fate = lambda copy: BounceAndComplaint()
    service.send(email())
    service.advance(HOUR)
    assert {one["kind"] for one in service.items("/v1/suppressions")} == {"hard_bounce", "complaint"}


@pytest.mark.parametrize("path", ["/suppressions/", "/metrics"])
@pytest.mark.parametrize("times_out", [False, True])
def test_a_complaint_at_resend_counts_though_the_reads_that_follow_it_fail(start_service, path, times_out):
    service = start_service(email=["resend"], options={"resend": {"bounce_feed": False}})

    def fails(request):
        if path in request.url.path and times_out:
            raise httpx.ReadTimeout("timed out")
        return httpx.Response(500, json={"name": "application_error"}) if path in request.url.path else None

    service.override = fails
    service.simulator.set_fate("complained")
    message = service.send(email())
    service.advance(30 * HOUR)
    assert (service.state(message), service.is_suppressed(ADA)) == ("complained", True)


def test_a_second_complaint_from_one_address_is_seen_though_the_list_has_one_row_for_it(fed):
    messages = []
    for hours in (1, 9):
        fed.simulator.set_fate("complained", then_after=hours * HOUR)
        messages.append(fed.send(email()))
    fed.advance(DAY)
    assert [fed.outcome(message) for message in messages] == [COMPLAINED] * 2


def test_an_address_listed_by_hand_hides_no_later_bounce_from_resends_feed(start_service):
    service = start_service(email=["resend"])
    service.simulator.set_fate("late_bounce", then_after=2 * HOUR)
    message = service.send(email())
    service.advance(MINUTE)
    service.simulator.list_address("resend", ADA)
    service.run_as_deployed(6 * MINUTE)
    service.advance(4 * DAY)
    assert service.outcome(message) == ("bounced", "hard_bounce")


def test_a_complaint_made_while_the_send_was_in_doubt_is_not_lost(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("complained", then_after=5)
    service.simulator.search_lag = 25 * MINUTE
    service.simulator.fail_next("timeout_after")
    message = service.send(email(on_unknown="hold"))
    service.advance(2 * DAY)
    assert service.outcome(message) == COMPLAINED


def test_a_soft_bounce_in_the_feed_does_not_undo_a_later_delivery(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("soft_then_delivered", then_after=10)
    message = service.send(email())
    service.advance(HOUR)
    assert service.state(message) == "delivered"
    assert "message.bounced" not in [event["detail-type"] for event in service.events()]


def test_postmarks_old_stream_is_read_for_as_long_as_its_records_live(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("complained", then_after=20 * DAY)
    message = service.send(email())
    service.advance(MINUTE)
    service.configure(["postmark"], postmark={"message_stream": "other"})
    service.advance(21 * DAY)
    assert service.outcome(message) == COMPLAINED
    service.advance(10 * DAY)
    assert [item["sk"]["S"] for item in service.table_items() if "cursor" in item] == [
        "COVER#postmark",
        "FEED#bad_news#postmark#other",
        "FEED#bad_news#postmark#other complaints",
    ]


def test_one_failure_does_not_end_a_feed_whose_last_read_is_still_to_make(service, monkeypatch):
    monkeypatch.setattr("sendledger.outcome.sources.sweep_rules.BUSY", 5)
    for number in range(5):
        service.send(email(f"first{number}@example.com"))
    service.advance(2 * MINUTE)
    service.simulator.set_fate("complained", to=ADA, then_after=70 * HOUR)
    message = service.send(email())
    service.advance(MINUTE)
    service.advance(5 * DAY, drain=False)
    service.simulator.fail_next("error_before", kind="search")  # Its feed is its list.
    service.run_as_deployed(5 * MINUTE)
    assert service.outcome(message) == COMPLAINED


def test_it_can_be_turned_off(start_service):
    service = start_service(email=["resend"], options={"resend": {"bounce_feed": False}})
    service.send(email())
    service.advance(4 * DAY)
    assert (service.call_times("read"), service.calls("feed")) == ([30, DAY, 3 * DAY], [])


def test_a_busy_infrai_account_has_its_list_walked_daily_in_place_of_late_checks(service, monkeypatch):
    monkeypatch.setattr("sendledger.outcome.sources.sweep_rules.BUSY", 5)
    for number in range(5):
        service.send(email(f"first{number}@example.com"))
    service.advance(2 * MINUTE)
    service.simulator.set_fate("complained", to=ADA, then_after=70 * HOUR)
    message, _ = service.send(email()), service.send(email(BOB))
    for _ in range(4):
        service.advance(DAY)
    assert service.outcome(message) == COMPLAINED
    assert len(service.calls("read", BOB)) == 1


def test_late_checks_come_back_when_a_feed_dies(fed):
    fed.simulator.set_fate("complained", then_after=2 * DAY)
    message = fed.send(email())
    fed.advance(MINUTE)
    assert fed.get(message)["next_action_at"] is None
    fed.simulator.fail_next("no_plan", kind="feed", times=10**6)
    for _ in range(3):
        fed.advance(40 * MINUTE)
    fed.advance(3 * DAY)
    assert (fed.outcome(message), fed.is_suppressed(ADA)) == (COMPLAINED, True)


def test_late_checks_come_back_when_the_credentials_change(start_service):
    service = start_service(email=["resend"])
    message = service.send(email())
    service.advance(MINUTE)
    service.configure(["resend"], resend={"api_key": "re_new"})
    service.advance(MINUTE)
    service.advance(4 * DAY)
    assert (service.state(message), service.call_times("read")) == ("delivered", [30, DAY, 3 * DAY])
