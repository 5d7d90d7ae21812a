"""An outage delays mail and never loses it: health, probes, failover, and repeats after a miss."""

from collections import Counter

import httpx
import pytest

from sendledger.send.sms_guards import SmsGuards
from tests.support.faults import lose_write_replies
from tests.support.service import ADA, BOB, PHONE, at, body, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400
PEOPLE = [f"person{number}@example.com" for number in range(12)]
PHONES = [f"+120255501{number + 10}" for number in range(12)]


def break_down(service, provider, fault="html_before", kind="send"):
    service.simulator.fail_next(fault, provider=provider, kind=kind, times=None)


def delivered_once(service, messages):
    return all(service.state(one) == "delivered" and len(service.copies(one["to"])) == 1 for one in messages)


def send_times(service, provider):
    return [
        time
        for time, call in zip(service.call_times("send"), service.calls("send"), strict=True)
        if call.provider == provider
    ]


@pytest.mark.parametrize(("seconds", "messages"), [(11 * MINUTE, 1), (2 * HOUR, 12)])
def test_texts_that_twilio_answered_with_503_go_out_once_when_it_is_back(start_service, seconds, messages):
    service = start_service(sms=["twilio"])
    break_down(service, "twilio")
    sent = [service.send(sms(to)) for to in PHONES[:messages]]
    assert [service.outcome(one) for one in sent[3:]] == [("queued", "provider_down")] * len(sent[3:])
    service.advance(seconds)
    service.simulator.mend()
    service.advance(46 * MINUTE)
    assert delivered_once(service, sent)


def test_a_repeat_goes_by_the_healthy_provider(start_service):
    service = start_service(email=["postmark", "resend"])
    break_down(service, "postmark")
    sent = []
    for to in PEOPLE:
        sent.append(service.send(email(to)))
        service.advance(20)
    service.advance(HOUR)
    assert delivered_once(service, sent)
    assert {copy.provider for copy in service.simulator.inbox} == {"resend"}


def test_a_keyed_send_leaves_a_provider_that_stays_down_once_a_search_has_missed(start_service):
    service = start_service(email=["resend", "postmark"])
    break_down(service, "resend")
    sent = service.send(email())
    service.advance(62 * MINUTE)
    assert delivered_once(service, [sent])


@pytest.mark.parametrize(("probes", "in_doubt"), [("fail", 1), ("pass", 4)])
def test_few_codes_are_risked_at_a_failing_provider_while_another_is_healthy(start_service, probes, in_doubt):
    service = start_service(sms=["twilio", "infrai"])
    service.simulator.fail_next("html_before", provider="twilio", times=None if probes == "fail" else 100)
    sent = []
    for to in PHONES:
        sent.append(service.send(sms(to, ttl_seconds=300)))
        service.run_as_deployed(61)
    by_twilio = [one for one in sent if one["provider"] == "twilio"]
    assert by_twilio == sent[: len(by_twilio)]
    assert 0 < len(by_twilio) <= in_doubt
    assert delivered_once(service, sent[len(by_twilio) :])


def test_with_no_healthy_provider_a_code_is_tried_before_it_expires(start_service):
    service = start_service(sms=["twilio"])
    break_down(service, "twilio", "refuse_connect")
    service.send(sms(PHONES[0]))
    service.run_as_deployed(MINUTE)
    code = service.send(sms(ttl_seconds=300))
    assert service.outcome(code) == ("queued", "provider_down")
    service.simulator.mend()
    break_down(service, "twilio", kind="probe")
    service.run_as_deployed(299)
    assert service.call_times("send", PHONE) == [MINUTE + 210]
    assert delivered_once(service, [code])


def test_the_first_try_of_an_essential_message_is_never_held(start_service):
    service = start_service(sms=["twilio"])
    break_down(service, "twilio")
    service.send(sms(PHONES[0]))
    service.run_as_deployed(MINUTE)
    service.simulator.mend()
    assert [service.send(sms(essential=one))["state"] for one in (False, True)] == ["queued", "accepted"]


def test_replays_go_on_for_as_long_as_the_key_is_good(service):
    break_down(service, "infrai", kind="any")
    sent = service.send(sms())
    service.advance(6 * HOUR + MINUTE)
    service.simulator.mend()
    service.advance(31 * MINUTE)
    assert delivered_once(service, [sent])


def test_an_email_goes_soon_after_a_provider_that_was_wholly_down_is_back(start_service):
    service = start_service(email=["postmark"])
    break_down(service, "postmark", kind="any")
    sent = service.send(email())
    service.advance(2 * HOUR + MINUTE)
    service.simulator.mend()
    service.advance(32 * MINUTE)
    assert delivered_once(service, [sent])


