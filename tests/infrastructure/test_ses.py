"""The resources that bring SES's events to the drain."""

from copy import deepcopy

import pytest

from sendledger.infra.clock import SystemClock
from sendledger.providers.vendors.ses_reports import SEVERAL_TAG, from_detail, from_queue
from sendledger_local.ses_rule import SIMULATED_DEPLOYMENT, SesRule
from tests.infrastructure.template import RESOURCES
from tests.support.ses import bounce_event

OURS = bounce_event(SIMULATED_DEPLOYMENT.ses_configuration_set, "msg_a-1", "id-1")
RULES = SesRule(SystemClock(), lambda body, at: None, lambda event, at: None)
transformed = RULES.transformed


def test_they_exist_only_with_enable_ses():
    assert {each.get("Condition") for name, each in RESOURCES.items() if name.startswith("Ses")} == {"HasSes"}


def test_the_destination_is_on_and_publishes_every_verdict_to_the_rules_bus():
    destination = RESOURCES["SesEventDestination"]["Properties"]["EventDestination"]
    assert destination["Enabled"] is True  # It is off unless it says so.
    types = set(destination["MatchingEventTypes"])
    assert types >= {"send", "reject", "delivery", "bounce", "complaint"}
    assert not types & {"open", "click"}
    assert destination["EventBridgeDestination"]["EventBusArn"]["Fn::Sub"].endswith(":event-bus/default")
    assert "EventBusName" not in RESOURCES["SesEventRule"]["Properties"]


def test_the_rule_keeps_the_verdict_and_drops_what_is_personal():
    queued = transformed(OURS)
    pushed = from_queue(queued)
    assert (pushed.reference, pushed.provider_id, pushed.report.kind) == ("msg_a-1", "id-1", "hard_bounce")
    assert queued["bounce_status"] == "5.1.1"
    assert not [word for word in ("@", "Lovelace", "test results", "192.0.2") if word in str(queued)]


def test_no_target_is_given_a_whole_event_or_keeps_one_as_a_dead_letter():
    for target in RESOURCES["SesEventRule"]["Properties"]["Targets"]:
        assert target.keys() == {"Id", "Arn", "InputTransformer"}


def test_only_an_event_about_several_recipients_brings_its_addresses_and_nothing_keeps_it():
    several = deepcopy(OURS)
    several["detail"]["mail"]["tags"][SEVERAL_TAG] = ["true"]
    [pushed] = from_detail(RULES.invocation(several))
    assert "@" in pushed.report.recipient
    assert pushed.report.raw == from_queue(transformed(OURS)).report.raw
    assert RULES.invocation(OURS) is None
    [target] = RESOURCES["SesRecipientRule"]["Properties"]["Targets"]
    assert (target["Arn"], "DeadLetterConfig" in target) == ({"Fn::GetAtt": "DrainFunction.Arn"}, False)
    drain = RESOURCES["DrainFunction"]["Properties"]
    assert not {"DeadLetterQueue", "DestinationConfig"} & {*drain, *drain["EventInvokeConfig"]}


def test_a_complaint_that_lists_several_people_names_nobody():
    people = [{"emailAddress": f"{name}@example.com"} for name in ("ada", "bob")]
    detail = {"eventType": "Complaint", "mail": OURS["detail"]["mail"]}
    assert from_detail(detail | {"complaint": {"complainedRecipients": people}}) == []


@pytest.mark.parametrize(
    "tags",
    [
        {"ses:configuration-set": ["staging"], "sendledger_id": ["msg_a-1"]},
        {"ses:configuration-set": [SIMULATED_DEPLOYMENT.ses_configuration_set]},
    ],
)
def test_the_rule_leaves_other_stacks_and_other_applications_alone(tags):
    theirs = deepcopy(OURS)
    theirs["detail"]["mail"]["tags"] = tags
    assert transformed(theirs) is None
