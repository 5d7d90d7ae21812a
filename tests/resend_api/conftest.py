"""sdk   Resend's Python SDK, with an admin key, pointed at `front`.
front   The service's bearer-key endpoint on a port of its own.
"""

import pytest
import resend

from tests.support.resend_api import Front


@pytest.fixture
def service(start_service):
    return start_service(email=["postmark"])


@pytest.fixture
def front(service):
    with Front(service) as running:
        yield running


@pytest.fixture(autouse=True)
def sdk(front, monkeypatch):
    """Used by every test, so that none can reach the SDK's default host."""
    monkeypatch.setattr(resend, "api_url", f"{front.url}/resend")
    monkeypatch.setattr(resend, "api_key", front.new_key("admin"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return resend
