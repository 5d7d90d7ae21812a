"""The schedule, the queues and the stream, in real time."""

import base64
import json

import pytest

from tests.deploy.cloud import body, eventually, once_in, send_email

pytestmark = pytest.mark.deploy

ASYNC = {"Prefer": "respond-async"}
INVOICE = {"filename": "invoice.pdf", "content": base64.b64encode(b"%PDF-1.7\xff").decode()}


@pytest.fixture
def heard(cloud, stack):
    """Listens on the stack's bus as an application would. Gives the event types for a message."""
    sqs, events, bus = cloud.client("sqs"), cloud.client("events"), stack.outputs["EventBusName"]
    queue = sqs.create_queue(QueueName="application")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    allow = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "sqs:SendMessage"}
    policy = {"Version": "2012-10-17", "Statement": [allow | {"Resource": arn}]}
    sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": json.dumps(policy)})
    events.put_rule(Name="outcomes", EventBusName=bus, EventPattern=json.dumps({"source": ["sendledger"]}))
    events.put_targets(Rule="outcomes", EventBusName=bus, Targets=[{"Id": "application", "Arn": arn}])
    received = []

    def types(message):
        arrived = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, VisibilityTimeout=3600)
        received.extend(json.loads(each["Body"]) for each in arrived.get("Messages", ()))
        return {event["detail-type"] for event in received if event["detail"]["message_id"] == message["id"]}

    return types


@pytest.fixture
def no_schedule(cloud, stack):
    """Leaves only wake-ups to start the drain: no tick, and no half tick that one has queued."""
    events, rule = cloud.client("events"), stack.resources["DrainFunctionTick"]
    events.disable_rule(Name=rule)
    cloud.client("sqs").purge_queue(QueueUrl=stack.resources["SweepQueue"])
    yield
    events.enable_rule(Name=rule)


def test_the_schedule_finds_each_outcome_and_the_stream_announces_it(api, stack, simulator, heard):
    delivered, bounced = send_email(api, "bob@example.com"), send_email(api, "bounce@example.com")
    text = body(api.post("/v1/messages", json={"channel": "sms", "to": "+12025550141", "text": "Hi"}), 202)
    assert [each["state"] for each in (delivered, bounced, text)] == ["accepted"] * 3

    once_in(api, delivered, "delivered", seconds=150)
    once_in(api, bounced, "bounced", seconds=70)
    once_in(api, text, "delivered", seconds=70)

    assert len(simulator.copies("bob@example.com")) == 1
    assert send_email(api, "bounce@example.com")["state"] == "suppressed"
    assert eventually(lambda: heard(delivered) == {"message.accepted", "message.delivered"})
    assert eventually(lambda: heard(bounced) == {"message.accepted", "suppression.added", "message.bounced"})
    assert eventually(
        lambda: any(row["counts"].get("bounced") for row in body(api.get("/v1/usage"))["items"])
    )
    runs = body(api.get("/v1/drain/runs"))["items"]
    assert {run["trigger"] for run in runs if run["counts"].get("read")} <= {"schedule", "half_tick"}

    logs = "\n".join(stack.log_lines())
    assert delivered["id"] in logs
    assert not [word for word in ("bob@", "bounce@", "2025550141", "signing up") if word in logs]


@pytest.mark.usefixtures("no_schedule")
def test_the_queue_carries_an_async_send_with_its_attachment(api, stack, simulator):
    before = stack.objects("attachments/")
    message = send_email(api, "async@example.com", ASYNC, attachments=[INVOICE], sensitive=True)
    assert message["state"] == "queued"

    once_in(api, message, "accepted")

    [copy] = simulator.copies("async@example.com")
    assert [attachment.data for attachment in copy.attachments] == [b"%PDF-1.7\xff"]
    assert eventually(lambda: stack.objects("attachments/") <= before)


@pytest.mark.usefixtures("no_schedule")
def test_the_queue_carries_a_batch_and_a_retry(api, simulator):
    people = ["first@example.com", "ratelimit@example.com"]
    messages = [
        {"channel": "email", "to": to, "subject": "Hi", "text": "Hi", "provider": "infrai"} for to in people
    ]
    recorded = body(api.post("/v1/messages/batch", json={"messages": messages}), 202)["items"]

    assert [once_in(api, message, "accepted")["attempts"] for message in recorded] == [1, 2]
    assert [len(simulator.copies(to)) for to in people] == [1, 1]


def test_a_refused_email_falls_back_to_sms(api, simulator):
    fallback = {"channel": "sms", "to": "+12025550143", "text": "Your code is 1234"}
    assert send_email(api, "refuse@example.com", fallback=fallback)["state"] == "rejected"
    [copy] = eventually(lambda: simulator.copies("+12025550143"))
    assert copy.text == "Your code is 1234"


def test_a_template_is_rendered_in_the_function(api, simulator):
    template = {"channel": "email", "subject": "Hi {{ name }}", "html": "<p>Hi {{ name }}</p>"}
    body(api.put("/v1/templates/welcome", json=template))

    send_email(api, "tom@example.com", template="welcome", variables={"name": "Tom & Jo"})

    [copy] = simulator.copies("tom@example.com")
    assert (copy.subject, copy.html) == ("Hi Tom & Jo", "<p>Hi Tom &amp; Jo</p>")


def test_erasure_removes_the_attachment_and_a_rebuild_does_not_undo_it(api, stack):
    before = stack.objects("attachments/")
    send_email(api, "gone@example.com", attachments=[INVOICE])
    send_email(api, "gone@example.com")
    [attachment] = stack.objects("attachments/") - before

    assert body(api.delete("/v1/recipients?address=gone@example.com"))["erased"] == 2

    assert attachment not in stack.objects("attachments/")
    assert stack.objects("erased/")
    assert body(api.post("/v1/rebuild", json={}))["restored"] == 0
    assert body(api.get("/v1/messages", params={"to": "gone@example.com"}))["items"] == []


def test_a_stack_with_an_empty_secret_keeps_messages_queued_and_says_why(staging):
    with staging.signed() as api:
        message = send_email(api, "ada@example.com")
    assert (message["state"], message["reason"]["code"]) == ("queued", "provider_not_configured")
    assert "sendledger configure" in message["reason"]["detail"]
    checks = staging.command("doctor", exit_code=1)["checks"]
    assert any(not check["ok"] and "sendledger configure" in check["fix"] for check in checks)


def test_staging_rejects_a_stranger(staging):
    with staging.signed() as api:
        message = send_email(api, "customer@example.org")
    assert (message["state"], message["reason"]["code"]) == ("rejected", "recipient_not_allowed")
