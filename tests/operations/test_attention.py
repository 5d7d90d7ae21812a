"""What an operator is told about a message, and resending and dismissing it."""

import pytest

from tests.support.faults import TableOutage, at_once, held_in_provider
from tests.support.service import ADA, BOB, at, body, elapsed, email, sms

DAY = 86400
SILENT = "noreceipt@example.com"


def resend(service, message, key=None, **query):
    headers = {"Idempotency-Key": key} if key else {}
    return service.http.post(service.path(message, "resend"), params=query, headers=headers)


def attention(service, **query):
    return [one["id"] for one in service.items(needs_attention=True, **query)]


def abilities(service, message):
    found = service.get(message)
    return {name for name in ("can_cancel", "can_resend", "has_content") if found[name]}


@pytest.fixture
def unknown(service):
    message = service.send(email(SILENT), "first")
    service.advance(2 * DAY)
    assert service.state(message) == "unknown"
    return message


def test_a_resend_that_is_repeated_makes_one_copy_and_a_further_one_is_asked_for(service, unknown):
    first = body(resend(service, unknown, "tab 1", copy=1), 202)
    again = resend(service, unknown, "tab 2", copy=1)
    assert (again.json()["id"], again.headers["Idempotent-Replayed"]) == (first["id"], "true")
    assert len(service.copies(SILENT)) == 2
    assert body(resend(service, unknown, copy=3), 409)["code"] == "copy_out_of_order"

    second = body(resend(service, unknown, "tab 1", copy=2), 202)
    assert service.get(unknown)["resends"] == [first["id"], second["id"]]
    assert body(resend(service, unknown, copy=1), 202)["id"] == first["id"]
    assert len(service.copies(SILENT)) == 3


def test_operators_who_resend_at_once_share_one_copy(service, unknown):
    answers = at_once(*[lambda key=key: resend(service, unknown, key, copy=1) for key in "abcd"])
    [id] = {body(answer, 202)["id"] for answer in answers}
    assert (service.get(unknown)["resends"], len(service.copies(SILENT))) == ([id], 2)
    assert len(service.items("/v1/audit", action="resend")) == 1


def test_a_repeat_while_the_first_resend_is_still_being_sent_adds_nothing(service, unknown):
    with held_in_provider(service, lambda: resend(service, unknown, copy=1)) as first:
        linked = service.get(unknown)["resends"]
        second = body(resend(service, unknown, copy=1), 202)
    assert body(first.result(), 202)["id"] == second["id"]
    assert (linked, len(service.copies(SILENT))) == ([second["id"]], 2)


@pytest.mark.parametrize("end", ["suppressed", "expired", "cancelled"])
def test_a_message_whose_resend_never_goes_out_needs_attention_again(service, unknown, end):
    service.http.put("/v1/pauses/email")
    copy = body(resend(service, unknown, copy=1), 202)
    assert attention(service) == []
    if end == "cancelled":
        service.http.post(service.path(copy, "cancel"))
    elif end == "suppressed":
        service.suppress(SILENT)
        service.http.delete("/v1/pauses/email")
    service.advance(DAY, drain=end == "suppressed")
    service.advance(0)
    assert (service.state(copy), attention(service)) == (end, [unknown["id"]])
    assert service.get(unknown)["needs_attention"]
    assert service.send(email(SILENT), "first")["needs_attention"]
    assert [one["needs_attention"] for one in service.items()] == [False, True]
    assert not body(service.http.post(service.path(unknown, "dismiss")))["needs_attention"]
    assert body(service.http.delete(service.path(unknown, "dismiss")))["needs_attention"]
    service.http.delete(f"/v1/suppressions?address={SILENT}")
    body(resend(service, copy), 202)
    assert attention(service) == []


def test_a_resend_with_no_number_is_a_new_copy_and_counts_as_one(service, unknown):
    made = [body(resend(service, unknown, key), 202)["id"] for key in (None, None, "key", "key")]
    assert service.get(unknown)["resends"] == made[:3]
    assert body(resend(service, unknown, copy=1), 202)["id"] == made[0]
    assert len(service.copies(SILENT)) == 4


def test_a_link_that_could_not_be_stored_is_made_by_the_repeat(service, unknown):
    outage = TableOutage(service)
    outage.fails = lambda _, request: request.get("Item", {}).get("pk") == {"S": f"MSG#{unknown['id']}"}
    copy = body(resend(service, unknown, copy=1), 202)
    assert attention(service) == [unknown["id"]]
    outage.fails = lambda *_: False
    assert body(resend(service, unknown, copy=1), 202)["id"] == copy["id"]
    assert (attention(service), len(service.copies(SILENT))) == ([], 2)


def test_a_refused_resend_leaves_the_message_in_need_of_attention(service, unknown):
    service.advance(8 * DAY)
    assert resend(service, unknown, copy=1).status_code == 410
    assert (attention(service), service.get(unknown)["resends"]) == ([unknown["id"]], [])


