"""Posts to `EventsUrl` and the event log, through the stack's own rule, queue and roles."""

import json

import pytest

from tests.deploy.cloud import body, eventually, send_email
from tests.support.endpoint import hang_up

pytestmark = pytest.mark.deploy


def trust(stack, bundle):
    functions, name = stack.cloud.client("lambda"), stack.resources["PostFunction"]
    variables = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
    functions.update_function_configuration(
        FunctionName=name, Environment={"Variables": variables | {"SSL_CERT_FILE": bundle}}
    )


def test_a_stack_signs_its_posts_retries_them_and_lists_the_same_events(cloud, application):
    parameter = f"EventsUrl={application.tls_url}/hooks"
    stack = cloud.deploy("hooked", "--stack-name", "hooked", "--parameter-overrides", parameter)
    trust(stack, application.bundle)
    signing = cloud.client("secretsmanager").get_secret_value(SecretId=stack.outputs["EventsSigningSecret"])
    application.posts.clear()
    application.first_replies = [hang_up, lambda: (401, {}, b"")]
    with stack.signed() as api:
        body(api.put("/v1/suppressions?address=bob@example.com"))
        eventually(lambda: len(application.posts) == 3, 90)  # Sooner than the queue's own timeout.
        message = send_email(api, "ada@example.com", tags={"kind": "welcome"})
        assert message["state"] == "queued"  # The stack has no provider.
        body(api.post(f"/v1/messages/{message['id']}/cancel"))
        eventually(lambda: len(application.posts) == 4, 60)
        listed = body(api.get("/v1/events"))["items"]

    posted = [post.verified(signing["SecretString"]) for post in application.posts]
    assert posted[0] == posted[1] == posted[2]
    assert (posted[3]["detail-type"], posted[3]["detail"]["message_id"]) == (
        "message.cancelled",
        message["id"],
    )
    assert {post.target for post in application.posts} == {"/hooks"}
    same = ("detail-type", "source", "account", "region", "detail")
    assert [[event[name] for name in same] for event in listed] == [
        [event[name] for name in same] for event in posted[2:]
    ]
    assert stack.errors() == []
    assert signing["SecretString"] not in json.dumps(stack.log_lines())
