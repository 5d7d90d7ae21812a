"""`topic` and `essential`: what each kind of entry blocks."""

import json

import pytest

from tests.support.service import ADA, PHONE, body, email, sms
from tests.support.topics import digest, entries, entry_events

DAY = 86400
EVERYTHING = {"plain", "essential", "digest", "offers"}
BUT_ESSENTIAL = EVERYTHING - {"essential"}


def put(service, address, reason, topic=None):
    query = {"address": address} | ({"topic": topic} if topic else {})
    return body(service.http.put("/v1/suppressions", params=query, json={"reason": reason}))


def blocked(service, to=ADA):
    """Sends each kind of message, and gives the reason of each that was stopped."""
    plain = email if "@" in to else sms
    with_topic = digest if "@" in to else sms
    requests = {"plain": plain(to), "essential": plain(to, essential=True)}
    requests |= {topic: with_topic(to, topic=topic) for topic in ("digest", "offers")}
    before = len(service.calls("send"))
    sent = {name: service.send(request) for name, request in requests.items()}
    stopped = {name: one["reason"] for name, one in sent.items() if one["state"] == "suppressed"}
    assert len(service.calls("send")) - before == len(sent) - len(stopped)
    return stopped


@pytest.mark.parametrize(
    ("address", "reason", "topic", "kind", "expected"),
    [
        (ADA, "hard_bounce", None, "hard_bounce", EVERYTHING),
        (ADA, "hard_bounce", "digest", "hard_bounce", EVERYTHING),
        (ADA, "Ada rang us", None, "operator", EVERYTHING),
        (ADA, "complaint", None, "complaint", BUT_ESSENTIAL),
        (ADA, "opt_out", None, "opt_out", BUT_ESSENTIAL),
        (ADA, "provider_list", None, "provider_list", BUT_ESSENTIAL),
        (ADA, "complaint", "digest", "topic_complaint", {"digest", "offers"}),
        (ADA, "Ada rang us", "digest", "unsubscribe", {"digest"}),
        (ADA, "opt_out", "digest", "unsubscribe", {"digest"}),
        (PHONE, "Ada rang us", None, "operator", EVERYTHING),
        *[(PHONE, one, None, one, EVERYTHING) for one in ("opt_out", "provider_list", "complaint")],
    ],
)
def test_every_kind_of_entry_against_every_kind_of_message(service, address, reason, topic, kind, expected):
    assert put(service, address, reason, topic)["kind"] == kind
    stopped = blocked(service, address)
    assert stopped.keys() == expected
    for why in stopped.values():
        assert why["code"] == "suppressed"
        assert f"({kind})" in why["detail"]
        assert "Ada" not in why["detail"]


@pytest.mark.parametrize(
    ("about", "expected"),
    [(digest(), {"digest", "offers"}), (email(), BUT_ESSENTIAL), (email(essential=True), BUT_ESSENTIAL)],
    ids=["a digest", "plain mail", "essential mail"],
)
def test_a_complaint_blocks_by_what_it_was_about(service, about, expected):
    service.simulator.set_fate("complained")
    service.send(about)
    service.advance(2 * DAY)
    service.simulator.set_fate("delivered")
    assert blocked(service).keys() == expected


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("hard_bounce", EVERYTHING), ("manual", EVERYTHING), ("unsubscribe", EVERYTHING)]
    + [(reason, BUT_ESSENTIAL) for reason in ("complaint", "opt_out", "provider_list")],
)
def test_an_entry_from_format_1_blocks_by_its_reason_and_outlasts_a_new_one(service, reason, expected):
    slot = {"entry": {"reason": reason, "created_at": service.clock.now(), "address": ADA}}
    key = {"pk": f"TO#{service.stack.runtime.hasher.recipient(ADA)}", "sk": "SUPPRESSION"}
    item = {name: {"S": text} for name, text in (key | {"slot": json.dumps(slot), "rev": "old"}).items()}
    table = service.stack.housekeeping.client("dynamodb")
    table.put_item(TableName=service.stack.name, Item=item | {"format": {"N": "1"}})
    assert blocked(service).keys() == expected

    put(service, ADA, "complaint", "digest")
    assert [entry["reason"] for entry in service.items("/v1/suppressions")] == [reason, "complaint"]
    assert [(name, detail["kind"]) for name, detail in entry_events(service)] == [
        ("suppression.added", "topic_complaint")
    ]


