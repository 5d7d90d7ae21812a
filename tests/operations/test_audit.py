"""The history of operators' actions."""

import json

import pytest

from tests.operations.test_keys import call, new_key
from tests.support.faults import TableOutage, held_in_provider, lose_write_replies
from tests.support.service import ADA, BOB, PHONE, at, body, elapsed, email, sms

DAY = 86400


def audit(service, **query):
    return service.items("/v1/audit", **query)


def summary(service, **query):
    """Oldest first."""
    return [(one["action"], one["outcome"], one["detail"]) for one in reversed(audit(service, **query))]


def history_items(service):
    return [item for item in service.table_items() if item["pk"]["S"].startswith("AUDIT")]


def is_entry(request):
    return request.get("Item", {}).get("pk") == {"S": "AUDIT"}


@pytest.fixture
def actions(service):
    """A request for every recorded action, in an order in which each works."""
    lost = service.send(email("noreceipt@example.com"))
    to_rebuild = {"pk": {"S": f"MSG#{service.send(email('cy@example.com'))['id']}"}, "sk": {"S": "RECORD"}}
    service.advance(2 * DAY)
    service.stack.housekeeping.client("dynamodb").delete_item(TableName=service.stack.name, Key=to_rebuild)
    scheduled = service.send(email(send_at=at(3 * DAY), fallback=sms()))
    entries = [{"address": BOB, "topic": "digest"}, {"address": ADA, "reason": "complaint"}]
    requests = {
        "put_template": ("PUT", "/v1/templates/hello", {"channel": "sms", "text": f"Write to {ADA}"}),
        "delete_template": ("DELETE", "/v1/templates/hello", None),
        "read_content": ("GET", service.path(scheduled, "content"), None),
        "read_subjects": ("GET", f"/v1/subjects?ids={scheduled['id']}", None),
        "dismiss": ("POST", service.path(lost, "dismiss"), None),
        "undismiss": ("DELETE", service.path(lost, "dismiss"), None),
        "resend": ("POST", service.path(lost, "resend"), None),
        "cancel": ("POST", service.path(scheduled, "cancel"), None),
        "suppress": ("PUT", f"/v1/suppressions?address={ADA}", {"reason": f"Lovelace wrote from {ADA}"}),
        "import": ("POST", "/v1/suppressions", {"entries": entries}),
        "lift": ("DELETE", f"/v1/suppressions?address={ADA}", None),
        "pause": ("PUT", "/v1/pauses/all", None),
        "resume": ("DELETE", "/v1/pauses/sms", None),
        "erase": ("DELETE", f"/v1/recipients?address={ADA}", None),
        "rebuild": ("POST", "/v1/rebuild", None),
    }
    return requests, lost["id"], scheduled["id"]


def perform(service, method, path, request):
    return service.http.request(method, path, json=request)


def test_every_action_is_recorded_with_no_address_and_is_found_by_one_after_erasure(service, actions):
    requests, lost, scheduled = actions
    assert history_items(service) == []  # Sending records nothing.
    for request in requests.values():
        assert perform(service, *request).is_success
        service.advance(1, drain=False)
    [resend_id] = service.get(lost)["resends"]
    assert [(action, detail) for action, _, detail in summary(service, limit=4)] == [
        ("put_template", {"template": "hello", "version": 1}),
        ("delete_template", {"template": "hello"}),
        ("read_content", {}),
        ("read_subjects", {"count": 1, "message_ids": [scheduled]}),
        ("dismiss", {}),
        ("undismiss", {}),
        ("resend", {"resend_id": resend_id}),
        ("cancel", {}),
        ("suppress", {"kind": "operator"}),
        ("import", {"count": 2, "kinds": ["complaint", "unsubscribe"], "topics": ["digest"]}),
        ("lift", {"kinds": ["complaint", "operator"]}),
        ("pause", {"channel": "all"}),
        ("resume", {"channel": "sms"}),
        ("erase", {"count": 1, "cancelled": 0}),
        ("rebuild", {"provider": "infrai", "count": 1}),
    ]
    entries = audit(service)
    assert {(one["outcome"], one["actor"].split(":")[-1]) for one in entries} == {("done", "root")}
    assert [elapsed(one["at"]) - 2 * DAY for one in entries] == list(reversed(range(15)))
    for words in ("example", "Lovelace", "Welcome"):
        assert words not in json.dumps([entries, history_items(service)])

    def found(**query):
        return [action for action, _, _ in summary(service, limit=2, **query)]

    about_ada = ["read_content", "cancel", "suppress", "import", "lift", "erase"]
    assert found(address="Ada <ADA@example.com>") == about_ada
    assert found(person=audit(service, action="erase")[0]["people"][0]) == about_ada
    assert found(address=BOB) == ["import"]
    assert found(message_id=lost) == ["dismiss", "undismiss", "resend"]
    assert found(message_id=lost, address=ADA) == found(address="nobody@example.com") == []
    assert found(address=ADA, action="lift") == ["lift"]
    assert found(since=at(2 * DAY + 11), until=at(2 * DAY + 13)) == ["pause", "resume"]


