"""examples/allauth_adapter.py on the real django-allauth, and allauth's own mail without it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.service import body, elapsed

SITE = Path(__file__).with_name("allauth_site.py")
EXAMPLES = Path(__file__).parents[2] / "examples"


def secrets_used(service, adapter):
    environment = os.environ | {"SENDLEDGER_URL": service.url, "PYTHONPATH": str(EXAMPLES)}
    done = subprocess.run(
        [sys.executable, SITE, adapter], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_recipe_signs_in_by_email_and_text(service):
    secrets_used(service, "Recipe")
    messages = service.items()[::-1]
    assert [(one["channel"], elapsed(one["expires_at"])) for one in messages] == [
        ("email", 86400),
        ("email", 180),
        ("sms", 180),
        ("email", 86400),
    ]
    assert all(one["essential"] and one["sensitive"] for one in messages)


def test_without_the_recipe_no_secret_is_served(service):
    secrets = secrets_used(service, "Unmarked")
    *readable, reset = service.items()[::-1]
    assert (reset["essential"], reset["sensitive"]) == (True, True)  # It holds one of Django's own tokens.
    for message, secret in zip(readable, secrets[:3], strict=True):
        hidden, whole = (
            body(service.http.get(service.path(message, "content"), params={"reveal": reveal}))["text"]
            for reveal in (False, True)
        )
        assert hidden == whole.replace(secret, "[hidden]") != whole
