import pytest

from tests.support.service import ADA, BOB, body, email, sms


@pytest.fixture
def service(start_service):
    """Neither provider of email has idempotency keys."""
    return start_service(email=["postmark", "sendgrid"])


def in_doubt(service, fault="timeout_before", **fields):
    service.simulator.fail_next(fault)
    message = service.send(email(**fields))
    assert message["state"] == "unresolved"
    return message


def send_anyway(service, message, status=202):
    return body(service.http.post(service.path(message, "send-anyway")), status)


@pytest.mark.parametrize("policy", ["verify", "hold"])
def test_it_goes_at_once_by_the_next_provider_and_is_on_record(service, policy):
    message = in_doubt(service, on_unknown=policy)
    assert body(service.http.get("/v1/status"))["in_doubt"] == 1
    answer = send_anyway(service, message)
    assert (answer["state"], answer["provider"]) == ("accepted", "sendgrid")
    assert "send_anyway" in [entry["type"] for entry in answer["timeline"]]
    assert send_anyway(service, message, 409)["code"] == "not_repeatable"
    assert [(one["action"], one["message_id"]) for one in service.items("/v1/audit")] == [
        ("send_anyway", message["id"])
    ]
    service.advance(3600)
    assert (len(service.copies()), body(service.http.get("/v1/status"))["in_doubt"]) == (1, 0)


def test_it_may_double(service):
    send_anyway(service, in_doubt(service, "timeout_after"))
    assert len(service.copies()) == 2


def test_a_repeat_that_falls_into_doubt_is_not_followed_by_another(service):
    message = in_doubt(service, on_unknown="hold")
    service.simulator.fail_next("timeout_before")
    assert send_anyway(service, message)["state"] == "unresolved"
    service.advance(7200)
    assert len(service.calls("send")) == 2


def test_under_a_live_key_it_is_a_replay_and_cannot_double(start_service):
    service = start_service(email=["resend"])
    assert send_anyway(service, in_doubt(service, "timeout_after"))["state"] == "accepted"
    service.advance(3600)
    assert len(service.copies()) == 1


def test_it_waits_for_a_pause_and_then_goes_once(service):
    message = in_doubt(service, on_unknown="hold")
    service.http.put("/v1/pauses/email")
    assert [send_anyway(service, message)["state"] for _ in range(2)] == ["unresolved"] * 2
    service.http.delete("/v1/pauses/email")
    service.advance(120)
    assert len(service.copies()) == 1


def test_it_passes_over_a_paused_provider(service):
    message = in_doubt(service)
    service.http.put("/v1/pauses/all?provider=sendgrid")
    assert send_anyway(service, message)["provider"] == "postmark"


STOPS = {
    "cancelled": lambda service, message: service.http.post(service.path(message, "cancel")),
    "erased": lambda service, _: service.http.delete("/v1/recipients", params={"address": ADA}),
    "suppressed": lambda service, _: service.suppress(ADA),
    "expired": lambda service, _: service.advance(301, drain=False),
    "replaced": lambda service, _: service.advance(200),
}


@pytest.mark.parametrize("stop", STOPS)
def test_one_that_is_no_longer_wanted_is_refused(service, stop):
    message = in_doubt(service, ttl_seconds=300, **({"fallback": sms()} if stop == "replaced" else {}))
    STOPS[stop](service, message)
    assert send_anyway(service, message, 409)["code"] == "not_repeatable"
    assert (service.copies(), service.items("/v1/audit", action="send_anyway")) == ([], [])


def test_one_to_several_is_refused_only_once_no_to_is_left(service):
    message = in_doubt(service, also_to=[BOB])
    service.suppress(ADA)
    service.suppress(BOB)
    assert send_anyway(service, message, 409)["code"] == "not_repeatable"
    service.http.delete("/v1/suppressions", params={"address": BOB})
    send_anyway(service, message)
    assert [copy.addresses for copy in service.simulator.inbox] == [(BOB,)]


def test_one_that_is_not_in_doubt_or_not_there_is_refused(service):
    assert send_anyway(service, service.send(email(BOB)), 409)["code"] == "not_repeatable"
    assert send_anyway(service, "msg_absent", 404)["code"] == "message_not_found"
