"""The suppression list, and the read that narrows the window in which a bounce goes unseen."""

import time
from itertools import groupby, permutations, product

import pytest

from sendledger.providers.pacing.limiter import Limiter
from sendledger.suppression.entry import new_entry
from tests.support.faults import TableOutage
from tests.support.service import ADA, BOB, PHONE, at, body, email, sms
from tests.support.topics import entries

DAY = 86400


def test_an_entry_matches_every_spelling_of_its_address(service):
    service.suppress("Ada@Example.COM")
    service.suppress("ada@bücher.example")
    service.suppress("+1 (202) 555-0142")
    spellings = (ADA, " ADA@example.com ", "Ada <ada@example.com>", "ada@xn--bcher-kva.example")
    for request in (*map(email, spellings), sms("+1-202-555-0142")):
        assert service.send(request)["state"] == "suppressed"
    assert not service.calls("send")

    assert service.http.delete("/v1/suppressions?address=aDA%40example.com").status_code == 204
    assert service.send(email(ADA))["state"] == "accepted"


def test_tags_and_dots_make_another_address(service):
    service.suppress("a.da+shop@example.com")
    assert service.send(email("a.da+shop@example.com"))["state"] == "suppressed"
    for other in ("a.da@example.com", "ada+shop@example.com"):
        assert service.send(email(other))["state"] == "accepted"


def test_entries_are_listed_in_pages_with_their_reasons_and_never_expire(service):
    body(service.http.put(f"/v1/suppressions?address={PHONE}", json={"reason": "Asked by phone"}))
    addresses = [f"user{n}@example.com" for n in range(4)]
    for address in addresses:
        service.suppress(address)
    service.advance(3999 * DAY)
    assert sorted(entry["address"] for entry in service.items("/v1/suppressions", limit=2)) == [
        PHONE,
        *addresses,
    ]
    assert [entry["reason"] for entry in service.items("/v1/suppressions", address=PHONE)] == [
        "Asked by phone"
    ]


def test_a_hard_bounce_stops_an_older_message_that_is_still_queued(service):
    service.simulator.fail_next("rate_limit", retry_after=100)
    older = service.send(email())
    service.simulator.set_fate("hard_bounce")
    newer = service.send(email())
    service.advance(100)
    assert (service.state(older), service.state(newer)) == ("suppressed", "bounced")
    [entry] = service.items("/v1/suppressions", address=ADA)
    assert (entry["reason"], entry["message_id"]) == ("hard_bounce", newer["id"])
    assert len(service.copies()) == 1


def test_the_list_is_read_consistently_before_a_retry_and_before_a_replay(service):
    steps = []

    def note_read(model, params, **_):
        if "Get" in model.name and b"SUPPRESSION" in params["body"]:
            steps.append("read" if b'"ConsistentRead":true' in params["body"].replace(b" ", b"") else "stale")

    service.on_dynamodb("before-call", note_read)
    service.simulator.before_reply = lambda call: steps.append(call.kind)
    service.simulator.fail_next("rate_limit")
    service.simulator.fail_next("timeout_after")
    service.send(sms())
    service.advance(10)
    assert [step for step, _ in groupby(steps) if step != "probe"] == ["read", "send"] * 3


def test_only_the_permanent_bounce_blocks_the_next_days_mail(service):
    service.simulator.set_fate("soft_bounce", to=ADA)
    service.simulator.set_fate("hard_bounce", to=BOB)
    for expected in (["accepted", "accepted"], ["accepted", "suppressed"]):
        assert [service.send(email(to))["state"] for to in (ADA, BOB)] == expected
        service.advance(DAY)


def test_an_entry_that_was_removed_is_not_put_back_by_the_same_event(service):
    service.simulator.set_fate("hard_bounce")
    service.send(email())
    service.advance(30)
    service.http.delete(f"/v1/suppressions?address={ADA}")
    service.advance(4 * DAY)
    assert not service.is_suppressed(ADA)
    service.send(email())
    service.advance(30)
    assert service.is_suppressed(ADA)


