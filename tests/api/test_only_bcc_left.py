"""An email whose To and Cc are all blocked: each Bcc gets it addressed to them alone."""

import base64
from functools import partial

import pytest

from sendledger.message.times import HOUR
from sendledger.send.splitter import Splitter
from sendledger.store import Store
from sendledger.store.messages import Messages
from tests.support.faults import TableOutage
from tests.support.service import ADA, BOB, PHONE, at, body, email, sms

CY, DEE = "cy@example.com", "dee@example.com"
BLIND = [BOB, CY, DEE]


@pytest.fixture
def service(start_service):
    service = start_service(email=["postmark"])
    service.suppress(ADA)
    return service


def sent_to(service):
    copies = (copy for copy in service.simulator.inbox if copy.channel == "email")
    return sorted([(one.address, one.role) for one in copy.recipients] for copy in copies)


def alone(*addresses):
    return [[(address, "to")] for address in sorted(addresses)]


def states(service, message):
    return [one["state"] for one in service.get(message)["recipients"]]


def split_and_held(service, **fields):
    body(service.http.put("/v1/pauses/email"))
    message = service.send(email(bcc=BLIND, **fields))
    assert [bool(one["message_id"]) for one in message["recipients"]] == [False, False, True, True]
    return message


def release(service):
    body(service.http.delete("/v1/pauses/email"))
    service.advance(HOUR)


def test_each_gets_it_alone_and_the_first_message_tells_of_all(service):
    service.simulator.set_fate("hard_bounce", to=CY)
    file = {"filename": "a.txt", "content": base64.b64encode(b"Minutes").decode()}
    fields = {"attachments": [file], "tags": {"list": "board"}, "fallback": sms()}
    message = service.send(email(bcc=[BOB, f"Cy C <{CY}>", DEE], **fields), key="k")
    service.advance(HOUR)
    assert (sent_to(service), len(service.copies(PHONE))) == (alone(*BLIND), 1)
    [copy] = service.copies(CY)
    assert (copy.recipient(CY).name, copy.attachments[0].data) == ("Cy C", b"Minutes")
    found = service.get(message)
    assert (found["state"], states(service, message)) == (
        "delivered",
        ["suppressed", "delivered", "bounced", "delivered"],
    )
    own = service.get({"id": found["recipients"][2]["message_id"]})
    assert (own["to"], own["split_from"], own["tags"]) == (CY, message["id"], {"list": "board"})
    told = (
        one["detail"]
        for one in body(service.http.get("/v1/events"))["items"]
        if one["detail-type"].startswith("recipient.")
    )
    assert sorted((one["message_id"], one["recipient"], one["state"], one["tags"]) for one in told) == [
        (message["id"], place, state, {"list": "board"})
        for place, state in enumerate(states(service, message))
    ]
    assert [one["id"] for one in service.items(state="bounced")] == [own["id"]]


def test_forty_nine_get_one_copy_each(service):
    people = [f"person{number}@example.com" for number in range(49)]
    service.send(email(bcc=people))
    service.advance(60)
    assert sent_to(service) == alone(*people)


def test_a_lone_bcc_needs_no_other_message(service):
    message = service.send(email(bcc=[BOB]))
    assert (message["state"], sent_to(service), len(service.items())) == ("accepted", alone(BOB), 1)


def test_none_goes_until_all_are_stored_and_a_failed_try_leaves_nothing_behind(service):
    def fail_once(**_):
        if not failed:
            failed.append(sent_to(service))
            raise ConnectionError

    failed = []
    service.on_dynamodb("before-call.dynamodb.TransactWriteItems", fail_once)
    service.send(email(bcc=BLIND, sensitive=True))
    service.advance(HOUR)
    assert (failed, sent_to(service)) == ([[]], alone(*BLIND))
    assert "Hello there" not in service.table_text()


@pytest.mark.parametrize("policy", ["verify", "resend"])
@pytest.mark.parametrize("fault", ["timeout_before", "timeout_after"])
def test_none_is_made_while_a_send_is_in_doubt(start_service, policy, fault):
    service = start_service(email=["postmark"])
    service.simulator.search_lag = 300
    service.simulator.fail_next(fault)
    message = service.send(email(bcc=BLIND, on_unknown=policy))
    service.suppress(ADA)
    assert body(service.http.post(service.path(message, "send-anyway")), 409)["code"] == "not_repeatable"
    service.advance(240)
    assert (len(service.items()), len(service.calls("send"))) == (1, 1)
    service.advance(HOUR)
    assert [len(service.copies(one)) for one in BLIND] == [1, 1, 1]
    assert states(service, message)[1:] == ["delivered"] * 3


def test_a_cancel_reaches_them(service):
    message = split_and_held(service)
    body(service.http.post(service.path(message, "cancel")))
    release(service)
    assert (sent_to(service), states(service, message)) == ([], ["suppressed", *["cancelled"] * 3])