@pytest.mark.parametrize(
    ("listed", "falls_back"),
    [
        ([("opt_out", "digest")], False),
        ([("complaint", "offers")], False),
        ([("hard_bounce", None), ("opt_out", "digest")], False),
        ([("hard_bounce", None), ("opt_out", "offers")], True),
    ],
)
def test_someone_who_refused_the_topic_is_not_texted_instead(service, listed, falls_back):
    for reason, topic in listed:
        put(service, ADA, reason, topic)
    assert service.send(digest(fallback=sms(after_seconds=30)))["state"] == "suppressed"
    service.advance(60)
    assert len(service.copies(PHONE)) == falls_back


@pytest.mark.parametrize(("topic", "falls_back"), [(" Digest ", False), ("offers", True)])
def test_nor_is_someone_who_unsubscribed_while_the_email_waited(service, topic, falls_back):
    service.simulator.fail_next("rate_limit", retry_after=100)
    service.send(digest(fallback=sms(after_seconds=30)))
    put(service, ADA, None, topic)
    service.advance(120)
    assert (len(service.copies(PHONE)), service.copies()) == (falls_back, [])


def test_an_unsubscribe_stops_a_retry_and_a_replay(service):
    service.simulator.fail_next("rate_limit", retry_after=3)
    service.simulator.fail_next("timeout_before")
    waiting, doubtful = service.send(digest()), service.send(digest(fallback=sms(after_seconds=600)))
    put(service, ADA, None, "digest")
    service.advance(700)
    assert service.state(waiting) == "suppressed"
    assert service.outcome(doubtful) == ("unresolved", "suppressed")
    assert len(service.calls("send")) == 2


def test_each_entry_that_is_added_or_lifted_is_one_event_with_nothing_personal(service):
    service.simulator.set_fate("complained")
    sent = service.send(digest())
    service.advance(2 * DAY)
    for _ in range(2):
        operators = put(service, ADA, "Ada Lovelace rang us")
    for _ in range(2):
        service.http.delete(f"/v1/suppressions?address={ADA}")
    assert entries(service) == []

    events = entry_events(service)
    assert [
        (name, one["kind"], one["reason_code"], one["topic"], one["message_id"]) for name, one in events
    ] == [
        ("suppression.added", "topic_complaint", "complaint", "digest", sent["id"]),
        ("suppression.added", "operator", "manual", None, None),
        ("suppression.lifted", "operator", "manual", None, None),
        ("suppression.lifted", "topic_complaint", "complaint", "digest", sent["id"]),
    ]
    added, lifted = (one for _, one in events if one["suppression_id"] == operators["id"])
    assert added["sequence"] < lifted["sequence"]
    assert len({one["event_id"] for _, one in events}) == 4
    assert not [word for word in ("@", "Lovelace") if word in str(events)]


def test_essential_mail_is_resent_when_in_doubt_unless_the_caller_says_otherwise(service):
    assert service.send(email(essential=True))["on_unknown"] == "resend"
    assert service.send(email(essential=True, on_unknown="hold"))["on_unknown"] == "hold"
    assert service.send(email(essential=False))["on_unknown"] == "verify"


def test_a_message_cannot_be_both(service):
    problem = body(service.post(sms(topic="digest", essential=True)), 422)
    assert (problem["code"], problem["field"]) == ("topic_and_essential", "essential")


def test_a_fallback_and_a_resend_are_of_the_same_kind_unless_told_otherwise(service):
    service.simulator.set_fate("soft_bounce")
    cases = [
        (email(essential=True, fallback=sms()), (None, True)),
        (email(essential=True, fallback=sms(topic="Alerts")), ("alerts", False)),
        (email(essential=True, fallback=sms(essential=False)), (None, False)),
    ]
    sent = [service.send(request) for request, _ in cases]
    service.advance(30)
    for first, (_, expected) in zip(sent, cases, strict=True):
        second = service.get(service.get(first)["fallback_id"])
        assert (second["topic"], second["essential"]) == expected
        assert second["sensitive"]
    readable = service.send(email(essential=True, sensitive=False))
    service.advance(30)
    again = body(service.http.post(service.path(readable, "resend")), 202)
    assert (again["essential"], again["sensitive"]) == (True, False)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"essential": True}, {}, [True, True]),
        ({"essential": True, "sensitive": False}, {}, [False, False]),
        ({"essential": True}, {"sensitive": False}, [True, False]),
        ({}, {"essential": True}, [False, True]),
    ],
)
def test_essential_mail_is_sensitive_unless_the_caller_says_otherwise(service, first, second, expected):
    service.simulator.set_fate("soft_bounce")
    sent = service.send(email(**first, fallback=sms(**second)))
    service.advance(30)
    pair = [sent, service.get(service.get(sent)["fallback_id"])]
    assert [one["sensitive"] for one in pair] == expected
    assert [service.http.get(service.path(one, "content")).status_code == 403 for one in pair] == expected
