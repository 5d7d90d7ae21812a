"""A send that may have gone out: replays under a key, searches, and `on_unknown`."""

import time

import pytest

from tests.support.service import ADA, BOB, PHONE, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400
STEPS = [5, 30, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE]


@pytest.fixture
def keyless(start_service):
    """Its email can be searched for; its SMS cannot."""
    service = start_service(options={"infrai": {"trust_idempotency": False}})
    service.simulator.ignores_keys.add("infrai")
    return service


def test_a_timeout_after_acceptance_is_resolved_by_the_same_bytes_under_the_same_key(service):
    service.simulator.fail_next("timeout_after")
    sent = service.send(email())
    assert (sent["state"], sent["provider_message_id"]) == ("unresolved", None)
    service.use_document(service.document | {"email": {"via": ["infrai"], "from": "new@example.com"}})
    service.advance_to(4.9)
    assert (service.state(sent), len(service.calls("send"))) == ("unresolved", 1)

    service.advance_to(5 * MINUTE)

    first, replay = service.calls("send")
    [copy] = service.copies()
    assert replay.raw == first.raw
    assert replay.request.headers["Idempotency-Key"] == first.request.headers["Idempotency-Key"]
    assert (service.state(sent), service.get(sent)["provider_message_id"]) == ("delivered", copy.ids[0])


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("html_after", "503"),
        ("html_before", "503"),
        ("empty_after", "200"),
        ("empty_json_after", "200"),
        ("error_after", "500"),
        ("drop_after", ""),
    ],
)
def test_an_unreadable_reply_is_doubt_that_keeps_its_status_and_is_resolved(service, fault, status):
    service.simulator.fail_next(fault)
    sent = service.send(email())
    assert sent["state"] == "unresolved"
    assert status in sent["reason"]["detail"]
    service.advance(5)
    assert (service.state(sent), len(service.copies())) == ("accepted", 1)


@pytest.mark.parametrize("fault", ["trickle", "timeout_after"])
def test_a_slow_reply_is_given_up_at_the_total_deadline(start_service, fault):
    service = start_service(socket=True, send_timeout_seconds=1)
    service.simulator.fail_next(fault)
    began = time.monotonic()
    sent = service.send(email())
    assert 1 <= time.monotonic() - began < 8  # The trickle would take a minute.
    assert sent["state"] == "unresolved"


def test_a_reply_that_is_in_time_for_a_send_can_be_too_late_for_a_read(start_service):
    service = start_service(socket=True, send_timeout_seconds=10, read_timeout_seconds=0.2)
    service.simulator.latency = 0.6
    sent = service.send(sms())
    service.advance(30)
    assert (sent["state"], service.state(sent), len(service.calls("read"))) == ("accepted", "accepted", 1)


def test_replays_keep_their_schedule_until_the_message_expires_and_it_then_ends_unknown(service):
    service.simulator.fail_next("timeout_before", to=PHONE, times=None)
    sent = service.send(sms(ttl_seconds=3 * HOUR))
    quick = [5, 30, *range(2 * MINUTE, 19 * MINUTE, 90)]
    slow = [*range(quick[-1] + 30 * MINUTE, 3 * HOUR, 30 * MINUTE)]
    service.advance_to(slow[-1] + 6 * HOUR - 1)
    assert service.state(sent) == "unresolved"
    service.advance(1)
    assert service.call_times("send") == [0, *quick, *slow]
    assert service.outcome(sent) == ("unknown", "send_unresolved")


def test_a_missed_step_is_not_made_up(service):
    service.simulator.fail_next("timeout_before", to=PHONE, times=None)
    service.send(sms())
    service.advance_to(15 * MINUTE, drain=False)
    service.advance_to(16 * MINUTE)
    assert service.call_times("send") == [0, 15 * MINUTE, 15 * MINUTE + 25]


@pytest.mark.parametrize(("outage", "sends"), [(23 * HOUR - 1, 2), (23 * HOUR + 1, 1)])
def test_a_key_is_not_replayed_after_23_hours(service, outage, sends):
    service.simulator.fail_next("timeout_after")
    service.send(sms(ttl_seconds=3 * DAY))
    service.advance(outage, drain=False)
    service.advance(MINUTE)
    assert len(service.calls("send")) == sends


def test_retry_after_holds_a_replay_back(service):
    service.simulator.fail_next("timeout_after")
    service.simulator.fail_next("rate_limit", retry_after=200)
    service.send(sms())
    service.advance(10 * MINUTE)
    _, refused, replayed = service.call_times("send")
    assert replayed >= refused + 200


@pytest.mark.parametrize("refusal", ["rate_limit", "revoked_key", "refuse", "suppressed"])
def test_a_later_refusal_does_not_end_the_doubt(service, refusal):
    service.simulator.fail_next("timeout_after")
    service.simulator.fail_next(refusal, to=PHONE, times=None)
    sent = service.send(sms(ttl_seconds=HOUR))
    service.advance(5)
    assert (service.state(sent), len(service.calls("send"))) == ("unresolved", 2)
    service.advance(2 * DAY)
    assert service.outcome(sent) == ("unknown", "send_unresolved")


@pytest.mark.parametrize("on_unknown", ["verify", "resend"])
@pytest.mark.parametrize("obstacle", ["expired", "suppressed", "cancelled"])
def test_a_doubtful_message_that_may_no_longer_go_is_only_searched_for(service, obstacle, on_unknown):
    service.simulator.fail_next("timeout_after", to=ADA)
    service.simulator.fail_next("timeout_before", to=BOB)
    ttl = 2 if obstacle == "expired" else DAY
    arrived, lost = (service.send(email(to, ttl_seconds=ttl, on_unknown=on_unknown)) for to in (ADA, BOB))
    for message in (arrived, lost):
        if obstacle == "suppressed":
            service.suppress(message["to"])
        if obstacle == "cancelled":
            assert service.http.post(service.path(message, "cancel")).status_code == 409
    service.advance(7 * HOUR)
    assert len(service.calls("send")) == 2
    assert (service.state(arrived), service.outcome(lost)) == ("delivered", ("unknown", "send_unresolved"))