def test_no_action_happens_while_it_cannot_be_recorded(service, actions):
    outage = TableOutage(service)

    def everything_else():
        service.run_as_deployed(0, schedule=False)
        service.stack.stream.pump()
        items = [item for item in service.table_items() if not item["pk"]["S"].startswith("AUDIT")]
        return items, service.bucket_objects(), len(service.simulator.calls)

    for name, request in actions[0].items():
        before, outage.fails = everything_else(), lambda _, request: is_entry(request)
        answer = perform(service, *request)
        assert (answer.status_code, "Welcome" in answer.text) == (503, False), name
        assert everything_else() == before, name
        outage.fails = lambda *_: False
        assert perform(service, *request).is_success, name
    assert [action for action, _, _ in summary(service, address=BOB)] == ["import"]


def test_a_refused_action_leaves_no_entry(service):
    sent, secret = service.send(email()), service.send(sms(sensitive=True))
    refused = [
        ("POST", service.path(sent, "cancel"), None),
        ("POST", service.path(sent, "resend"), None),
        ("POST", service.path(sent, "dismiss"), None),
        ("POST", service.path("msg_" + "a" * 22, "resend"), None),
        ("GET", service.path(secret, "content"), None),
        ("PUT", "/v1/templates/bad", {"channel": "sms", "text": "{% if %}"}),
        ("DELETE", "/v1/templates/absent", None),
        ("PUT", "/v1/pauses/fax", None),
        ("PUT", "/v1/suppressions?address=nonsense", None),
        ("POST", "/v1/suppressions", {"entries": [{"address": ADA}, {"address": "nonsense"}]}),
        ("DELETE", f"/v1/suppressions?address={ADA}&topic=digest&providers=true", None),
        ("POST", "/v1/rebuild", {"provider": "absent"}),
    ]
    assert all(perform(service, *request).is_client_error for request in refused)
    assert call(service, new_key(service, "support"), "PUT", "/v1/pauses/all")[0] == 403
    assert history_items(service) == []


def test_an_action_that_fails_part_way_is_not_called_done(service):
    service.send(email())
    outage = TableOutage(service)
    outage.fails = lambda _, request: "record" in request.get("Item", {})
    assert service.http.delete(f"/v1/recipients?address={ADA}").status_code == 503
    assert summary(service, address=ADA) == [("erase", "unfinished", {})]


def test_an_erasure_that_meets_a_record_which_has_just_lapsed_stays_in_the_history(service):
    record = {"S": f"MSG#{service.send(email())['id']}"}
    table = service.stack.housekeeping.client("dynamodb")

    def lapse(params, **_):
        if (item := json.loads(params["body"])["Item"])["pk"] == record:
            table.delete_item(TableName=service.stack.name, Key={"pk": record, "sk": item["sk"]})

    service.may_crash = True
    service.on_dynamodb("before-call.dynamodb.PutItem", lapse)
    service.http.delete(f"/v1/recipients?address={ADA}")
    assert [one["action"] for one in audit(service, address=ADA)] == ["erase"]


def test_an_action_whose_entry_cannot_be_completed_still_gets_its_answer(service):
    outage = TableOutage(service)
    outage.fails = lambda _, request: is_entry(request) and "done" in request["Item"]["entry"]["S"]
    assert service.suppress(ADA)["address"] == ADA
    assert summary(service, address=ADA) == [("suppress", "unfinished", {"kind": "operator"})]


def test_a_write_that_is_sent_twice_makes_one_entry(service):
    lost = lose_write_replies(service)
    service.suppress(ADA)
    assert lost
    assert summary(service) == [("suppress", "done", {"kind": "operator"})]


def test_a_cancel_during_a_send_is_recorded_as_requested_and_a_repeated_one_once(service):
    with held_in_provider(service, lambda: service.send(email(), "first")):
        [sending] = service.items(idempotency_key="first")
        assert service.http.post(service.path(sending, "cancel")).status_code == 409
    scheduled = service.send(email(send_at=at(DAY)))
    for _ in range(2):
        body(service.http.post(service.path(scheduled, "cancel")))
    assert summary(service, message_id=sending["id"]) == [("cancel", "requested", {})]
    assert summary(service, message_id=scheduled["id"]) == [("cancel", "done", {})]


def test_an_erasure_is_found_by_the_fallbacks_number_too(service):
    service.send(email("bounce@example.com", fallback=sms()))
    service.advance(60)
    service.http.delete("/v1/recipients?address=bounce@example.com")
    assert [one["action"] for one in body(service.http.get(f"/v1/audit?address={PHONE}"))["items"]] == [
        "erase"
    ]


def test_a_key_is_named_and_can_be_searched_for(service):
    call(service, new_key(service, "admin", "night-shift"), "PUT", "/v1/pauses/sms")
    for _ in range(3):
        service.http.delete("/v1/pauses/sms")
    assert [(one["actor"], one["action"]) for one in audit(service, actor="Night", limit=1)] == [
        ("key:night-shift", "pause")
    ]


def test_entries_last_400_days(service):
    service.suppress(ADA)
    assert {int(item["ttl"]["N"]) - service.clock.now() for item in history_items(service)} == {400 * DAY}
    service.clock.move_to(service.clock.now() + 400 * DAY - 1)
    assert len(audit(service)) == len(audit(service, address=ADA)) == 1
    service.clock.move_to(service.clock.now() + 2)
    assert audit(service) == audit(service, address=ADA) == []


@pytest.mark.parametrize(
    "query", ["address=", "address=ada", "message_id=1", "action=sing", "to=ada@a.example"]
)
def test_a_search_that_is_not_understood_is_refused(service, query):
    assert service.http.get(f"/v1/audit?{query}").status_code == 422
