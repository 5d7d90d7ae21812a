"""Finding messages. The fixture fails any test in which a function scans the table."""

from collections import Counter
from datetime import datetime, timedelta

import pytest

from tests.support.service import ADA, BOB, PHONE, at, body, email, running_service, sms

DAY = 86400


@pytest.fixture(scope="module")
def history(emulator, renderer):
    """Seven messages a day apart, and their ids, oldest first."""
    with running_service(emulator, renderer, late_check_seconds=()) as service:
        service.simulator.set_fate("soft_bounce", to=BOB)
        service.put_template("receipt", subject="Receipt", text="Thank you")
        service.put_template("receipt.de", subject="Beleg", text="Danke")
        requests = [
            email(ADA, tags={"shop": "eu"}),
            email(BOB, tags={"shop": "eu", "plan": "a=b"}),
            sms(topic="orders"),
            email(ADA, template="receipt"),
            email(BOB, tags={"shop": "us, west"}),
            email(ADA, template="receipt", locale="de"),
            sms(),
        ]
        ids = []
        for day, request in enumerate(requests):
            service.advance_to(day * DAY)
            ids.append(service.send(request, f"key {day}/+&")["id"])
        yield service, ids


@pytest.mark.parametrize("limit", [1, 2, 100])
@pytest.mark.parametrize(
    ("filters", "days"),
    [
        ({}, [6, 5, 4, 3, 2, 1, 0]),
        ({"to": "Ada <ADA@example.com>"}, [5, 3, 0]),
        ({"to": "+1 202 555 0142"}, [6, 2]),
        ({"to": "nobody@example.com"}, []),
        ({"state": "bounced"}, [4, 1]),
        ({"state": "accepted"}, [6]),
        ({"since": at(4 * DAY)}, [6, 5, 4]),
        ({"since": at(4 * DAY + 1)}, [6, 5]),
        ({"since": "2031-03-08T10:00:00+01:00"}, [6, 5, 4]),
        ({"idempotency_key": "key 3/+&"}, [3]),
        ({"idempotency_key": "key 3/+&", "to": BOB}, []),
        ({"idempotency_key": "unused"}, []),
        ({"provider_message_id": "unknown"}, []),
        ({"to": PHONE, "state": "delivered"}, [2]),
        ({"to": ADA, "since": at(DAY)}, [5, 3]),
        ({"state": "bounced,accepted"}, [6, 4, 1]),
        ({"state": ["bounced", "delivered"]}, [5, 4, 3, 2, 1, 0]),
        ({"until": at(2 * DAY)}, [1, 0]),
        ({"since": at(DAY), "until": at(3 * DAY + 0.001)}, [3, 2, 1]),
        ({"to": ADA, "until": at(5 * DAY)}, [3, 0]),
        ({"state": "bounced", "until": at(4 * DAY)}, [1]),
        ({"idempotency_key": "key 3/+&", "until": at(DAY)}, []),
        ({"channel": "sms"}, [6, 2]),
        ({"provider": "infrai", "channel": "email"}, [5, 4, 3, 1, 0]),
        ({"provider": "none"}, []),
        ({"topic": "Orders"}, [2]),
        ({"template": "receipt"}, [5, 3]),
        ({"template": "receipt.de"}, [5]),
        ({"tag": "shop=eu"}, [1, 0]),
        ({"tag": "shop:eu"}, [1, 0]),
        ({"tag": "shop"}, [4, 1, 0]),
        ({"tag": "shop=us, west"}, [4]),
        ({"tag": ["shop=eu", "plan=a=b"]}, [1]),
        ({"tag": "eu"}, []),
        ({"state": "delivered", "since": at(DAY)}, [5, 3, 2]),
    ],
    ids=str,
)
def test_filters_give_the_newest_first_across_pages(history, filters, days, limit):
    service, ids = history
    assert [message["id"] for message in service.items(limit=limit, **filters)] == [ids[day] for day in days]


def test_a_message_is_found_by_the_providers_id(history):
    service, ids = history
    [found] = service.items(provider_message_id=service.copies(BOB)[1].ids[0])
    assert found["id"] == ids[4]


def test_a_plus_sign_left_unencoded_in_a_query_still_finds_the_number(history):
    service, ids = history
    found = body(service.http.get(f"/v1/messages?to={PHONE}&since={at(3 * DAY)}"))["items"]
    assert [message["id"] for message in found] == [ids[6]]


def test_a_cursor_used_with_other_filters_is_no_server_error(history):
    service, _ = history
    cursor = body(service.http.get("/v1/messages?limit=1"))["next_cursor"]
    for path in (
        f"/v1/messages?to={ADA}",
        "/v1/messages?state=bounced",
        "/v1/suppressions?",
        "/v1/drain/runs?",
    ):
        assert not service.http.get(f"{path}&cursor={cursor}").is_server_error


def test_paging_through_messages_of_one_instant_repeats_and_skips_none(service):
    ids = {service.send_async(sms())["id"] for _ in range(9)}
    first = body(service.http.get("/v1/messages?limit=4"))
    service.advance(1, drain=False)
    service.send_async(sms())
    listed = first["items"] + service.items(limit=4, cursor=first["next_cursor"])
    assert len(first["items"]) == 4
    assert sorted(message["id"] for message in listed) == sorted(ids)


def test_blank_parameters_and_a_generous_limit_are_taken(service):
    sent = service.send(email())
    page = body(service.http.get("/v1/messages?cursor=&state=&limit=200"))
    assert [item["id"] for item in page["items"]] == [sent["id"]]
    assert service.http.get("/v1/messages?to=").status_code == 422


@pytest.mark.parametrize(
    "query",
    [
        "state=bounced,lost",
        "tag=",
        "topic=",
        "template=a b",
        "until=yesterday",
        f"since={at(9)}&until={at(1)}",
    ],
)
def test_a_filter_that_makes_no_sense_is_refused_rather_than_dropped(history, query):
    assert history[0].http.get(f"/v1/messages?{query}").status_code == 422


def test_each_count_of_usage_is_one_list(history):
    service, _ = history
    service.stack.stream.pump()
    period = {"since": at(0)[:10], "until": at(6 * DAY)[:10]}
    for by in ("day", "channel", "provider", "tag:shop"):
        rows = service.items("/v1/usage", by=by, **period)
        assert rows
        for row in rows:
            narrowed = {by: row["key"]}
            if by == "day":
                start = datetime.fromisoformat(f"{row['key']}T00:00Z")
                narrowed = {"since": start.isoformat(), "until": (start + timedelta(days=1)).isoformat()}
            elif by == "tag:shop":
                narrowed = {"tag": f"shop={row['key']}"}
            listed = service.items(**narrowed)
            assert Counter(one["state"] for one in listed) == row["counts"]
            assert sum(one["cost_usd"] for one in listed) == pytest.approx(row["cost_usd"])


def test_a_rare_tag_is_found_past_more_messages_than_one_request_reads(service):
    rare = service.send_async(sms(tags={"kind": "rare"}, send_at=at(DAY)))
    service.advance(1, drain=False)
    for _ in range(5):
        body(service.http.post("/v1/messages/batch", json={"messages": [email(send_at=at(DAY))] * 85}), 202)
    first = body(service.http.get("/v1/messages?tag=kind=rare&limit=1"))
    assert (first["items"], bool(first["next_cursor"])) == ([], True)
    assert [one["id"] for one in service.items(tag="kind=rare", limit=1)] == [rare["id"]]
