"""How long content and records are kept, and what never reaches a log."""

import base64
import json

from tests.support.service import ADA, BOB, PHONE, at, body, email, sms

DAY = 86400
FILE = {"filename": "bill.txt", "content": base64.b64encode(b"Total: 12").decode()}


def content_status(service, message):
    return service.http.get(service.path(message, "content")).status_code


def stored_content(service):
    return [item for item in service.table_items() if "data" in item]


def test_content_lasts_seven_days_from_the_end_and_the_record_thirty(service):
    sent = service.send(email(attachments=[FILE]))
    ended = 30
    service.advance_to(ended + 7 * DAY - 1)
    assert (content_status(service, sent), len(service.bucket_objects())) == (200, 1)
    service.advance(2)
    assert (content_status(service, sent), service.bucket_objects()) == (410, {})
    assert service.http.post(service.path(sent, "resend")).status_code == 410
    service.advance_to(ended + 30 * DAY - 1)
    assert service.state(sent) == "delivered"
    service.advance(2)
    assert service.http.get(service.path(sent)).status_code == 404
    assert service.items() == service.items(to=ADA) == service.items(state="delivered") == []


def test_all_that_a_message_leaves_in_the_table_is_set_to_expire(service):
    service.advance(0)
    before = {json.dumps([item["pk"], item["sk"]]) for item in service.table_items()}
    service.send(email())
    service.send(sms())
    service.advance(4 * DAY)
    left = [item for item in service.table_items() if json.dumps([item["pk"], item["sk"]]) not in before]
    assert stored_content(service)
    assert [item["pk"] for item in left if "ttl" not in item and "USAGE" not in item["pk"]["S"]] == []


def test_retain_days_sets_a_records_life_but_never_cuts_pending_work_short(service):
    brief, lasting = service.send(sms(retain_days=1)), service.send(sms(retain_days=400))
    service.simulator.set_fate("late_bounce", then_after=2 * DAY)
    rechecked = service.send(email(retain_days=1))
    service.advance(DAY + 31)
    assert service.http.get(service.path(brief)).status_code == 404
    assert service.state(rechecked) == "delivered"
    service.advance(399 * DAY - 2)
    assert service.is_suppressed(ADA)
    assert service.state(lasting) == "delivered"


def test_a_message_scheduled_far_ahead_keeps_its_content_until_it_goes(service):
    sent = service.send(email(send_at=at(89 * DAY), retain_days=1))
    expiries = [int(item["ttl"]["N"]) for item in stored_content(service) if "ttl" in item]
    assert all(expiry > service.clock.now() + 90 * DAY for expiry in expiries)
    service.advance(89 * DAY)
    assert (service.state(sent), service.copies()[0].text) == ("accepted", "Hello there")


def test_sensitive_content_is_never_served_and_goes_once_no_send_needs_it(service):
    service.simulator.fail_next("timeout_before")
    sent = service.send(email(text="Your code is 481516", sensitive=True, attachments=[FILE]))
    assert content_status(service, sent) == 403
    assert stored_content(service)
    service.advance(5)
    assert (service.state(sent), service.copies()[0].text) == ("accepted", "Your code is 481516")
    assert (stored_content(service), service.bucket_objects()) == ([], {})
    service.advance(30)
    assert body(service.http.post(service.path(sent, "resend")), 409)["code"] == "content_sensitive"
    assert "481516" not in service.table_text()


def test_sensitive_content_goes_however_the_message_ends(service):
    service.suppress(BOB)
    service.send(email(BOB, sensitive=True))
    service.send(sms(sensitive=True))
    cancelled = service.send(email(sensitive=True, send_at=at(60)))
    body(service.http.post(service.path(cancelled, "cancel")))
    service.advance(0)
    assert stored_content(service) == []


def test_logs_events_and_queue_messages_hold_no_address_content_or_credential(start_service):
    queued = []

    class Recorded:
        def __init__(self, queue):
            self.put = lambda messages: (queued.extend(messages), queue.put(messages))

    service = start_service(wrap_queue=Recorded)
    words = {"subject": "Secret subject", "text": "Secret body", "metadata": {"note": "Secret note"}}
    sent = []
    for n, fault in enumerate(["refuse", "suppressed", "rate_limit", "timeout_after", "revoked_key"]):
        service.simulator.fail_next(fault, to=f"lovelace{n}@example.com")
        sent.append(service.send(email(f"Lovelace <lovelace{n}@example.com>", **words), f"Secret key {n}"))
    service.simulator.set_fate("hard_bounce")
    service.send_async(email("lovelace@example.com", **words, fallback=sms(text="Secret text")))
    service.post(email("lovelace at example.com", **words))
    service.post(sms("+442071838750"))
    service.advance(1000)
    service.items(to="lovelace@example.com")
    service.suppress(PHONE)
    service.http.delete("/v1/suppressions?address=lovelace@example.com")

    told = f"{service.events()} {queued} {service.log.getvalue()}".lower()
    assert queued
    assert all(message["id"] in service.log.getvalue() for message in sent)
    assert "delete /v1/suppressions" in told
    credential = service.document["providers"]["infrai"]["api_key"]
    for private in (
        "lovelace",
        "secret subject",
        "secret body",
        "secret note",
        "secret text",
        "secret key",
        PHONE[2:],
        "2071838750",
        credential,
    ):
        assert private not in told