def test_what_is_resent_or_dismissed_leaves_the_list_which_pages_to_its_end(service):
    ids = []
    for _ in range(5):
        ids.insert(0, service.send(email(SILENT))["id"])
        service.advance(1)
    service.send(email(BOB))
    service.advance(2 * DAY)
    service.simulator.fail_next("timeout_before")
    ids.insert(0, service.send(email(ADA))["id"])
    assert attention(service, limit=2) == ids

    events = len(service.events())
    dismissed = body(service.http.post(service.path(ids[1], "dismiss")))
    assert (dismissed["needs_attention"], elapsed(dismissed["dismissed_at"])) == (False, 2 * DAY + 5)
    assert body(service.http.post(service.path(ids[1], "dismiss"))) == dismissed
    assert len(service.events()) == events
    resend(service, ids[3])
    assert attention(service, limit=2) == [ids[0], ids[2], ids[4], ids[5]]
    assert attention(service, state="unresolved") == ids[:1]

    assert body(service.http.delete(service.path(ids[1], "dismiss")))["needs_attention"]
    assert ids[1] in attention(service)


def test_only_a_message_in_doubt_can_be_dismissed(service):
    message = service.send(email())
    assert body(service.http.post(service.path(message, "dismiss")), 409)["code"] == "not_dismissable"


def test_a_message_that_was_dismissed_early_comes_back_if_it_ends_in_doubt(start_service):
    service = start_service(email=["postmark"])
    service.simulator.fail_next("timeout_before")
    message = service.send(email(on_unknown="hold"))
    body(service.http.post(service.path(message, "dismiss")))
    assert attention(service) == []
    service.advance(DAY)
    assert (service.state(message), attention(service)) == ("unknown", [message["id"]])


def test_a_message_says_what_would_work(service):
    scheduled, plain = service.send(email(send_at=at(20 * DAY))), service.send(email())
    secret, erased = service.send(sms(sensitive=True)), service.send(email(BOB))
    assert abilities(service, scheduled) == {"can_cancel", "has_content"}
    assert abilities(service, plain) == {"has_content"}
    service.advance(60)
    service.http.delete(f"/v1/recipients?address={BOB}")
    assert abilities(service, plain) == {"can_resend", "has_content"}
    assert abilities(service, secret) == abilities(service, erased) == set()
    service.advance(7 * DAY)
    assert abilities(service, plain) == set()
    assert service.http.get(service.path(plain, "content")).status_code == 410


def test_a_verdict_is_dated_by_the_provider_and_not_by_our_poll(start_service):
    service = start_service(email=["postmark"])
    delivered, bounced = service.send(email()), service.send(email("bounce@example.com"))
    complained = service.send(email("complain@example.com"))
    assert delivered["verdict_at"] is None
    service.advance(3600, drain=False)
    service.advance(0)
    found = [service.get(one) for one in (delivered, bounced, complained)]
    assert [elapsed(one["verdict_at"]) for one in found] == [3, 3, 5]
    assert {elapsed(one["ended_at"]) for one in found} == {3600}


def test_subjects_come_in_one_call_and_only_where_content_may_be_read(service):
    long = "".join(f"é{number:x}" for number in range(150_000))
    shown = [service.send(email(subject='Ihr "Beleg" – 5 €', text=long)), service.send(email())]
    hidden = [
        service.send(email(subject="Code 123456", sensitive=True, send_at=at(60))),
        service.send(sms()),
        service.send(email(BOB)),
    ]
    service.http.delete(f"/v1/recipients?address={BOB}")
    ids = ",".join([*(one["id"] for one in shown + hidden), "msg_" + "a" * 22])
    subjects = body(service.http.get("/v1/subjects", params={"ids": ids}))["subjects"]
    assert subjects == {shown[0]["id"]: 'Ihr "Beleg" – 5 €', shown[1]["id"]: "Welcome"}
    service.advance(8 * DAY)
    assert body(service.http.get("/v1/subjects", params={"ids": ids}))["subjects"] == {}
    for bad in ("", "nonsense", ",".join([shown[0]["id"]] * 101)):
        assert service.http.get("/v1/subjects", params={"ids": bad}).status_code == 422


def test_with_several_recipients_the_verdict_is_dated_by_the_one_that_the_state_follows(start_service):
    service = start_service(email=["postmark"])
    service.suppress("cy@example.com")
    service.simulator.set_fate("delivered", to=ADA, after=20)
    message = service.send(email("cy@example.com", also_to=[ADA], cc=[BOB]))
    service.advance(3600, drain=False)
    service.advance(0)
    found = service.get(message)
    assert (found["state"], elapsed(found["verdict_at"])) == ("delivered", 20)