def test_a_probe_every_half_minute_finds_the_provider_back_and_frees_the_rest(start_service):
    service = start_service(email=["postmark"])
    break_down(service, "postmark", "refuse_connect")
    sent = [service.send(email(to)) for to in PEOPLE]
    service.run_as_deployed(10 * MINUTE + 10)
    assert service.call_times("send") == [0, 0, 0]
    assert service.call_times("probe") == [*range(MINUTE, 10 * MINUTE + 1, 30)]
    [check] = [
        one for one in body(service.http.get("/v1/health"))["checks"] if one["name"] == "postmark email"
    ]
    assert (check["ok"], check["detail"]) == (False, "Sends of email by postmark have failed for 10 min.")

    service.simulator.mend()
    service.run_as_deployed(30)

    assert len(service.simulator.inbox) == len(sent)


@pytest.mark.parametrize(
    ("channel", "provider"),
    [*(("email", one) for one in ("infrai", "postmark", "resend", "sendgrid", "ses"))]
    + [("sms", one) for one in ("infrai", "twilio", "vonage")],
)
def test_in_quiet_traffic_an_outage_puts_one_message_in_doubt_and_a_probe_shows_nowhere(
    start_service, channel, provider
):
    service = start_service(**{channel: [provider]})
    write, people = (email, PEOPLE) if channel == "email" else (sms, PHONES)
    break_down(service, provider)
    sent = []
    for to in people[:4]:
        sent.append(service.send(write(to)))
        service.run_as_deployed(MINUTE)
    assert [service.state(one) for one in sent] == ["unresolved", "queued", "queued", "queued"]
    service.simulator.mend()
    service.run_as_deployed(MINUTE)
    assert [len(service.copies(one["to"])) for one in sent[1:]] == [1, 1, 1]
    ours = {one["id"] for one in sent}
    assert {one["id"] for one in service.items()} == ours
    assert {copy.to for copy in service.simulator.inbox} <= set(people)


def test_where_probes_pass_and_sends_fail_one_message_a_minute_is_risked(start_service):
    service = start_service(sms=["twilio"])
    service.simulator.fail_next("html_before", times=100)
    for to in PHONES:
        service.send(sms(to))
    service.run_as_deployed(5 * MINUTE)
    assert service.call_times("send") == [0, 0, 0, *range(MINUTE, 6 * MINUTE, MINUTE)]


def test_after_a_relapse_the_status_says_that_only_a_real_send_ends_the_outage(start_service):
    service = start_service(email=["postmark", "resend"])
    for to in PEOPLE[:2]:
        break_down(service, "postmark", "refuse_connect")
        service.send(email(to))
        service.run_as_deployed(MINUTE)
        service.simulator.mend()
        service.run_as_deployed(9 * MINUTE)
    [notice] = body(service.http.get("/v1/status"))["notices"]
    assert notice["detail"] == (
        "No send of email by postmark has worked for 20 min. "
        "It passes probes, but did so before and then failed a real send."
    )
    assert notice["fix"].endswith("If its status page is clear, send one.")

    assert service.send(email(PEOPLE[2]))["provider"] == "postmark"
    assert body(service.http.get("/v1/status"))["notices"] == []


def test_probes_are_rare_while_another_provider_does_the_work(start_service):
    service = start_service(email=["postmark", "resend"])
    break_down(service, "postmark", "refuse_connect")
    for to in PEOPLE:
        service.send(email(to))
        service.run_as_deployed(2 * MINUTE)
    assert send_times(service, "postmark") == [0]
    assert service.call_times("probe") == [2, 4, 330, 630, 930, 1230]


def test_trials_come_ever_more_rarely_while_another_provider_does_the_work(start_service):
    service = start_service(email=["postmark", "resend"])
    service.simulator.fail_next("refuse_connect", provider="postmark", times=100)
    for number in range(60):
        service.send(email(f"person{number}@example.com"))
        service.run_as_deployed(MINUTE)
    assert [at / MINUTE for at in send_times(service, "postmark")] == [0, 1, 2, 7, 12, 20, 35, 50]


def test_replays_wait_while_the_provider_is_down_and_go_within_a_minute_of_its_return(service):
    break_down(service, "infrai")
    sent = [service.send(sms(to)) for to in PHONES]
    service.advance(2 * HOUR)
    assert [call.to for call in service.calls("send")] == PHONES[:3]
    service.simulator.mend()
    service.run_as_deployed(MINUTE)
    assert [len(service.copies(one["to"])) for one in sent] == [1] * len(sent)


def test_replays_that_fail_for_reasons_of_their_own_do_not_hold_the_rest_for_ever(service):
    for to in PHONES[:3]:
        service.simulator.fail_next("error_before", to=to, times=None)
        service.send(sms(to))
    waiting = service.send(sms())
    service.advance(32 * MINUTE)
    assert delivered_once(service, [waiting])