def test_a_bounce_is_never_recorded_without_its_entry(service):
    service.simulator.set_fate("hard_bounce")
    sent = service.send(email())
    outage = TableOutage(service)
    outage.fails = lambda operation, request: operation == "PutItem" and "SUPPRESSION" in str(request)
    service.advance(30)
    assert service.state(sent) == "accepted"
    outage.fails = lambda operation, request: False
    service.advance(120)
    assert service.state(sent) == "bounced"
    assert service.is_suppressed(ADA)


def test_a_bounce_not_yet_polled_is_read_before_the_next_email_goes(service):
    service.simulator.set_fate("hard_bounce")
    first = service.send(email())
    service.advance(10)
    assert service.send(email())["state"] == "suppressed"
    assert (service.state(first), len(service.copies())) == ("bounced", 1)


def test_the_list_is_read_again_after_waiting_in_vain_for_that_reads_turn(service, monkeypatch):
    def no_turn(*_):
        service.suppress(ADA)
        return False

    service.send(email())
    monkeypatch.setattr(Limiter, "go_if_quiet", lambda _, limit: limit.kind == "send")
    monkeypatch.setattr(Limiter, "wait_for_turn", no_turn)
    assert (service.send(email())["state"], len(service.copies())) == ("suppressed", 1)


def test_that_read_is_one_and_of_the_latest_email_still_accepted(service):
    service.simulator.set_fate("no_receipt")
    for _ in range(3):
        service.send(email())
        service.advance(1)
    service.send(email(BOB))
    asked = [call.request.url.params["message_id"] for call in service.calls("read")]
    assert asked == [copy.ids[0] for copy in service.copies()[:2]]


def test_the_email_goes_ahead_after_a_short_wait_when_that_read_stalls(start_service):
    service = start_service(socket=True, read_timeout_seconds=15)
    service.send(email())
    service.simulator.fail_next("timeout_before", kind="read")
    began = time.monotonic()
    assert service.send(email())["state"] == "accepted"
    assert time.monotonic() - began < 8
    assert len(service.calls("read")) == 1


@pytest.mark.parametrize(("via", "request_body"), [("ses", email()), ("infrai", sms())])
def test_that_read_is_left_out_for_sms_and_where_reads_are_scarce(start_service, via, request_body):
    service = start_service(email=[via])
    assert [service.send(request_body)["state"] for _ in range(2)] == ["accepted"] * 2
    assert not service.calls("read")


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ('"Lovelace, Ada" <ada@example.com>', ADA),
        ("'ada@example.com' <ada@example.com>;", ADA),
        ("Ada @ Shop <ada@example.com>", ADA),
        ("john_x.com#EXT#@example.com", "john_x.com#ext#@example.com"),
        ("a%41b@example.com", "a%41b@example.com"),
        ("\u202a+1\u00a0202\u2011555\u20110142\u202c", "+12025550142"),
    ],
)
def test_an_address_in_a_query_is_decoded_once(service, typed, address):
    assert body(service.http.put("/v1/suppressions", params={"address": typed}))["address"] == address


def test_scheduled_messages_do_not_hide_an_earlier_bounce(service):
    service.send(email("bounce@example.com"))
    for _ in range(25):
        service.send(email("bounce@example.com", send_at=at(9000)))
    service.advance(5)
    assert service.send(email("bounce@example.com"))["state"] == "suppressed"


def test_a_later_entry_stands_beside_an_earlier_one_and_a_plain_delete_leaves_unsubscribes(service):
    path = f"/v1/suppressions?address={ADA}"
    body(service.http.put(path, json={"reason": "complaint"}))
    assert body(service.http.put(path, json={"reason": "Asked by phone"}))["kind"] == "operator"
    for topic in ("Digest", "offers"):
        body(service.http.put(f"{path}&topic={topic}"))
    unsubscribes = [("unsubscribe", "digest"), ("unsubscribe", "offers")]
    assert entries(service) == [("operator", None), ("complaint", None), *unsubscribes]
    assert body(service.http.get(path))["items"][0]["reason"] == "Asked by phone"
    assert entries(service, topic="offers") == unsubscribes[1:]

    service.http.delete(path)
    assert entries(service) == unsubscribes
    service.http.delete("/v1/suppressions", params={"address": ADA, "topic": "digest"})
    assert [entries(service, topic=one) for one in ("digest", "offers")] == [[], unsubscribes[1:]]


