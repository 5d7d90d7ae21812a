"""An email to several people is one call, and what becomes of it is told of the person that it concerns."""

import json
from dataclasses import replace

import httpx
import pytest

from sendledger.providers.base import LiftQuery
from sendledger_contract.addresses import Addressee
from tests.providers.rig import EMAIL, FILE, RICH, Rig, verdicts

ADA, BOB, CY, DEE = (f"{name}@example.com" for name in ("ada", "bob", "cy", "dee"))
OTHERS = (Addressee("to", "Bob@example.com", "Bob, Zoë"), Addressee("cc", CY), Addressee("bcc", DEE))
MANY = tuple(Addressee("cc", f"Reader{number}@example.com") for number in range(49))
NAME_EVERYBODY = ["infrai:email", "postmark:email", "sendgrid:email"]
HAVE_LISTS = ["resend:email", "postmark:email", "sendgrid:email", "ses:email"]
SEARCHABLE = [route for route in EMAIL if route != "ses:email"]


def on(routes):
    return pytest.mark.parametrize("route", routes)


@pytest.fixture(params=[True, False], ids=["keeps case", "lowers case"])
def rig(request, route):
    rig = Rig(route)
    rig.to, rig.sim.keeps_case = "Ada@example.com", request.param
    return rig


def send(rig, fates, others=OTHERS, reference="ref_1"):
    for address, fate in fates.items():
        rig.sim.set_fate(fate, to=address, then_after=5)
    sent = rig.send(reference, others=others)
    rig.clock.sleep(60)
    return sent


def told(rig, sent, others=OTHERS, **changes):
    """The last verdict for each address that is named, and under "" for nobody, if no name explains it."""
    polled = rig.poll(sent.ids, **{"others": tuple(one.address for one in others)} | changes)
    assert polled.status == "found", polled
    named = {event.kind for event in polled.reports if event.recipient} - {"delivered"}
    events = (event for event in polled.reports if event.recipient or event.kind not in named)
    return {event.recipient: event.kind for event in events if event.kind != "pending"}


@on(EMAIL)
def test_everybody_is_in_one_call_with_their_role_and_capitals(rig):
    assert rig.provider.cannot_carry(rig.to, replace(RICH, headers={}, reply_to=None), OTHERS) is None
    assert send(rig, {}).blocked == ()
    (copy,), (_,) = rig.sim.inbox, rig.sim.calls
    expected = [("to", "Ada@example.com"), ("to", "Bob@example.com"), ("cc", CY), ("bcc", DEE)]
    assert [(one.role, one.typed) for one in copy.recipients] == expected
    assert copy.recipient(BOB).name == ("" if rig.name == "infrai" else "Bob, Zoë")


@on(HAVE_LISTS)
def test_several_reply_addresses_and_an_inline_file_arrive(route):
    rig, logo = (
        Rig(route),
        replace(FILE, filename="logo.png", content_type="image/png", content_id="logo@shop"),
    )
    content = replace(RICH, reply_to=f"{RICH.reply_to}, Sales@example.com", attachments=(logo, FILE))
    assert rig.provider.cannot_carry(rig.to, content) is None
    rig.send(content=content)
    assert (rig.sim.inbox[0].reply_to, rig.sim.inbox[0].attachments) == (content.reply_to, (logo, FILE))


@on(NAME_EVERYBODY)
def test_each_verdict_names_its_recipient(rig):
    sent = send(rig, {BOB: "hard_bounce", CY: "complained", DEE: "soft_bounce"})
    assert told(rig, sent) == {ADA: "delivered", BOB: "hard_bounce", CY: "complained", DEE: "soft_bounce"}


@on(NAME_EVERYBODY)
def test_a_recipient_with_no_receipt_gets_no_verdict(rig):
    assert told(rig, send(rig, {BOB: "no_receipt"})) == dict.fromkeys((ADA, CY, DEE), "delivered")


@on(EMAIL)
def test_with_one_recipient_nobody_is_named(rig):
    assert told(rig, send(rig, {ADA: "hard_bounce"}, ()), ()) == {"": "hard_bounce"}


@on(EMAIL)
def test_the_others_are_still_read_once_the_first_is_erased(rig):
    assert told(rig, send(rig, {CY: "hard_bounce"}), to=None)[CY] == "hard_bounce"


