"""Infrai's sources disagree, so the adapter must stand each reading of them."""

import json

import httpx
import pytest

from sendledger.providers.base import ProviderError
from sendledger.providers.vendors.wire import format_time
from sendledger_contract.content import Content
from tests.providers.rig import Rig, verdicts


@pytest.fixture
def rig():
    return Rig("infrai:email")


def ok(**data):
    return {"ok": True, "data": data}


def error(status, code):
    return httpx.Response(status, json={"ok": False, "error": {"code": code, "retryable": False}})


def rows(rig, ages, **fields):
    common = {"to": rig.other, "state": "sent", **fields}
    return [{"message_id": f"m{age}", "created_at": format_time(rig.began - age), **common} for age in ages]


def test_the_key_goes_in_both_places_and_html_is_made_from_the_text(rig):
    rig.send(content=Content(subject="Hi", text="a < b & c\nd"), sender=None)
    (call,) = rig.sim.calls
    assert call.request.headers["Idempotency-Key"] == "key-ref_1"
    assert json.loads(call.raw) == {
        "to": rig.to,
        "subject": "Hi",
        "text": "a < b & c\nd",
        "html": '<div style="white-space:pre-wrap">a &lt; b &amp; c\nd</div>',
        "idempotency_key": "key-ref_1",
    }


def test_the_text_field_can_be_renamed_but_not_under_a_replay():
    rig = Rig("infrai:email", text_field="body")
    rig.send("new")
    rig.send("replayed", options={"text_field": "text"})
    assert [{"text", "body"} & json.loads(call.raw).keys() for call in rig.sim.calls] == [{"body"}, {"text"}]


@pytest.mark.parametrize("field", ["message_id", "email_id", "sms_id"])
def test_the_id_is_read_under_each_name(rig, field):
    rig.answer_with(ok(**{field: "m1"}))
    assert rig.send().ids == ("m1",)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (error(500, "UNKNOWN_ERROR"), "unknown"),
        (error(503, "VENDOR_NOT_CONFIGURED"), "account"),
        (error(200, "VENDOR_NOT_CONFIGURED"), "account"),
        (error(503, "MAINTENANCE"), "retry"),
        (error(503, "VENDOR_DOWN"), "unknown"),
        (error(503, "VENDOR_TIMEOUT"), "unknown"),
        (error(422, "RECIPIENT_DOMAIN_NOT_FOUND"), "permanent"),
        (error(200, "VENDOR_DOWN"), "unknown"),
        (error(429, "VENDOR_QUOTA_EXCEEDED"), "throttled"),
        (error(400, "VENDOR_NOT_CONFIGURED"), "account"),
        (error(422, "DOMAIN_NOT_VERIFIED"), "account"),
        (error(400, "INVALID_ARGUMENT"), "permanent"),
    ],
)
def test_an_error_is_sorted_by_what_it_proves_not_by_its_retryable_flag(rig, reply, outcome):
    rig.answer_with(reply)
    assert rig.send().outcome == outcome


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        ({"status": "undelivered"}, "failed"),
        ({"state": "Delivered", "status": "ok"}, "delivered"),
        ({"state": "new"}, "pending"),
    ],
)
def test_an_sms_state_is_read_under_either_name(data, kind):
    rig = Rig("infrai:sms")
    rig.answer_with(ok(**data))
    assert [event.kind for event in rig.poll().reports] == [kind]


def test_events_are_paged_sorted_kept_once_and_only_our_own(rig):
    sent, opened, bounced = (
        {"type": word, "at": format_time(at)} for at, word in enumerate(["sent", "opened", "bounced"], 1)
    )
    foreign = [bounced | {"recipient": rig.other}, bounced | {"message_id": "id_2"}]
    requests = rig.answer_with(
        ok(items=[opened, *foreign], next_cursor="c"), ok(items=[sent, opened], next_cursor="c")
    )
    assert [(event.word, event.kind) for event in rig.poll().reports] == [
        ("sent", "pending"),
        ("opened", "delivered"),
    ]
    assert [request.url.params.get("cursor") for request in requests] == [None, "c"]


@pytest.mark.parametrize(
    ("meta", "kind"),
    [
        (None, "hard_bounce"),
        ({"bounce_type": "Undetermined"}, "soft_bounce"),
        ({"bounce_type": "Permanent"}, "hard_bounce"),
        ({"bounce": {"type": "Transient"}}, "soft_bounce"),
    ],
)
def test_a_bounce_is_hard_unless_its_type_says_otherwise(rig, meta, kind):
    rig.answer_with(ok(items=[{"type": "bounced", "meta": meta}]))
    assert verdicts(rig.poll()) == [kind]


def test_a_missing_route_is_not_a_missing_message(rig):
    rig.answer_with(error(404, "ROUTE_NOT_FOUND"))
    assert rig.poll().status == "failed"


def test_a_search_and_the_archive_page_through_the_whole_list(rig):
    lost = rig.send()
    for number in range(199):
        rig.send(f"later_{number}", to=rig.other)
    rig.clock.sleep(30)
    result = rig.search()
    assert (result.status, [found.ids for found in result.candidates]) == ("complete", [lost.ids])
    archived, cursor = rig.provider.adapter.archive(rig.session(), None)
    while cursor:
        page, cursor = rig.provider.adapter.archive(rig.session(), cursor)
        archived += page
    assert [(row.id, row.to, row.state.kind) for row in archived] == [
        (copy.ids[0], copy.to, "delivered") for copy in reversed(rig.sim.inbox)
    ]


def test_a_refused_archive_says_why(rig):
    rig.sim.fail_next("revoked_key", kind="search")
    with pytest.raises(ProviderError, match="HTTP 403 KEY_REVOKED"):
        rig.provider.adapter.archive(rig.session(), None)


def test_a_search_leaves_a_list_early_only_once_it_has_shown_itself_newest_first(rig):
    old = rows(rig, range(1000, 1100))
    requests = rig.answer_with(ok(items=old, next_cursor="c"))
    assert (rig.search().status, len(requests)) == ("complete", 1)
    rig.answer_with(
        ok(items=old[::-1], next_cursor="c"),
        ok(items=rows(rig, [0], to=["Ada <ADA@example.com>"]), next_cursor=None),
    )
    assert [found.ids for found in rig.search().candidates] == [("m0",)]


def test_a_search_that_may_not_have_seen_everything_is_cut_short(rig):
    for data in [
        ok(items=rows(rig, range(5)), next_cursor="ignored"),
        ok(items=rows(rig, range(100)), next_cursor=None),
        ok(items=rows(rig, range(50))),
        ok(items=rows(rig, [1], created_at="yesterday"), next_cursor=None),
    ]:
        rig.answer_with(data)
        assert rig.search().status == "cut_short"


def test_a_check_notices_an_empty_wallet_and_fields_that_discovery_lacks(rig):
    email = ["to", "from", "subject", "html", "body", "attachments", "idempotency_key"]
    sms = [
        {"name": name, "required": True} for name in ("to", "from", "body", "idempotency_key", "template_id")
    ]
    rig.answer_with(
        ok(balance_usd=0),
        error(500, "UNKNOWN_ERROR"),
        {"params": {"properties": dict.fromkeys(email)}},
        {"params": sms},
    )
    failed = rig.failed_checks()
    assert failed.keys() == {"balance", "usage", "email fields", "sms fields"}
    assert '"text_field": "body"' in failed["email fields"].fix
    assert failed["sms fields"].detail == "Discovery requires `template_id`."
