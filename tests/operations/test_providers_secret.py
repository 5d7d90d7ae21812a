"""The providers document as a deployed function reads it."""

import json
import uuid

import pytest

from sendledger.providers.base import Deployment
from sendledger.runtime.secrets import ProvidersSecret
from tests.support.service import body, email


@pytest.fixture
def store_secret(service):
    name, runtime = uuid.uuid4().hex, service.stack.runtime
    manager = service.stack.housekeeping.client("secretsmanager")
    manager.create_secret(Name=name, SecretString="{}")
    runtime.providers = ProvidersSecret(
        service.stack.aws, name, Deployment(), service.clock, runtime.telemetry
    ).current

    def store(text):
        if text is None:
            manager.delete_secret(SecretId=name, ForceDeleteWithoutRecovery=True)
        else:
            manager.put_secret_value(SecretId=name, SecretString=text)

    return store


@pytest.mark.parametrize(
    ("text", "says"),
    [("{}", "names no provider"), ('{"providers": {"infrai": {"apikey": "hunter2"}}}', "api_key")],
)
def test_messages_wait_and_say_why_until_the_secret_is_filled_in(service, store_secret, text, says):
    store_secret(text)
    message = service.send(email())
    assert (message["state"], message["reason"]["code"]) == ("queued", "provider_not_configured")
    assert says in message["reason"]["detail"]
    assert "hunter2" not in json.dumps(message) + service.log.getvalue()
    assert not body(service.http.get("/v1/health"))["checks"][0]["ok"]
    store_secret(json.dumps(service.document))
    service.advance(60)
    assert service.state(message) == "accepted"


def test_a_changed_secret_takes_effect_within_five_minutes(service, store_secret):
    store_secret(json.dumps(service.document))
    assert service.send(email())["provider"] == "infrai"
    store_secret(json.dumps(service.simulator.document(email=["resend"])))
    service.advance(300)
    assert service.send(email())["provider"] == "resend"


def test_the_last_document_serves_while_the_secret_cannot_be_read(service, store_secret):
    store_secret(json.dumps(service.document))
    service.send(email())
    store_secret(None)
    service.advance(300)
    assert service.send(email())["state"] == "accepted"
