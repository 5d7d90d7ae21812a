"""`send_at`, cancel and resend."""

from functools import partial

import pytest

from tests.support.faults import at_once, held_in_provider
from tests.support.service import ADA, at, body, elapsed, email, sms

HOUR, DAY = 3600, 86400


def cancel(service, message):
    return service.http.post(service.path(message, "cancel"))


def test_a_scheduled_message_goes_at_its_time_and_its_time_to_live_starts_then(service):
    sent = service.send(email(send_at="2031-03-04T12:00:00+02:00", ttl_seconds=60))
    assert (sent["state"], elapsed(sent["next_action_at"]), elapsed(sent["expires_at"])) == (
        "queued",
        HOUR,
        HOUR + 60,
    )
    service.advance(HOUR - 1)
    assert not service.copies()
    service.advance(1)
    assert service.state(sent) == "accepted"


def test_ninety_days_ahead_is_the_limit(service):
    assert service.send(email(send_at=at(90 * DAY)))["state"] == "queued"
    assert body(service.post(email(send_at=at(90 * DAY + 1))), 422)["field"] == "send_at"


def test_a_time_that_has_passed_means_now(service):
    for past in (at(-5), "0001-01-01T00:00:00+14:00"):
        assert service.send(email(send_at=past))["state"] == "accepted"


def test_a_cancelled_message_is_never_sent_and_may_be_cancelled_again(service):
    sent = service.send(email(send_at=at(60)))
    assert [body(cancel(service, sent))["state"] for _ in range(2)] == ["cancelled"] * 2
    service.advance(2 * DAY)
    assert (service.state(sent), service.calls("send")) == ("cancelled", [])


def test_a_message_that_is_on_its_way_cannot_be_cancelled(service):
    sent = service.send_async(email())
    with held_in_provider(service, lambda: service.advance(0)):
        assert cancel(service, sent).status_code == 409
    assert cancel(service, sent).status_code == 409
    service.advance(30)
    assert service.state(sent) == "delivered"


def test_a_cancel_that_races_the_send_tells_the_truth(service):
    messages = [service.send_async(email(f"user{n}@example.com")) for n in range(12)]
    *replies, _ = at_once(
        *(partial(cancel, service, message) for message in messages), partial(service.advance, 0)
    )
    service.advance(30)
    for message, reply in zip(messages, replies, strict=True):
        result = reply.status_code, service.state(message), len(service.copies(message["to"]))
        assert result in ((200, "cancelled", 0), (409, "delivered", 1))


def test_a_resend_is_a_new_linked_message_and_takes_a_key(service):
    first = service.send(email(tags={"kind": "welcome"}))
    resend = partial(service.http.post, service.path(first, "resend"), headers={"Idempotency-Key": "again"})
    assert resend().status_code == 409
    service.advance(30)

    second, repeat = body(resend(), 202), resend()

    assert (second["resend_of"], second["state"], second["tags"]) == (first["id"], "accepted", first["tags"])
    assert (repeat.json()["id"], repeat.headers["Idempotent-Replayed"]) == (second["id"], "true")
    assert [copy.text for copy in service.copies()] == ["Hello there"] * 2


def test_a_resend_obeys_the_suppression_list(service):
    first = service.send(email())
    service.advance(30)
    service.suppress(ADA)
    assert body(service.http.post(service.path(first, "resend")), 202)["state"] == "suppressed"


@pytest.mark.parametrize("send_at", [at(-3 * DAY), at(-3600), "1970-01-01T00:00:00Z", "0001-01-02T00:00:00Z"])
def test_a_message_whose_life_is_already_over_expires_with_its_fallback(service, send_at):
    request = email(send_at=send_at, ttl_seconds=3600, fallback=sms(after_seconds=60))
    direct, later = service.send(request), service.send_async(request)
    [in_batch] = body(service.http.post("/v1/messages/batch", json={"messages": [request]}), 202)["items"]
    assert direct["state"] == "expired"
    service.advance(120)
    assert [service.state(one) for one in (later, in_batch)] == ["expired"] * 2
    assert (len(service.items()), service.calls("send")) == (3, [])
    again = body(service.http.post(service.path(direct, "resend")), 202)
    assert (again["state"], elapsed(again["expires_at"])) == ("accepted", 120 + DAY)


def test_a_late_message_has_what_is_left_of_its_life_and_its_resend_has_all_of_it(service):
    sent = service.send(email(send_at=at(-500), ttl_seconds=600))
    assert (sent["state"], elapsed(sent["expires_at"])) == ("accepted", 100)
    service.advance(60)
    assert elapsed(body(service.http.post(service.path(sent, "resend")), 202)["expires_at"]) == 660


def test_a_late_messages_fallback_starts_while_it_can_still_go(service):
    service.simulator.set_fate("no_receipt")
    service.send(email(send_at=at(-500), ttl_seconds=600, fallback=sms(after_seconds=300)))
    service.advance(100)
    assert service.call_times("send") == [0, 50]