@pytest.mark.parametrize(
    ("fault", "people"), [("rate_limit", PEOPLE[:4]), ("refuse", PEOPLE[:4]), ("error_before", [BOB])]
)
def test_a_rate_limit_or_one_messages_own_fault_is_no_outage(service, fault, people):
    for to in people:
        service.simulator.fail_next(fault, to=to, times=None)
        service.send(email(to))
    service.advance(3 * MINUTE)
    assert service.send(email())["state"] == "accepted"


def test_a_message_waits_through_a_pause_that_comes_during_an_outage(start_service):
    service = start_service(email=["postmark"])
    break_down(service, "postmark", "refuse_connect")
    sent = [service.send(email(to)) for to in PEOPLE[:5]]
    service.http.put("/v1/pauses/email")
    service.simulator.mend()
    service.advance(20 * MINUTE)
    assert not service.simulator.inbox
    service.http.delete("/v1/pauses/email")
    service.advance(2 * MINUTE)
    assert delivered_once(service, sent)


@pytest.mark.parametrize("obstacle", ["paused", "refuse_connect", "html_before"])
def test_a_fallback_starts_by_half_the_time_to_live_if_the_first_message_cannot_go(start_service, obstacle):
    service = start_service(email=["postmark"])
    if obstacle == "paused":
        service.http.put("/v1/pauses/email")
    else:
        break_down(service, "postmark", obstacle)
    sent = service.send(email(ttl_seconds=600, fallback=sms()))
    service.advance(299)
    assert not service.copies(PHONE)
    service.advance(1)
    assert len(service.copies(PHONE)) == 1
    service.simulator.mend()
    service.http.delete("/v1/pauses/email")
    service.advance(HOUR)
    assert (service.state(service.get(sent)["fallback_id"]), service.copies(ADA)) == ("delivered", [])


@pytest.mark.parametrize(("receipt_after", "fallback_at"), [(100, []), (400, [300])])
def test_a_fallback_with_no_wait_of_its_own_gives_a_receipt_half_the_time_to_live(
    service, receipt_after, fallback_at
):
    service.simulator.set_fate("delivered", to=ADA, after=receipt_after)
    sent = service.send(email(ttl_seconds=600, fallback=sms()))
    service.advance(HOUR)
    assert (service.state(sent), service.call_times("send", PHONE)) == ("delivered", fallback_at)


def test_a_long_retry_after_on_a_5xx_does_not_put_off_the_searches(start_service):
    service = start_service(email=["postmark", "resend"])
    service.simulator.fail_next("html_before", retry_after=DAY)
    sent = service.send(email())
    service.advance(32 * MINUTE)
    assert delivered_once(service, [sent])


