"""How SES's refusals and events are read, and which account an entry is."""

import json
from dataclasses import replace

import httpx
import pytest

from sendledger.providers.base import Deployment
from sendledger.providers.document import parse_document
from sendledger.providers.vendors.ses_reports import from_insights, from_queue
from sendledger_contract.content import Content
from tests.providers.rig import Rig

STACK = Deployment("111122223333", "eu-west-1", "stack-set")
KEYS = {"access_key_id": "KEY", "secret_access_key": "secret"}
UNVERIFIED = "Email address is not verified. The following identities failed the check in region US-EAST-1: "


def entry(deployment=STACK, **options):
    return parse_document(json.dumps({"providers": {"ses": options}}), deployment).by_name["ses"]


@pytest.mark.parametrize(
    ("status", "name", "words", "own_sender", "outcome"),
    [
        (400, "MessageRejected", UNVERIFIED + "me@shop.example", "me@shop.example", "declined"),
        (400, "MessageRejected", UNVERIFIED + "hello@example.com", None, "account"),
        (
            400,
            "MessageRejected",
            UNVERIFIED + "ada@example.com",
            "me@shop.example",
            "account",
        ),  # The sandbox.
        (400, "MessageRejected", UNVERIFIED + "nada@example.com", "nada@example.com", "declined"),
        (400, "MailFromDomainNotVerifiedException", "", "me@shop.example", "declined"),
        (400, "BadRequestException", "Illegal address", None, "permanent"),
        (400, "BadRequestException", "Illegal filename 'setup.exe'", None, "declined"),
        (429, "TooManyRequestsException", "Maximum sending rate exceeded.", None, "throttled"),
        (400, "ThrottlingException", "Rate exceeded", None, "throttled"),
        (429, "TooManyRequestsException", "Daily message quota exceeded.", None, "account"),
        (404, "NotFoundException", "Configuration set <main> does not exist.", None, "account"),
        (
            403,
            "AccessDeniedException",
            "Not authorized on identity/shop.example",
            "me@shop.example",
            "account",
        ),
        (503, "ServiceUnavailable", "", None, "unknown"),
    ],
)
def test_a_refusal_says_whose_fault_it_is(status, name, words, own_sender, outcome):
    rig = Rig("ses:email")
    rig.answer_with(httpx.Response(status, headers={"x-amzn-ErrorType": name}, json={"message": words}))
    content = Content(subject="Hi", text="Hi", sender=own_sender)
    assert rig.send(content=content, sender=own_sender or rig.sender).outcome == outcome


@pytest.mark.parametrize(
    ("bounce_type", "subtype", "kind"),
    [
        ("Permanent", "NoEmail", "hard_bounce"),
        ("Permanent", "Suppressed", "blocked"),
        ("Transient", "General", "bounce_or_auto_reply"),
        ("Transient", "MessageTooLarge", "soft_bounce"),
        ("Undetermined", "Undetermined", "soft_bounce"),
        ("", "", "soft_bounce"),
    ],
)
def test_a_bounce_is_read_alike_whether_pushed_or_polled(bounce_type, subtype, kind):
    details = {"Bounce": {"BounceType": bounce_type.upper(), "BounceSubType": subtype}}
    assert from_insights({"Type": "BOUNCE", "Details": details}).kind == kind
    assert (
        pushed("Bounce", bounce_type=bounce_type, bounce_subtype=subtype, bounce_status="5.0.0").kind == kind
    )


def pushed(event_type, **fields):
    sent = {"references": ["msg_a-1"], "message_id": "id-1", "sent_at": "2031-03-04T09:00:00.000Z"}
    return from_queue({"ses_event": event_type, **sent, **fields}).report


@pytest.mark.parametrize(
    ("event_type", "fields", "kind"),
    [
        ("Complaint", {"complaint_type": "abuse", "complaint_subtype": "null"}, "complained"),
        ("Complaint", {}, "complained"),
        ("Complaint", {"complaint_type": "not-spam"}, "pending"),
        ("Complaint", {"complaint_subtype": "OnAccountSuppressionList"}, "blocked"),
        ("Bounce", {"bounce_type": "Transient", "bounce_subtype": "General", "bounce_status": ""}, "pending"),
        ("Rendering Failure", {}, "failed"),
        ("DeliveryDelay", {"delay_type": "SpamDetected"}, "pending"),
        ("SomethingNew", {}, "pending"),
    ],
)
def test_other_pushed_events(event_type, fields, kind):
    assert pushed(event_type, **fields).kind == kind


@pytest.mark.parametrize("absent", ["", "null", None])
def test_a_field_that_the_event_lacked_is_left_out_however_the_rule_writes_it(absent):
    event = pushed("Delivery", bounced_at=absent, bounce_type=absent, delivered_at="2031-03-04T09:00:02.5Z")
    assert event.raw.keys() == {"ses_event", "delivered_at"}
    assert event.at == pushed("Send").at + 2.5


@pytest.mark.parametrize(
    ("deployment", "options", "pushes"),
    [
        (STACK, {}, True),
        (STACK, {"region": "eu-west-1"}, True),
        (STACK, KEYS | {"configuration_set": "stack-set"}, True),
        (STACK, KEYS, False),
        (STACK, {"region": "us-east-1", "configuration_set": "stack-set"}, False),
        (STACK, {"configuration_set": "mine"}, False),
        (replace(STACK, ses_configuration_set=""), {}, False),
    ],
)
def test_an_entry_counts_on_events_just_when_they_reach_the_stack(deployment, options, pushes):
    provider = entry(deployment, **options)
    assert provider.abilities.pushes_events == pushes
    assert provider.adapter.wire_options() == ({"events": "stack-set"} if pushes else {})


def test_an_entry_under_the_role_is_its_account_and_region():
    same = entry(region="eu-west-1", configuration_set="mine")
    others = [
        entry(region="us-east-1"),
        entry(replace(STACK, account="444455556666")),
        entry(**KEYS),
        entry(**KEYS, region="us-east-1"),
    ]
    assert same.identity == entry().identity
    assert len({one.identity for one in (same, *others)}) == 5


def test_with_neither_events_nor_insights_the_suppression_list_still_shows_a_hard_bounce():
    rig = Rig("ses:email")
    rig.sim.ses_insights = False
    rig.sim.set_fate("hard_bounce", after=60)
    sent = rig.send()
    assert rig.poll(sent.ids).status == "account"
    rig.clock.sleep(60)
    assert [report.kind for report in rig.poll(sent.ids).reports] == ["hard_bounce"]
