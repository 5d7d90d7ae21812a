import base64
import zlib

import pytest

from tests.support.faults import TableOutage, held_in_provider
from tests.support.service import ADA, BOB, PHONE, at, body, email, sms

PERSONAL = {"tags": {"customer": "lovelace"}, "metadata": {"name": "lovelace"}}
FILE = {"filename": "lovelace.txt", "content": base64.b64encode(b"lovelace").decode()}


def everything_stored(service):
    service.events()  # Lets the stream's reader catch up.
    values = [value for item in service.table_items() for value in item.values()]
    texts = [zlib.decompress(value["B"]).decode() if "B" in value else str(value) for value in values]
    return " ".join([*texts, str(service.bucket_objects())]).lower()


def assert_forgotten(service):
    stored = everything_stored(service)
    assert [trace for trace in (ADA, PHONE[2:], "lovelace") if trace in stored] == []


def erase(service, address=ADA):
    return body(service.http.delete(f"/v1/recipients?address={address}"))


def test_nothing_of_the_person_is_left_in_the_table_or_the_bucket(start_service):
    service = start_service(email=["resend"], sms=["twilio"])
    fallback = sms(text="Hello Lovelace", after_seconds=3600)
    service.send(email(f"Lovelace <{ADA}>", text="Dear Lovelace", attachments=[FILE], **PERSONAL), "to-ada")
    service.advance(30)
    service.simulator.set_fate("failed", to=ADA)
    service.send(email(fallback=fallback, **PERSONAL))
    service.advance(60)
    queued = service.send(email(send_at=at(500), attachments=[FILE], fallback=fallback, **PERSONAL))
    other = service.send(email(BOB, tags={"customer": "babbage"}))
    assert "lovelace" in everything_stored(service)

    answer = erase(service, "ADA@Example.com")

    assert answer == {"erased": 4, "cancelled": 1, "suppressed": False, "providers": ["resend", "twilio"]}
    assert_forgotten(service)
    assert (service.get(queued)["to"], service.state(queued)) == (None, "cancelled")
    assert service.items(to=ADA) == []
    assert body(service.http.get(service.path(other, "content")))["to"] == BOB
    assert [row["key"] for row in service.items("/v1/usage", by="tag:customer")] == ["babbage"]
    sent = len(service.calls("send"))
    service.advance(4000)
    assert len(service.calls("send")) == sent
    assert erase(service) == answer


@pytest.mark.parametrize("started", [True, False])
def test_erasing_the_fallbacks_number_erases_the_first_message_too(service, started):
    service.simulator.set_fate("no_receipt")
    first = service.send(email(fallback=sms(text="Hello Lovelace", after_seconds=60), **PERSONAL))
    service.advance(60 if started else 0)
    assert erase(service, PHONE)["erased"] == 1 + started
    service.advance(120)
    assert service.get(first)["to"] is None
    assert len(service.copies(PHONE)) == started
    assert_forgotten(service)


def test_a_later_bounce_suppresses_without_writing_the_address_back(service):
    service.simulator.set_fate("hard_bounce", after=50)
    message = service.send(email(**PERSONAL))
    erase(service)
    service.advance(60)
    assert service.state(message) == "bounced"
    assert service.is_suppressed(ADA)
    assert_forgotten(service)


@pytest.mark.parametrize("kind", ["send", "read"])
def test_a_worker_that_is_in_the_provider_writes_nothing_back(service, kind):
    service.simulator.set_fate("hard_bounce")
    message = service.send_async(email(**PERSONAL))
    with held_in_provider(service, lambda: service.advance(30), kind):
        erase(service)
    assert service.state(message) == "bounced"
    assert_forgotten(service)


def test_a_suppression_stays_in_force_and_can_still_be_lifted(service):
    body(service.http.put(f"/v1/suppressions?address={ADA}", json={"reason": "Mrs Lovelace phoned"}))
    assert erase(service)["suppressed"]
    assert_forgotten(service)
    assert service.items("/v1/suppressions") == []
    assert service.send(email())["state"] == "suppressed"
    service.http.delete(f"/v1/suppressions?address={ADA}")
    assert service.send(email())["state"] == "accepted"


@pytest.mark.parametrize("in_force", [True, False])
def test_an_export_from_before_an_erasure_does_not_bring_the_address_back(service, in_force):
    path, entry = f"/v1/suppressions?address={ADA}", {"reason": "Mrs Lovelace phoned"}
    if in_force:
        body(service.http.put(path, json=entry))
    service.advance(10)
    erase(service)
    body(service.http.put(path, json=entry if in_force else entry | {"created_at": at(0)}))
    assert service.is_suppressed(ADA)
    assert_forgotten(service)
    service.http.delete(path)
    body(service.http.put(path))
    assert [listed["address"] for listed in service.items("/v1/suppressions")] == [ADA]


def test_an_erased_record_is_never_replayed_resent_or_recorded_again(service):
    service.simulator.fail_next("timeout_before")
    request = email(on_unknown="resend", **PERSONAL)
    message = service.send(request, "k")
    erase(service)
    assert service.send(request, "k")["to"] is None
    service.advance(7 * 3600)
    assert service.outcome(message) == ("unknown", "send_unresolved")
    assert service.http.post(service.path(message, "resend")).status_code == 410
    assert len(service.calls("send")) == 1
    assert_forgotten(service)


def test_content_that_a_crash_left_without_a_record_is_erased_too(service):
    outage = TableOutage(service)
    outage.fails = lambda operation, _: operation == "PutItem"
    assert service.post(email(text="Dear Lovelace", attachments=[FILE])).status_code == 503
    outage.fails = lambda *_: False
    assert "lovelace" in everything_stored(service)
    erase(service)
    assert_forgotten(service)


def test_a_refused_request_under_anothers_key_does_not_erase_the_other(service):
    bobs = service.send(email(BOB), "k")
    outage = TableOutage(service)
    outage.fails = lambda operation, request: "DeleteRequest" in str(request)
    assert service.post(email(text="Dear Lovelace"), "k").status_code == 409
    outage.fails = lambda *_: False
    assert erase(service)["erased"] == 0
    assert body(service.http.get(service.path(bobs, "content")))["to"] == BOB
    assert_forgotten(service)
