"""Outcome events, from the table's real stream."""

import json
import zlib

import pytest

from tests.support.service import ADA, BOB, PHONE, at, body, email, sms

DAY = 86400


def published(service, message):
    about_it = (event for event in service.events() if event["detail"]["message_id"] == message["id"])
    return [event for event in about_it if event["detail-type"].startswith("message.")]


def test_a_message_is_announced_as_it_becomes_unresolved_accepted_and_ended(service):
    service.simulator.fail_next("timeout_after")
    service.simulator.set_fate("late_bounce")
    sent = service.send(email(tags={"kind": "welcome"}, metadata={"user": "private"}))
    service.advance(4 * DAY)

    events = published(service, sent)
    details = [event["detail"] for event in events]
    states = ["unresolved", "accepted", "delivered", "bounced"]
    assert [(event["source"], event["detail-type"]) for event in events] == [
        ("sendledger", f"message.{state}") for state in states
    ]
    assert [detail["state"] for detail in details] == states
    assert [detail["sequence"] for detail in details] == sorted({detail["sequence"] for detail in details})
    assert len({detail["event_id"] for detail in details}) == 4
    assert (details[-1]["reason_code"], details[-1]["tags"]) == ("hard_bounce", {"kind": "welcome"})
    assert "private" not in str(events)


def test_every_other_end_state_has_its_event(start_service):
    service = start_service(poll_ladder="900:900", poll_cutoff_seconds=900)
    service.suppress(BOB)
    service.simulator.set_fate("no_receipt", to=ADA)
    service.simulator.fail_next("not_found", to=PHONE, times=None)
    service.simulator.fail_next("rate_limit", to="late@example.com", retry_after=60)
    messages = {
        "complained": service.send(email("complain@example.com")),
        "failed": service.send(email("fail@example.com")),
        "rejected": service.send(email("refuse@example.com")),
        "suppressed": service.send(email(BOB)),
        "cancelled": service.send(email(send_at=at(60))),
        "expired": service.send(email("late@example.com", ttl_seconds=30)),
        "unknown": service.send(email(ADA)),
        "orphaned": service.send(sms()),
    }
    body(service.http.post(service.path(messages["cancelled"], "cancel")))
    service.advance(900)
    for state, message in messages.items():
        types = [event["detail-type"] for event in published(service, message)]
        assert (types[-1], len(types)) == (f"message.{state}", len(set(types)))


def test_an_event_that_the_bus_refuses_once_is_put_again(service):
    bus, refused = service.stack.bus, []
    accept = bus.put

    def refuse_the_first(events):
        if refused:
            return accept(events)
        refused.append(events[0])
        return [events[0], *accept(events[1:])]

    bus.put = refuse_the_first
    ids = {service.send(email(to))["id"] for to in (ADA, BOB)}
    assert {event["detail"]["message_id"] for event in service.events()} == ids
    assert refused
    assert not service.stack.event_dead_letters.waiting()


def test_an_event_that_the_bus_keeps_refusing_goes_to_the_dead_letter_queue(service, monkeypatch):
    service.stack.bus.put, waits = list, []
    sent = service.send(email())
    monkeypatch.setattr(service.clock, "sleep", waits.append)
    assert not service.events()
    assert 25 <= sum(waits) <= 30  # A short throttle must not cost the event its post.
    [letter] = service.stack.event_dead_letters.waiting()
    assert sent["id"] in str(letter.body)


@pytest.mark.parametrize(
    "damage",
    [
        "{",
        "[]",
        {"request": {"tags": ["kind"]}},
        {"request": {"tags": {"kind": "x" * 2000}}},
        {"created_at": 1e30},
        {"updated_at": "today"},
        {"version": "two"},
        {"state": "not a state"},
        {"request": {"channel": 7}},
        {"reason": {"code": 7, "detail": ""}},
        {"sending": {"price": "free"}},
    ],
    ids=lambda damage: str(damage)[:24],
)
def test_a_record_that_cannot_be_read_costs_no_other_message_its_event(service, damage):
    damaged = service.send(email("refuse@example.com"))
    [item] = [item for item in service.table_items() if "record" in item]
    if isinstance(damage, dict):
        record = json.loads(zlib.decompress(item["record"]["B"])) | {"state": "accepted"}
        parts = {name: record[name] | damage[name] for name in ("request", "sending") if name in damage}
        damage = json.dumps(record | damage | parts)
    dynamodb = service.stack.housekeeping.client("dynamodb")
    dynamodb.put_item(
        TableName=service.stack.name, Item=item | {"record": {"B": zlib.compress(damage.encode())}}
    )

    assert len(published(service, service.send(email(BOB)))) == 1

    assert len(body(service.http.get("/v1/events"))["items"]) == 2
    [letter] = service.stack.event_dead_letters.waiting()
    assert letter.body == {"unreadable_record": damaged["id"]}


@pytest.mark.parametrize("damage", [{"slot": {"S": "7"}}, {"changed_at": {"N": "1e30"}}], ids=str)
def test_nor_does_a_suppression_that_cannot_be_read(service, damage):
    service.suppress(ADA)
    [item] = [item for item in service.table_items() if "slot" in item]
    other = item | {"pk": {"S": "TO#other"}} | damage
    service.stack.housekeeping.client("dynamodb").put_item(TableName=service.stack.name, Item=other)
    assert len(published(service, service.send(email(BOB)))) == 1
    [letter] = service.stack.event_dead_letters.waiting()
    assert letter.body == {"unreadable_record": "TO#other"}