@on(EMAIL)
def test_fifty_recipients_are_read_in_few_calls(rig):
    sent = send(rig, {"reader7@example.com": "hard_bounce", "reader48@example.com": "complained"}, MANY)
    bad = {address: kind for address, kind in told(rig, sent, MANY).items() if kind != "delivered"}
    assert bad == {"reader7@example.com": "hard_bounce", "reader48@example.com": "complained"}
    assert len(rig.sim.calls) <= 7


@on(["resend:email"])
@pytest.mark.parametrize(
    ("fates", "expected"),
    [
        ({}, {"": "delivered"}),
        ({BOB: "hard_bounce"}, {"": "delivered", BOB: "hard_bounce"}),
        ({DEE: "hard_bounce"}, {"": "delivered", DEE: "hard_bounce"}),
        ({CY: "complained"}, {"": "delivered", CY: "complained"}),
        ({BOB: "soft_bounce"}, {"": "soft_bounce"}),
        ({BOB: "soft_bounce", CY: "hard_bounce"}, {"": "soft_bounce", CY: "hard_bounce"}),
        ({BOB: "failed"}, {"": "failed"}),
        ({BOB: "no_receipt"}, {}),
    ],
)
def test_resend_names_only_by_its_list_and_says_delivered_only_once_everybody_has_a_receipt(
    rig, fates, expected
):
    sent = send(rig, fates)
    assert told(rig, sent) == expected
    kinds = verdicts(rig.poll(sent.ids, others=tuple(one.address for one in OTHERS)))
    assert ("delivered" in kinds) == (expected.get("") in ("delivered", "soft_bounce"))


def test_resend_without_metrics_goes_by_its_last_event_and_its_list():
    rig, denied = Rig("resend:email"), httpx.Response(403, json={"name": "invalid_access"})
    entry = {"email": BOB, "origin": "bounce", "source_id": "id_1"}
    rig.answer_with({"last_event": "delivered"}, denied, httpx.Response(404), entry)
    events = rig.poll(others=(BOB,)).reports
    assert [(event.recipient, event.kind) for event in events] == [("", "delivered"), (BOB, "hard_bounce")]


@on(["ses:email"])
def test_ses_names_only_by_its_list_and_never_says_delivered(rig):
    rig.sim.ses_insights = False
    sent = send(rig, {BOB: "hard_bounce", CY: "complained", DEE: "soft_bounce"})
    assert told(rig, sent) == {BOB: "hard_bounce", CY: "complained"}


@on(["resend:email", "ses:email"])
def test_a_bounce_of_another_email_is_not_laid_on_this_one(rig):
    first = send(rig, {})
    send(rig, {CY: "hard_bounce"}, reference="later")
    assert CY not in told(rig, first)


@on(EMAIL)
def test_a_recipient_on_the_providers_list_is_named(route):
    rig, others = Rig(route), OTHERS[1:]
    rig.sim.list_address(rig.name, CY)
    sent = send(rig, {}, others)
    if rig.name == "infrai":
        assert (sent.outcome, sent.blocked, rig.sim.inbox) == ("suppressed", (CY,), [])
    elif rig.name == "postmark":
        assert (sent.outcome, sent.blocked) == ("accepted", (CY,))
    else:
        assert told(rig, sent, others)[CY] == "blocked"


def test_postmark_refuses_only_when_everybody_is_on_its_list():
    rig = Rig("postmark:email")
    for address in (ADA, BOB):
        rig.sim.list_address("postmark", address)
    sent = send(rig, {}, OTHERS[:1])
    assert (sent.outcome, sent.blocked) == ("suppressed", (ADA, BOB))


def test_an_address_inside_a_longer_one_is_not_taken_as_blocked():
    rig = Rig("postmark:email")
    words = (
        f"Message OK, but will not deliver to these inactive addresses: lu{CY}, {DEE}. Inactive recipients"
    )
    rig.answer_with({"MessageID": "m1", "ErrorCode": 0, "Message": words})
    assert rig.send(others=OTHERS).blocked == (DEE,)


