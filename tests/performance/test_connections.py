import ssl
import threading
import time

import pytest
from botocore.exceptions import SSLError

from benchmarks.performance.tls import behind_tls
from sendledger.providers import http
from sendledger.providers.http import DeadlineTransport, NotSent, Session, new_client
from sendledger_local.loopback import LoopbackServer
from sendledger_local.resources import emulator_aws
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


@pytest.fixture(scope="module")
def tls_server():
    """Its URL, and a bundle that trusts it. It closes each connection after one answer."""
    with (
        LoopbackServer(lambda *_: (200, {"Connection": "close"}, b"{}")) as server,
        behind_tls(server.url) as (urls, bundle),
    ):
        yield urls[server.url], bundle


@pytest.fixture
def trusted_url(tls_server, monkeypatch):
    url, bundle = tls_server
    for name in ("AWS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, bundle)
    return url


def get(client, url):
    return Session(client, PATIENCE_SECONDS, now=0).request("GET", url).status_code


def test_the_ca_bundle_is_parsed_once_for_every_client_and_connection(trusted_url, monkeypatch):
    DeadlineTransport()
    parsed = []
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *given: parsed.append(given))
    aws = emulator_aws(trusted_url)
    for _ in range(2):
        aws.client("dynamodb").list_tables()
        aws.client("sqs").list_queues()
        with new_client() as client:
            assert get(client, trusted_url) == 200
    assert parsed == []


@pytest.mark.parametrize("fault", ["another name", "not trusted"])
def test_a_bad_certificate_is_still_refused(trusted_url, monkeypatch, fault):
    url = trusted_url.replace("127.0.0.1", "localhost") if fault == "another name" else trusted_url
    if fault == "not trusted":
        monkeypatch.delenv("AWS_CA_BUNDLE")
        monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    with pytest.raises(SSLError):
        emulator_aws(url).client("dynamodb").list_tables()
    with new_client(transport := DeadlineTransport()) as client:
        with pytest.raises(ssl.SSLCertVerificationError):
            transport.connect_ahead(url)
        with pytest.raises(NotSent):
            get(client, url)


@pytest.mark.parametrize(("idle_seconds", "connections"), [(0, 1), (5, 2)])
def test_a_connection_opened_ahead_is_used_while_it_is_fresh(
    trusted_url, monkeypatch, idle_seconds, connections
):
    opened, connect, now = [], http.connect, time.time
    monkeypatch.setattr(http, "connect", lambda *given: opened.append(given) or connect(*given))
    with new_client(transport := DeadlineTransport()) as client:
        transport.connect_ahead(trusted_url)
        monkeypatch.setattr(time, "time", lambda: now() + idle_seconds)
        assert get(client, trusted_url) == 200
    assert len(opened) == connections


def test_a_connection_opened_ahead_and_then_closed_leaves_no_doubt(monkeypatch):
    with LoopbackServer(lambda *_: (200, {}, b"")) as server, behind_tls(server.url) as (urls, bundle):
        monkeypatch.setenv("SSL_CERT_FILE", bundle)
        transport = DeadlineTransport()
        transport.connect_ahead(urls[server.url])
    with new_client(transport) as client, pytest.raises(NotSent):
        get(client, urls[server.url])
