"""Delays, bounces and made-up statuses, as each vendor shows them."""

import httpx
import pytest

from sendledger.providers.vendors.wire import format_time
from tests.providers.rig import SMS, Rig, verdicts

HOUR = 3600
SOFT, HARD, DELIVERED = ["soft_bounce"], ["hard_bounce"], ["delivered"]


def last_verdicts(rig, fate):
    """The last verdict on show after the fate's first receipt, and after its second."""
    rig.sim.set_fate(fate)
    sent, seen = rig.send(), []
    for wait in (30, 3 * HOUR):
        rig.clock.sleep(wait)
        seen.append(verdicts(rig.poll(sent.ids))[-1:])
    return seen


@pytest.mark.parametrize("name", ["infrai", "resend", "postmark", "sendgrid"])
@pytest.mark.parametrize(
    ("fate", "usual", "exceptions"),
    [
        ("delayed", [[], DELIVERED], {}),
        ("auto_reply", [DELIVERED, DELIVERED], {}),
        ("soft_bounce", [SOFT, SOFT], {}),
        ("unclassified_bounce", [SOFT, SOFT], {"infrai": [HARD, HARD]}),
        ("soft_then_hard", [SOFT, HARD], {"sendgrid": [HARD, HARD]}),
        ("soft_then_delivered", [SOFT, DELIVERED], {"resend": [[], DELIVERED], "sendgrid": [[], DELIVERED]}),
    ],
)
def test_an_email_is_hard_bounced_only_if_its_address_is_dead(name, fate, usual, exceptions):
    rig = Rig(f"{name}:email")
    seen = last_verdicts(rig, fate)
    assert seen == exceptions.get(name, usual)
    assert (seen[-1] == HARD) == (rig.sim.inbox[0].address_state() == "dead")


@pytest.mark.parametrize("route", SMS)
def test_a_delayed_text_is_pending(route):
    assert last_verdicts(Rig(route), "delayed") == [[], DELIVERED]


def resend_error(status, message):
    return httpx.Response(status, json={"name": "error", "message": message})


BOUNCED = {"last_event": "bounced", "to": ["Ada <A/da+x@example.com>"]}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"origin": "bounce"}, HARD),
        (resend_error(404, "Suppression not found"), SOFT),
        (resend_error(403, "This API key has no access to this feature"), SOFT),
    ],
)
def test_resends_own_list_says_whether_a_bounce_was_hard(entry, expected):
    rig = Rig("resend:email")
    requests = rig.answer_with(BOUNCED, entry, {"totals": {}} if expected == HARD else entry)
    assert verdicts(rig.poll(to=None)) == expected
    assert requests[1].url.raw_path == b"/resend/suppressions/A%2Fda%2Bx%40example.com"  # As it was sent.


@pytest.mark.parametrize(
    ("entry", "metrics", "expected"),
    [
        ({"origin": "manual"}, {"totals": {"bounced_permanent": 0}}, SOFT),
        ({"origin": "complaint", "source_id": "another"}, {"totals": {"bounced_permanent": 1}}, HARD),
        ({"origin": "bounce", "source_id": "another"}, {"totals": {"bounced_permanent": 0}}, SOFT),
        ({"origin": "bounce", "source_id": "another"}, resend_error(403, "No access"), HARD),
        ({"origin": "manual"}, resend_error(403, "No access"), SOFT),
    ],
)
def test_resends_metrics_decide_where_its_entry_is_about_another_email(entry, metrics, expected):
    rig = Rig("resend:email")
    requests = rig.answer_with(BOUNCED, entry, metrics)
    assert verdicts(rig.poll()) == expected
    assert (requests[2].url.path, requests[2].url.params["email_id"]) == ("/resend/emails/metrics", "id_1")


@pytest.mark.parametrize("entry", [resend_error(429, "Slow down"), resend_error(500, "Oops"), {}])
def test_a_resend_bounce_is_not_guessed_while_its_list_is_failing(entry):
    rig = Rig("resend:email")
    rig.answer_with(BOUNCED, entry)
    assert rig.poll().status == "failed"


@pytest.mark.parametrize(
    ("fields", "status", "expected"),
    [
        ({"type": "bounce"}, "bounced", HARD),
        ({"type": "blocked"}, "blocked", SOFT),
        ({"type": "block"}, "blocked", SOFT),
        ({"type": "expired"}, "bounced", SOFT),
        ({}, "bounced", HARD),
        ({}, "blocked", SOFT),
    ],
)
def test_sendgrid_has_several_words_for_a_soft_bounce(fields, status, expected):
    rig = Rig("sendgrid:email")
    rig.answer_with({"status": status, "events": [{"event": "bounce", "timestamp": 1, **fields}]})
    assert verdicts(rig.poll(handle="id_1.full")) == expected


def test_a_postmark_complaint_is_asked_for_in_the_stream_that_the_message_went_to():
    rig = Rig("postmark:email", message_stream="receipts")
    rig.sim.set_fate("complained", then_after=1)
    sent = rig.send()
    rig.clock.sleep(30)
    assert verdicts(Rig("postmark:email", rig.sim).poll(sent.ids)) == ["delivered", "complained"]


@pytest.mark.parametrize(("total", "status"), [("0", "complete"), ("3", "cut_short")])
def test_postmarks_count_may_be_a_string(total, status):
    rig = Rig("postmark:email")
    rig.answer_with({"TotalCount": total, "Messages": []})
    assert rig.search().status == status


@pytest.mark.parametrize(
    ("status", "finalized_after", "expected"),
    [
        ("deleted", 60, ["failed"]),
        ("unknown", 60, []),
        ("expired", 24 * HOUR, ["failed"]),
        ("expired", 72 * HOUR, []),
        ("expired", None, []),
        ("failed", 72 * HOUR, ["failed"]),
    ],
)
def test_vonages_own_expiry_is_no_receipt_but_a_carriers_is(status, finalized_after, expected):
    rig = Rig("vonage:sms")
    record = {"message_id": "id_1", "status": status, "date_received": format_time(rig.began)}
    if finalized_after:
        record["date_finalized"] = format_time(rig.began + finalized_after)
    rig.answer_with({"records": [record]})
    rig.clock.sleep(73 * HOUR)
    assert verdicts(rig.poll()) == expected
