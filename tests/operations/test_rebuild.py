from collections import Counter

from tests.support.service import ADA, BOB, body, email
from tests.support.topics import digest, entries

GONE = "bounce@example.com"


def lose_table(service):
    dynamodb = service.stack.housekeeping.client("dynamodb")
    for item in service.table_items():
        dynamodb.delete_item(TableName=service.stack.name, Key={"pk": item["pk"], "sk": item["sk"]})


def rebuild(service):
    counts, cursor = Counter(), None
    while True:
        page = body(service.http.post("/v1/rebuild", json={"cursor": cursor}))
        cursor = page.pop("next_cursor")
        counts.update(page)
        if cursor is None:
            return +counts


def test_a_lost_table_gets_its_records_and_bounces_back_and_nothing_is_sent(service):
    sent = [service.send(email(to)) for to in (ADA, GONE)]
    service.advance(30)
    sent.append(service.send(email(BOB)))
    events = len(service.events())
    lose_table(service)

    assert rebuild(service) == {"restored": 3}
    service.events()
    after_one = service.table_items()
    assert rebuild(service) == {"known": 3}
    assert service.table_items() == after_one

    service.advance(30)
    found = [service.items(provider_message_id=message["provider_message_id"])[0] for message in sent]
    assert [(one["to"], one["state"]) for one in found] == [
        (ADA, "delivered"),
        (GONE, "bounced"),
        (BOB, "delivered"),
    ]
    assert service.is_suppressed(GONE)
    assert service.http.get(service.path(found[0], "content")).status_code == 410
    assert (len(service.calls("send")), len(service.events())) == (3, events)


def test_records_that_exist_and_sends_in_doubt_are_left_alone(start_service):
    service = start_service(options={"infrai": {"trust_idempotency": False}})
    service.send(email(BOB))
    service.simulator.fail_next("timeout_after")
    doubtful = service.send(email())
    assert rebuild(service) == {"known": 1, "skipped": 1}
    service.advance(35)
    assert service.state(doubtful) == "delivered"


def test_an_erased_person_does_not_come_back_even_after_a_lost_table(service):
    service.send(email(GONE))
    service.advance(30)
    body(service.http.delete(f"/v1/recipients?address={GONE}"))
    lose_table(service)
    assert rebuild(service) == {"skipped": 1}
    assert GONE not in service.table_text()
    assert service.is_suppressed(GONE)


def test_a_vendors_only_entry_is_rebuilt_whatever_its_name_and_one_of_several_must_be_named(service):
    service.configure(email=["main"], sms=[], main={"type": "infrai"})
    service.send(email())
    lose_table(service)
    assert rebuild(service) == {"restored": 1}
    service.advance(30)
    assert [(one["provider"], one["state"]) for one in service.items(to=ADA)] == [("main", "delivered")]

    service.configure(email=["main", "spare"], sms=[], main={"type": "infrai"}, spare={"type": "infrai"})
    assert "main, spare" in body(service.http.post("/v1/rebuild"), 422)["detail"]
    assert body(service.http.post("/v1/rebuild", json={"provider": "spare"}))["known"] == 1


def test_a_refusal_and_a_provider_with_no_archive_are_named(start_service):
    service = start_service(email=["infrai", "resend"])
    assert service.http.post("/v1/rebuild", json={"provider": "resend"}).json()["code"] == "no_archive"
    service.simulator.fail_next("revoked_key", kind="any")
    assert service.http.post("/v1/rebuild").json()["code"] == "archive_not_read"


def test_the_archive_does_not_widen_a_complaint_about_a_topic_that_was_put_back_first(service):
    service.simulator.set_fate("complained")
    service.send(digest())
    service.advance(2 * 86400)
    assert rebuild(service) == {"known": 1}
    [exported] = service.items("/v1/suppressions")
    lose_table(service)
    query = {"address": exported["address"], "topic": exported["topic"]}
    body(service.http.put("/v1/suppressions", params=query, json={"reason": exported["reason"]}))

    assert rebuild(service) == {"restored": 1}
    service.advance(60)
    assert [one["state"] for one in service.items(to=ADA)] == ["complained"]
    assert entries(service) == [("topic_complaint", "digest")]
