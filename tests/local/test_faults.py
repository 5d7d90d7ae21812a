"""Rehearsing an outage through /_dev/faults."""

import pytest

from tests.support.service import ADA, BOB, body, email


def fail(service, fault, provider="infrai", status=200):
    return body(service.http.put("/_dev/faults", json={"provider": provider, "fault": fault}), status)


@pytest.mark.parametrize(
    ("fault", "outcome", "copies"),
    [
        ("down", ("unresolved", "send_unresolved"), 0),
        ("timeout", ("unresolved", "send_unresolved"), 0),
        ("lost_reply", ("unresolved", "send_unresolved"), 1),
        ("rate_limit", ("queued", "provider_retry"), 0),
        ("bad_key", ("queued", "provider_account"), 0),
    ],
)
def test_a_fault_lasts_until_it_is_ended_and_the_message_then_goes_once(service, fault, outcome, copies):
    assert fail(service, fault)["items"] == [{"provider": "infrai", "fault": fault}]
    message = service.send(email())
    assert service.outcome(message) == outcome
    service.advance(120)
    assert (service.state(message), len(service.copies())) == (outcome[0], copies)
    assert body(service.http.delete("/_dev/faults"))["items"] == []
    service.advance(300)
    assert (service.state(message), len(service.copies())) == ("delivered", 1)


def test_each_provider_has_its_own(start_service):
    service = start_service(email=["resend", "postmark"])
    fail(service, "down", "postmark")
    fail(service, "bad_key", "resend")
    assert fail(service, None, "postmark")["items"] == [{"provider": "resend", "fault": "bad_key"}]
    assert [service.send(email(to))["provider"] for to in (ADA, BOB)] == ["postmark"] * 2


def test_a_mistake_is_told_the_choices(service):
    for answer, field, choice in (
        (fail(service, "down", "resend", 422), "provider", "infrai"),
        (fail(service, "flood", status=422), "fault", "lost_reply"),
    ):
        assert (answer["field"], choice in answer["detail"]) == (field, True)
    assert service.http.put("/_dev/faults").status_code == 400
    assert service.items("/_dev/faults") == []