def test_a_topic_that_is_empty_or_for_a_number_is_refused_and_changes_nothing(service):
    service.suppress(ADA)
    assert body(service.http.delete(f"/v1/suppressions?address={ADA}&topic="), 422)["field"] == "topic"
    assert (
        body(service.http.put(f"/v1/suppressions?address={PHONE}&topic=digest"), 422)["code"] == "not_for_sms"
    )
    assert [entry["address"] for entry in service.items("/v1/suppressions")] == [ADA]


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_pages_keep_to_their_limit_when_addresses_have_several_entries(service, limit):
    reasons = ("hard_bounce", "complaint", "provider_list")
    for address, reason in product((ADA, BOB), reasons):
        body(service.http.put(f"/v1/suppressions?address={address}", json={"reason": reason}))
    assert len(body(service.http.get("/v1/suppressions", params={"limit": limit}))["items"]) == limit
    listed = [(entry["address"], entry["reason"]) for entry in service.items("/v1/suppressions", limit=limit)]
    assert sorted(listed) == sorted(product((ADA, BOB), reasons))


@pytest.mark.parametrize(("last", "stands"), [("STOP", True), ("START", False)])
def test_the_latest_of_stop_and_start_stands_in_whatever_order_and_however_often_they_are_read(
    service, last, stands
):
    suppressions, now = service.stack.runtime.store.suppressions, service.clock.now()
    texts = [("START" if last == "STOP" else "STOP", now - 20), (last, now - 30), (last, now - 10)]
    for number, order in enumerate(permutations(texts)):
        key = f"recipient{number}"
        suppressions.put(new_entry(key, "sms", "Fraud", now), now)
        for word, at_time in order * 2:
            if word == "STOP":
                suppressions.add_reported(new_entry(key, "sms", "opt_out", at_time), now)
            else:
                suppressions.lift_opt_out(key, at_time, now)
        assert [entry.kind for entry in suppressions.get(key)] == ["operator"] + ["opt_out"] * stands


def test_a_stop_that_is_read_again_does_not_undo_its_removal(service):
    runtime, now = service.stack.runtime, service.clock.now()
    stop = new_entry(runtime.hasher.recipient(PHONE), "sms", "opt_out", now - 5, address=PHONE)
    assert runtime.store.suppressions.add_reported(stop, now)
    service.http.delete(f"/v1/suppressions?address={PHONE}")
    assert not runtime.store.suppressions.add_reported(stop, now)
    assert not service.is_suppressed(PHONE)


def test_an_entry_added_beside_an_erased_one_does_not_bring_the_address_back(service):
    body(service.http.put(f"/v1/suppressions?address={ADA}", json={"reason": "complaint"}))
    body(service.http.delete(f"/v1/recipients?address={ADA}"))
    service.advance(60)
    body(service.http.post("/v1/suppressions", json={"entries": [{"address": ADA, "reason": "Ada rang"}]}))
    assert [one["kind"] for one in service.items("/v1/suppressions", address=ADA)] == [
        "operator",
        "complaint",
    ]
    assert not [word for word in (ADA, "Ada rang") if word in service.table_text()]


def test_the_look_for_a_bounce_is_made_while_the_provider_asks_us_to_slow_down(start_service):
    service = start_service(email=["resend"])
    service.simulator.fail_next("rate_limit", to=BOB, retry_after=300)
    service.send(email(BOB))
    service.simulator.set_fate("hard_bounce", to=ADA)
    service.send(email())
    service.advance(10, drain=False)
    assert service.send(email())["state"] == "suppressed"