def test_verify_sends_again_once_searches_have_missed(keyless):
    keyless.simulator.fail_next("timeout_before")
    sent = keyless.send(email())
    keyless.advance_to(30 * MINUTE - 1)
    assert (keyless.state(sent), keyless.copies()) == ("unresolved", [])
    keyless.advance_to(31 * MINUTE)
    assert keyless.call_times("search") == STEPS
    assert (keyless.state(sent), len(keyless.copies())) == ("delivered", 1)


def test_a_message_that_keeps_missing_is_sent_until_it_expires_and_ends_six_hours_later(keyless):
    keyless.simulator.fail_next("timeout_before", to=ADA, times=None)
    sent = keyless.send(email(ttl_seconds=2 * HOUR))
    keyless.advance_to(7.5 * HOUR - 1)
    assert keyless.state(sent) == "unresolved"
    keyless.advance(1)
    assert keyless.outcome(sent) == ("unknown", "send_unresolved")
    assert keyless.call_times("send") == [*range(0, 2 * HOUR, 30 * MINUTE)]


def test_an_archive_that_lags_does_not_cause_a_second_copy(keyless):
    keyless.simulator.search_lag = 9 * MINUTE
    keyless.simulator.fail_next("timeout_after")
    sent = keyless.send(email())
    keyless.advance(15 * MINUTE)
    assert (keyless.state(sent), len(keyless.copies())) == ("delivered", 1)


@pytest.mark.parametrize(
    "request_body", [email(on_unknown="hold"), sms(on_unknown="verify")], ids=["hold", "no archive"]
)
def test_a_held_message_is_never_sent_again_and_ends_after_six_hours(keyless, request_body):
    keyless.simulator.fail_next("timeout_before")
    sent = keyless.send(request_body)
    keyless.advance_to(6 * HOUR - 1)
    assert keyless.state(sent) == "unresolved"
    keyless.advance_to(6 * HOUR)
    assert keyless.outcome(sent) == ("unknown", "send_unresolved")
    assert len(keyless.calls("send")) == 1


def test_resend_goes_again_soon_three_times_at_most(keyless):
    keyless.simulator.fail_next("timeout_before", to=PHONE, times=None)
    sent = keyless.send(sms(on_unknown="resend"))
    keyless.advance(DAY)
    assert keyless.call_times("send") == [0, 15, 45, 120]
    assert keyless.outcome(sent) == ("unknown", "send_unresolved")


@pytest.mark.parametrize(("back", "calls"), [(True, [0, 630]), (False, [0, HOUR - 90])])
def test_a_repeat_waits_for_a_provider_that_is_down_but_has_one_last_chance(keyless, back, calls):
    keyless.simulator.fail_next("timeout_before", times=None)
    keyless.send(sms(on_unknown="resend", ttl_seconds=HOUR))
    keyless.run_as_deployed(610)
    if back:
        keyless.simulator.mend()
    keyless.advance(HOUR)
    assert (keyless.call_times("send"), len(keyless.copies(PHONE))) == (calls, back)


def test_resend_does_not_go_again_once_the_doubt_is_resolved(service):
    service.simulator.fail_next("timeout_after", times=2)
    sent = service.send(sms(on_unknown="resend"))
    service.advance(HOUR)
    assert (service.state(sent), len(service.copies(PHONE))) == ("delivered", 1)


def test_a_search_that_keeps_failing_is_no_miss_and_is_tried_for_72_hours(keyless):
    keyless.simulator.fail_next("timeout_before")
    keyless.simulator.fail_next("error_before", kind="search", times=None)
    sent = keyless.send(email())
    keyless.advance_to(HOUR)
    keyless.advance_to(71 * HOUR, drain=False)
    keyless.advance_to(72 * HOUR - 1)
    assert keyless.state(sent) == "unresolved"
    keyless.advance_to(72 * HOUR)
    assert keyless.outcome(sent) == ("unknown", "send_unresolved")
    assert len(keyless.calls("send")) == 1


def test_a_search_does_not_adopt_the_id_of_another_message(keyless):
    other = keyless.send(email())
    keyless.simulator.fail_next("timeout_before")
    lost = keyless.send(email())
    keyless.advance(31 * MINUTE)
    ids = [keyless.get(message)["provider_message_id"] for message in (other, lost)]
    assert ids == [copy.ids[0] for copy in keyless.copies()]


def test_a_copy_that_could_belong_to_either_of_two_doubtful_sends_settles_neither(keyless):
    keyless.simulator.fail_next("timeout_before")
    keyless.simulator.fail_next("timeout_after")
    messages = [keyless.send(email(subject=subject)) for subject in ("Lost", "Arrived")]
    keyless.advance(7 * HOUR)
    keyless.advance(3 * DAY, drain=False)
    keyless.advance(0)
    assert [keyless.outcome(message) for message in messages] == [("unknown", "send_unresolved")] * 2
    assert len(keyless.calls("send")) == 2


def test_one_empty_search_is_no_proof_however_late_it_is(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("timeout_before")
    message = service.send(email())
    service.advance(7 * 3600, drain=False)
    service.advance(60)
    assert service.call_times("send") == [0, 7 * 3600 + 30]
    assert (service.state(message), len(service.copies())) == ("delivered", 1)