def test_a_short_pause_does_not_cost_a_message_in_doubt_its_repeat(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("error_before")
    sent = service.send(email(ttl_seconds=44 * MINUTE))
    service.advance(29 * MINUTE)
    service.http.put("/v1/pauses/email")
    service.advance(2 * MINUTE)
    service.http.delete("/v1/pauses/email")
    service.run_as_deployed(2 * MINUTE)
    assert delivered_once(service, [sent])


def test_a_short_pause_does_not_cost_a_sensitive_code_its_replay(service):
    service.simulator.fail_next("error_before")
    sent = service.send(sms(ttl_seconds=600, sensitive=True))
    service.http.put("/v1/pauses/sms")
    service.advance(20)
    service.http.delete("/v1/pauses/sms")
    service.run_as_deployed(2 * MINUTE)
    assert delivered_once(service, [sent])


def test_waiting_mail_is_not_held_for_a_replay_that_a_new_account_cannot_make(start_service):
    service = start_service(email=["resend"])
    break_down(service, "resend")
    *_, waiting = [service.send(email(to)) for to in PEOPLE[:4]]
    service.advance(3 * MINUTE)
    service.simulator.mend()
    service.simulator.assign_account("resend", "a-new-secret", "another")
    service.configure(email=["resend"], resend={"api_key": "a-new-secret"})
    service.advance(3 * MINUTE)
    assert delivered_once(service, [waiting])


def test_a_message_that_is_always_refused_does_not_take_every_trial(start_service):
    service = start_service(sms=["twilio"])
    refusal = {"code": 21606, "message": "This sender cannot reach this number", "status": 400}
    service.override = lambda request: (
        httpx.Response(400, json=refusal) if b"0199" in request.content else None
    )
    service.send(sms("+12025550199"))
    service.run_as_deployed(2 * MINUTE + 40)
    sent = service.send(sms())
    service.run_as_deployed(2 * MINUTE + 30)
    assert delivered_once(service, [sent])


@pytest.mark.parametrize("obstacle", ["suppressed", "tenant_paused"])
def test_a_backlog_that_makes_no_call_does_not_prolong_an_outage(start_service, obstacle):
    service = start_service(email=["postmark"])
    break_down(service, "postmark", "refuse_connect", kind=None)
    service.send(email(BOB, tenant="acme"))
    service.run_as_deployed(MINUTE)
    for _ in range(45):
        service.send(email(BOB, tenant="acme"))
    service.run_as_deployed(MINUTE)
    wanted = service.send(email())
    service.run_as_deployed(MINUTE)
    path = f"/v1/suppressions?address={BOB}" if obstacle == "suppressed" else "/v1/pauses/all?tenant=acme"
    body(service.http.put(path))
    service.simulator.mend()
    service.run_as_deployed(MINUTE)
    assert (len(service.copies(wanted["to"])), len(service.copies(BOB))) == (1, 0)


def test_a_provider_that_comes_back_with_a_429_is_not_offered_the_whole_backlog(start_service):
    service = start_service(email=["postmark"])
    break_down(service, "postmark", "refuse_connect", kind=None)
    backlog = [service.send(email(to)) for to in PEOPLE]
    service.run_as_deployed(MINUTE)
    service.simulator.mend()
    refused = []

    def too_many(request):
        if b"person" in request.read():
            refused.append(service.clock.now())
            return httpx.Response(429, headers={"Retry-After": "60"}, json={"ErrorCode": 429})
        return None

    service.override = too_many
    service.run_as_deployed(MINUTE)
    assert max(Counter(refused).values()) == 3
    service.override = lambda request: None
    service.run_as_deployed(3 * MINUTE)
    assert delivered_once(service, backlog)


def test_a_message_for_later_does_not_hurry_the_probes(start_service):
    service = start_service(email=["postmark", "resend"])
    break_down(service, "postmark", "refuse_connect", kind=None)
    service.send(email(BOB))
    service.run_as_deployed(MINUTE)
    service.send(email(provider="postmark", send_at=at(16 * MINUTE)))
    before = len(service.simulator.calls)
    service.run_as_deployed(11 * MINUTE)
    calls = service.simulator.calls[before:]
    assert sum(call.provider == "postmark" and call.kind != "feed" for call in calls) == 2


def test_messages_that_always_get_a_500_do_not_take_every_trial(start_service):
    service = start_service(email=["postmark"])
    for to in PEOPLE[:3]:
        service.simulator.fail_next("error_before", to=to, times=None)
        service.send(email(to))
    service.advance(35 * MINUTE)
    sent = service.send(email())
    service.advance(16 * MINUTE)
    assert delivered_once(service, [sent])


def test_a_send_in_doubt_after_a_day_of_refusals_still_has_a_key_to_replay(service):
    service.simulator.fail_next("rate_limit", retry_after=30 * HOUR)
    service.simulator.fail_next("timeout_before")
    sent = service.send(sms(ttl_seconds=3 * DAY))
    service.advance(30 * HOUR + MINUTE)
    assert delivered_once(service, [sent])


def test_a_replay_goes_when_its_provider_is_back_though_another_was_tried_meanwhile(start_service):
    service = start_service(email=["resend", "sendgrid"])
    break_down(service, "resend", "timeout_before")
    for seconds in (20, 900):
        service.simulator.fail_next("rate_limit", provider="sendgrid", retry_after=seconds)
    service.send(email(on_unknown="resend"))
    service.run_as_deployed(MINUTE)
    service.simulator.mend()
    service.run_as_deployed(2 * MINUTE)
    assert [copy.provider for copy in service.copies(ADA)] == ["resend"]


def test_a_trial_is_made_though_the_reply_to_the_write_that_won_it_was_lost(start_service):
    service = start_service(sms=["twilio"])
    break_down(service, "twilio", "refuse_connect")
    for to in PHONES[:5]:
        service.send(sms(to))
    service.run_as_deployed(MINUTE + 10)
    lose_write_replies(service)
    service.simulator.mend()
    service.run_as_deployed(MINUTE)
    assert sorted(copy.to for copy in service.simulator.inbox) == PHONES[:5]


def test_a_trial_that_fails_before_its_call_leaves_the_turn_to_the_next(start_service, monkeypatch):
    def reserve(guards, message, lease):
        if message.id == sent[3]["id"]:
            raise ConnectionError
        return original(guards, message, lease)

    service, original = start_service(sms=["twilio"]), SmsGuards.reserve
    break_down(service, "twilio")
    sent = [service.send(sms(to)) for to in PHONES[:5]]
    service.run_as_deployed(MINUTE + 10)
    monkeypatch.setattr(SmsGuards, "reserve", reserve)
    service.simulator.mend()
    service.run_as_deployed(35)
    assert len(service.copies(PHONES[4])) == 1
