from tests.support.service import PHONE, body, email, sms

SILENT = "noreceipt@example.com"


def drop(service, message, status=200):
    return body(service.http.delete(service.path(message, "fallback")), status)


def test_the_fallback_alone_is_dropped_and_a_repeat_leaves_no_entry(service):
    message = service.send(email(SILENT, fallback=sms(after_seconds=60)))
    assert (message["can_cancel"], message["can_cancel_fallback"]) == (False, True)
    for answer in (drop(service, message), drop(service, message)):
        assert (answer["state"], answer["can_cancel_fallback"]) == ("accepted", False)
    service.advance(600)
    assert service.copies(PHONE) == []
    assert [entry["action"] for entry in service.items("/v1/audit")] == ["cancel_fallback"]


def test_one_that_has_started_and_waits_is_cancelled(service):
    service.http.put("/v1/pauses/sms")
    message = service.send(email(SILENT, fallback=sms(after_seconds=60)))
    service.advance(90)
    second = drop(service, message)["fallback_id"]
    drop(service, message)
    service.http.delete("/v1/pauses/sms")
    service.advance(600)
    assert (service.state(second), service.copies(PHONE)) == ("cancelled", [])
    assert len(service.items("/v1/audit", action="cancel_fallback")) == 1


def test_one_that_went_is_refused(service):
    message = service.send(email(SILENT, fallback=sms(after_seconds=60)))
    service.advance(90)
    assert drop(service, message, 409)["code"] == "not_cancellable"
    assert service.items("/v1/audit") == []