def test_a_cancel_stops_the_rest_though_one_has_gone(service):
    message = service.send(email(bcc=BLIND))
    body(service.http.post(service.path(message, "cancel")), 409)
    service.advance(HOUR)
    assert (sent_to(service), states(service, message)[2:]) == (alone(BOB), ["cancelled"] * 2)


@pytest.mark.parametrize("erased", [ADA, BOB, CY])
def test_an_erasure_reaches_them_and_the_others_still_get_it(service, erased):
    split_and_held(service, metadata={"about": "Lovelace"})
    body(service.http.delete("/v1/recipients", params={"address": erased}))
    assert "Lovelace" not in service.table_text()
    release(service)
    assert sent_to(service) == alone(*set(BLIND) - {erased})
    assert [trace for trace in (erased, "Hello there") if trace in service.table_text()] == []


def test_a_resend_goes_to_those_whose_own_message_did_not_arrive(service):
    for address in (CY, DEE):
        service.simulator.set_fate("soft_bounce", to=address)
    message = service.send(email(bcc=BLIND))
    service.advance(HOUR)
    body(service.http.post(service.path(message, "resend")), 202)
    service.advance(HOUR)
    assert sent_to(service) == alone(BOB, CY, CY, DEE, DEE)


@pytest.mark.parametrize("erased", [ADA, "help@example.com"])
def test_an_erasure_reaches_the_resend_of_an_own_message(service, erased):
    message = service.send(email(bcc=BLIND, reply_to="help@example.com"))
    service.advance(60)
    again = body(service.http.post(service.path(message["recipients"][2]["message_id"], "resend")), 202)
    body(service.http.delete("/v1/recipients", params={"address": erased}))
    assert service.get(again)["has_content"] is False


def test_a_tenant_s_erasure_reaches_them_though_the_index_lags(service, monkeypatch):
    def only_the_first(*arguments, **options):
        return [row for row in listed(*arguments, **options) if row[1] == message["id"]]

    message, listed = split_and_held(service, tenant="acme"), Messages.newest_of_tenant
    monkeypatch.setattr(Messages, "newest_of_tenant", only_the_first)
    assert body(service.http.delete("/v1/tenants/acme"))["cancelled"] == 3
    release(service)
    assert sent_to(service) == []


def due_a_split(service, *, attached=True, **fields):
    files = [{"filename": "a.txt", "content": base64.b64encode(b"Minutes").decode()}] * attached
    return service.send(email(bcc=BLIND, text="Zq194x", attachments=files, send_at=at(60), **fields))


def split_that_died(service, **fields):
    """Its worker stored each recipient's content, and then none of their records."""
    message = due_a_split(service, **fields)
    outage = TableOutage(service)
    outage.fails = lambda operation, _: operation == "TransactWriteItems"
    service.advance(60)
    outage.fails = lambda *_: False
    assert (service.table_text().count("Zq194x"), sent_to(service)) == (3, [])
    return message


def content_left(service):
    return "Zq194x" in service.table_text() or b"Minutes" in service.bucket_objects().values()


def test_a_split_that_died_is_finished_by_the_next_worker(service):
    split_that_died(service, sensitive=True)
    service.advance(HOUR)
    assert (sent_to(service), content_left(service)) == (alone(*BLIND), False)


@pytest.mark.parametrize("erased", BLIND)
def test_an_erasure_takes_what_a_split_that_died_had_stored(service, erased):
    split_that_died(service)
    body(service.http.delete("/v1/recipients", params={"address": erased}))
    service.advance(HOUR)
    assert (sent_to(service), content_left(service)) == (alone(*set(BLIND) - {erased}), False)


def test_a_cancel_takes_what_a_split_that_died_had_stored(service):
    message = split_that_died(service, sensitive=True)
    body(service.http.post(f"/v1/messages/{message['id']}/cancel"))
    service.advance(HOUR)
    assert (sent_to(service), content_left(service)) == ([], False)


@pytest.mark.parametrize("attached", [True, False])
@pytest.mark.parametrize("split_by_another", [True, False])
def test_a_split_that_an_erasure_overtakes_takes_back_what_it_stores(
    service, monkeypatch, split_by_another, attached
):
    due_a_split(service, attached=attached, tenant="acme")
    service.may_crash = True  # The file that it would copy has gone.
    split, stage, workers, left_by_erasure = Splitter.split, Store.stage, [], []

    def noted(splitter, stored):
        workers.append(partial(split, splitter, stored))
        return split(splitter, stored)

    def late(store, drafts):
        monkeypatch.setattr(Store, "stage", stage)
        if split_by_another:
            workers[0]()
        erased = body(service.http.delete("/v1/tenants/acme"))
        left_by_erasure.append((erased["cancelled"], content_left(service)))
        return stage(store, drafts)

    monkeypatch.setattr(Splitter, "split", noted)
    monkeypatch.setattr(Store, "stage", late)
    service.advance(HOUR)
    assert left_by_erasure == [(3 if split_by_another else 1, False)]
    assert (sent_to(service), content_left(service)) == ([], False)
