"""Unsubscribe links, with each function under its own role."""

import json
from urllib.parse import urlsplit

import pytest

from tests.deploy.cloud import body, eventually, send_email
from tests.support.topics import ONE_CLICK, link_in

pytestmark = pytest.mark.deploy

READER = "reader@example.com"
DIGEST = {"topic": "digest", "text": "Unsubscribe: {{ unsubscribe_url }}"}


def test_a_stranger_with_the_link_unsubscribes_and_undoes_it(cloud, simulator, tmp_path):
    name = "sendledger-unsubscribe"
    stack = cloud.deploy(name, "--stack-name", name, "--parameter-overrides", "EnableUnsubscribe=true")
    with simulator.serve() as url, stack.signed() as api, stack.caller("UnsubscribeApiUrl") as stranger:
        document = tmp_path / "providers.json"
        document.write_text(json.dumps(simulator.document(url, email=["postmark"])))
        stack.command("configure", document)
        sent = send_email(api, READER, **DIGEST)
        [copy] = eventually(lambda: simulator.copies(READER))
        link = link_in(copy)
        assert copy.headers["List-Unsubscribe"] == f"<{link}>"
        assert link.startswith(stack.outputs["UnsubscribeApiUrl"] + "/unsubscribe/")
        path = urlsplit(link).path

        assert "<button" in stranger.get(path).text
        assert stranger.post(path[:-1], data=ONE_CLICK).status_code == 404
        assert stranger.get("/v1/suppressions").status_code == 404
        assert body(api.get("/v1/suppressions", params={"address": READER}))["items"] == []

        assert stranger.post(path, data=ONE_CLICK).status_code == 200
        # Read from the table, since a list or a blocked send would also give the entry its address.
        scan = cloud.client("dynamodb").scan
        assert eventually(
            lambda: any(
                READER in str(item.get("slot"))
                for item in scan(TableName=stack.outputs["TableName"])["Items"]
            )
        )
        [entry] = body(api.get("/v1/suppressions"))["items"]
        assert (entry["address"], entry["topic"], entry["message_id"]) == (READER, "digest", sent["id"])
        assert send_email(api, READER, **DIGEST)["state"] == "suppressed"
        assert send_email(api, READER, essential=True)["state"] == "accepted"

        assert stranger.post(path, data={"action": "undo"}).status_code == 200
        assert send_email(api, READER, **DIGEST)["state"] == "accepted"
    assert stack.errors() == []
    assert path.rpartition("/")[2] not in "\n".join(stack.log_lines())
    cloud.sam("delete", "--stack-name", name, "--no-prompts", "--region", "us-east-1")


def test_without_the_endpoint_an_email_with_a_topic_is_refused(api, stack):
    refused = api.post("/v1/messages", json={"channel": "email", "to": READER, "subject": "News", **DIGEST})
    assert "EnableUnsubscribe" in body(refused, 422)["detail"]
    assert "UnsubscribeFunction" not in stack.resources
