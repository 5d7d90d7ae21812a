"""The live suite, pointed at the simulator, since it must work on the day that someone has credentials."""

import os
import subprocess
import sys
from pathlib import Path

from sendledger.infra.clock import SystemClock
from sendledger_local.simulator import Fate, Simulator


def test_it_sends_once_through_each_configured_provider_fails_on_a_bounce_and_says_what_it_skipped():
    sim = Simulator(SystemClock())
    sim.choose_fate = lambda copy: Fate(
        "hard_bounce" if copy.provider == "postmark" else "delivered", after=0
    )
    settings = {
        "email_to": "Ada@example.com",
        "email_from": "a@example.com",
        "sms_to": "+1 202 555 0142",
        "sms_from": "Shop",
        "wait_seconds": 0,
    }
    with sim.serve() as url:
        document = sim.document(url, email=["infrai", "resend", "postmark", "ses"], sms=["twilio", "vonage"])
        for name, entry in document["providers"].items():
            settings |= {f"{name}_{option}": value for option, value in entry.items()}
        # A developer's own live settings must not reach this run.
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SENDLEDGER_", "PYTEST_"))
        }
        env |= {f"SENDLEDGER_LIVE_{name.upper()}": str(value) for name, value in settings.items()}
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-m", "live", "tests/live", "-rsf", "-p", "no:cacheprovider"],
            env=env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
    assert "1 failed, 6 passed, 1 skipped" in run.stdout
    assert "found_again[postmark-email]" in run.stdout
    assert "no SENDLEDGER_LIVE_SENDGRID_* variable is set" in run.stdout
    assert [copy.provider for copy in sim.inbox] == [
        "infrai",
        "infrai",
        "resend",
        "postmark",
        "ses",
        "twilio",
        "vonage",
    ]
