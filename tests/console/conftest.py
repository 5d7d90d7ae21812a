import pytest

from sendledger_cli.console.app import Console
from sendledger_client import Client
from sendledger_local.loopback import LoopbackServer


@pytest.fixture
def console(service):
    """Its URL, served as `sendledger console` serves it."""
    with Client(service.url) as client, LoopbackServer(Console(client).handle) as server:
        yield server.url
