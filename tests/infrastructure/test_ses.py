"""The resources that bring SES's events to the drain."""

from copy import deepcopy

import pytest

from sendledger.infra.clock import SystemClock
from sendledger.providers.ses_events import from_queue
from sendledger_local.ses_rule import SIMULATED_DEPLOYMENT, SesRule
from tests.infrastructure.template import RESOURCES
from tests.support.ses import bounce_event

OURS = bounce_event(SIMULATED_DEPLOYMENT.ses_configuration_set, "msg_a-1", "id-1")
transformed = SesRule(SystemClock(), lambda body, at: None).transformed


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
    assert (pushed.reference, pushed.provider_id, pushed.event.kind) == ("msg_a-1", "id-1", "hard_bounce")
    assert queued["bounce_status"] == "5.1.1"
    assert not [word for word in ("@", "Lovelace", "test results", "192.0.2") if word in str(queued)]


def test_no_target_is_given_a_whole_event_or_keeps_one_as_a_dead_letter():
    for target in RESOURCES["SesEventRule"]["Properties"]["Targets"]:
        assert target.keys() == {"Id", "Arn", "InputTransformer"}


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