@pytest.mark.parametrize(
    ("words", "named", "expected"),
    [
        (("sent", "bounced"), ADA, [("hard_bounce", "")]),
        (("delivered", "bounced"), ADA, [("delivered", ""), ("hard_bounce", "")]),
        (("sent", "delivered"), ADA, [("delivered", ADA)]),
        (("bounced",), BOB, [("hard_bounce", BOB)]),
    ],
)
def test_infrai_events_that_all_name_the_first_to_may_be_about_anybody(words, named, expected):
    rig, items = Rig("infrai:email"), [{"type": word, "recipient": named} for word in reversed(words)]
    rig.answer_with({"ok": True, "data": {"items": items}})
    events = rig.poll(others=(BOB,)).reports
    assert [(each.kind, each.recipient) for each in events if each.kind != "pending"] == expected


@pytest.mark.parametrize("name", ["Lovelace, Ada", "[Shop] Ada", "Ada :-(", ADA, '"Ada <3"'])
def test_a_search_finds_a_row_however_the_provider_writes_its_names(name):
    rig, row = Rig("resend:email"), {"id": "id_1", "to": [f"{name} <{ADA}>", f"{name} <{BOB}>"]}
    rig.answer_with({"data": [row]}, row | {"tags": [{"name": "sendledger_id", "value": "ref_1"}]})
    assert [one.reference for one in rig.search().candidates] == ["ref_1"]


@on(SEARCHABLE)
@pytest.mark.parametrize("to", ["Ada@example.com", "Bob@example.com"])
def test_a_search_by_any_to_gives_one_candidate(rig, to):
    sent = send(rig, {})
    found = rig.search(to=to)
    assert (found.status, [one.ids for one in found.candidates]) == ("complete", [sent.ids])


@on(SEARCHABLE)
def test_a_search_finds_a_send_that_went_in_lower_case(rig):
    sent = rig.send(to=ADA)
    assert [one.ids for one in rig.search().candidates] == [sent.ids]


@on(["resend:email", "postmark:email", "sendgrid:email"])
def test_a_feed_names_the_recipient_that_bounced(rig):
    send(rig, {BOB: "hard_bounce"})
    assert [(news.to.lower(), news.report.kind) for news in rig.feed()] == [(BOB, "hard_bounce")]


@on(HAVE_LISTS)
def test_an_entry_is_lifted_whichever_spelling_the_provider_kept(rig):
    send(rig, {ADA: "hard_bounce"}, ())
    assert rig.provider.lift(rig.session(), LiftQuery("email", ADA, (rig.to,))).status == "lifted"
    assert told(rig, send(rig, {ADA: "delivered"}, (), "again"), ()) == {"": "delivered"}


def test_ses_in_the_sandbox_is_an_account_problem_whichever_recipient_it_names():
    rig, words = Rig("ses:email"), "Email address is not verified. These identities failed: Bob@example.com"
    rig.answer_with(
        httpx.Response(400, json={"message": words}, headers={"x-amzn-ErrorType": "MessageRejected"})
    )
    assert rig.send(content=replace(RICH, sender=rig.sender), others=OTHERS).outcome == "account"


def test_an_unverified_sender_in_its_own_bcc_is_not_taken_for_the_sandbox():
    rig, words = Rig("ses:email"), f"Email address is not verified. These identities failed: Dee <{DEE}>"
    rig.answer_with(
        httpx.Response(400, json={"message": words}, headers={"x-amzn-ErrorType": "MessageRejected"})
    )
    sender = f"Dee <{DEE}>"
    assert rig.send(sender=sender, content=replace(RICH, sender=sender), others=OTHERS).outcome == "declined"


def test_sendgrid_asks_for_each_recipient_where_the_list_of_all_is_full():
    rig = Rig("sendgrid:email")
    sent = send(rig, {CY: "hard_bounce"})
    others_mail = [{"sg_message_id": f"other{number}.0"} for number in range(1000)]

    def busy(request):
        unfiltered = request.method == "POST" and "to_email" not in json.loads(request.content)["query"]
        return httpx.Response(200, json={"messages": others_mail}) if unfiltered else rig.sim.handle(request)

    rig.client = httpx.Client(transport=httpx.MockTransport(busy))
    assert told(rig, sent) == {ADA: "delivered", BOB: "delivered", CY: "hard_bounce", DEE: "delivered"}
