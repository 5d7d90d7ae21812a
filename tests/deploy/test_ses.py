"""A stack with EnableSes.

The emulator's SES publishes nothing, and only AWS may publish as `aws.ses`. So the rule's pattern, its
transformer and the queue are each tried apart.
"""

import json

import pytest

from sendledger.infra.clock import SystemClock
from sendledger_local.bus import envelope
from tests.deploy.cloud import body, eventually, once_in, send_email
from tests.support.ses import bounce_event

pytestmark = pytest.mark.deploy


def transformed(cloud, transformer, detail):
    """What EventBridge makes of an event, under a rule and a queue of the test's own."""
    events, sqs = cloud.client("events"), cloud.client("sqs")
    url = sqs.create_queue(QueueName="transformed")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    grant = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "sqs:SendMessage"}
    policy = {"Version": "2012-10-17", "Statement": [grant | {"Resource": arn}]}
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps(policy)})
    events.put_rule(Name="transformed", EventPattern='{"source": ["test"]}')
    events.put_targets(
        Rule="transformed", Targets=[{"Id": "queue", "Arn": arn, "InputTransformer": transformer}]
    )
    events.put_events(Entries=[{"Source": "test", "DetailType": "test", "Detail": json.dumps(detail)}])
    [message] = eventually(lambda: sqs.receive_message(QueueUrl=url).get("Messages"))
    return message["Body"]


def test_the_rule_and_the_queue_bring_an_events_verdict(cloud, simulator, tmp_path):
    options = ("--stack-name", "sendledger-ses", "--parameter-overrides", "EnableSes=true")
    stack = cloud.deploy("sendledger-ses", *options)
    role = {"region": None, "access_key_id": None, "secret_access_key": None}
    with simulator.serve() as url, stack.signed() as api:
        document = tmp_path / "providers.json"
        document.write_text(json.dumps(simulator.document(url, email=["ses"], ses=role)))
        stack.command("configure", document)
        sent = once_in(api, send_email(api, "pushed@example.com"), "accepted")
        [copy] = simulator.copies("pushed@example.com")
        assert copy.configuration_set == stack.outputs["SesConfigurationSet"]

        events, rule = cloud.client("events"), stack.resources["SesEventRule"]
        event = envelope(SystemClock(), "aws.ses", "Email Bounced", {})
        event |= bounce_event(copy.configuration_set, copy.reference, copy.ids[0])
        pattern = events.describe_rule(Name=rule)["EventPattern"]
        assert events.test_event_pattern(EventPattern=pattern, Event=json.dumps(event))["Result"]
        [target] = events.list_targets_by_rule(Rule=rule)["Targets"]
        queued = transformed(cloud, target["InputTransformer"], event["detail"])
        assert "@" not in queued
        cloud.client("sqs").send_message(QueueUrl=stack.resources["SesEventQueue"], MessageBody=queued)
        assert once_in(api, sent, "bounced")["reason"]["code"] == "hard_bounce"
        assert body(api.get("/v1/suppressions", params={"address": "pushed@example.com"}))["items"]
    assert stack.errors() == []
    cloud.sam("delete", "--stack-name", "sendledger-ses", "--no-prompts", "--region", "us-east-1")
