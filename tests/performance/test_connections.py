import threading

from sendledger.providers.http import Session, new_client
from sendledger_local.loopback import LoopbackServer
from tests.support.faults import PATIENCE_SECONDS, at_once


def test_provider_calls_run_side_by_side_and_reuse_their_connections():
    together, connections = threading.Barrier(12), set()

    def answer(*_):
        connections.add(threading.current_thread())  # The server has one for each connection.
        together.wait(PATIENCE_SECONDS)
        return 200, {}, b"ok"

    with LoopbackServer(answer) as server, new_client() as client:

        def call():
            return Session(client, PATIENCE_SECONDS, now=0).request("GET", server.url).text

        assert at_once(*[call] * 12) + at_once(*[call] * 12) == ["ok"] * 24

    assert len(connections) == 12
