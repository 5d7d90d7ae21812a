"""A session's deadline is total, whatever the server does."""

import socket
import threading
import time
from contextlib import ExitStack
from email.utils import formatdate

import httpx
import pytest

from sendledger.providers.http import NoAnswer, NotSent, Session, new_client
from sendledger_local.simulator import Simulator
from tests.providers.rig import Clock, Rig

# The faults last a minute or for ever, so this leaves a loaded machine room and still tells them apart.
GRACE = 3


@pytest.fixture
def served():
    sim = Simulator(Clock())
    with sim.serve() as url:
        yield sim, f"{url}/infrai/v1/account/balance"


def get(session, url):
    return session.request("GET", url, headers={"Authorization": "Bearer key"})


@pytest.mark.parametrize("fault", ["timeout_before", "trickle"])
def test_a_stall_or_a_trickle_ends_at_the_deadline(served, socket_client, fault):
    sim, url = served
    sim.fail_next(fault, kind="any")
    began = time.monotonic()
    with pytest.raises(NoAnswer):
        get(Session(socket_client, 0.8, 0), url)  # Longer than the gap between a trickle's bytes.
    assert 0.8 <= time.monotonic() - began < 0.8 + GRACE


def test_the_requests_of_a_session_share_its_deadline(served, socket_client):
    sim, url = served
    sim.latency = 0.2
    session = Session(socket_client, 0.5, 0)
    with pytest.raises((NoAnswer, NotSent)):
        [get(session, url) for _ in range(3)]
    assert get(Session(socket_client, 10, 0), url).status_code == 200


@pytest.fixture
def deaf_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_an_upload_that_is_never_read_ends_at_the_deadline(deaf_port, socket_client):
    body, began = bytes(32 * 1024 * 1024), time.monotonic()
    with pytest.raises(NoAnswer):
        Session(socket_client, 0.3, 0).request("POST", f"http://127.0.0.1:{deaf_port}", content=body)
    assert time.monotonic() - began < 0.3 + GRACE


def test_a_handshake_that_never_finishes_sent_nothing(deaf_port, socket_client):
    with pytest.raises(NotSent):
        Session(socket_client, 0.2, 0).request("POST", f"https://127.0.0.1:{deaf_port}")


HOST = "provider.invalid"


@pytest.fixture
def resolve_to(monkeypatch):
    """Replaces name resolution: the name has one loopback address for each port given."""
    over = threading.Event()

    def replace(*ports, after=0):
        def look_up(host, *_, **__):
            assert host == HOST
            over.wait(after)
            if not ports:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port)) for port in ports]

        monkeypatch.setattr(socket, "getaddrinfo", look_up)

    yield replace
    over.set()
    monkeypatch.undo()  # Before the simulator's server stops, which looks up its own address.


@pytest.fixture
def stalling_port():
    """Its backlog is full, so a new connection is neither taken nor refused."""
    with ExitStack() as sockets:
        address = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0)).getsockname()
        for _ in range(200):
            try:
                sockets.enter_context(socket.create_connection(address, 0.1))
            except TimeoutError:
                yield address[1]
                return
            except ConnectionError:
                break
        pytest.skip("A full backlog does not stall a connection on this system")


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def by_name(seconds):
    """A request to `HOST` on a new connection."""
    with new_client() as client:
        return get(Session(client, seconds, 0), f"http://{HOST}/infrai/v1/account/balance")


def test_a_slow_name_lookup_ends_at_the_deadline_and_sends_nothing(served, resolve_to):
    sim, url = served
    resolve_to(httpx.URL(url).port, after=60)
    began = time.monotonic()
    with pytest.raises(NotSent, match="ConnectTimeout"):
        by_name(0.4)
    assert (time.monotonic() - began < 0.4 + GRACE, sim.calls) == (True, [])


def test_a_name_lookup_that_takes_half_the_time_still_connects(served, resolve_to):
    resolve_to(httpx.URL(served[1]).port, after=1)
    assert by_name(2).status_code == 200


def test_addresses_that_all_stall_share_one_deadline(stalling_port, resolve_to):
    resolve_to(*[stalling_port] * 24)  # Enough that even a part of the deadline for each would show.
    began = time.monotonic()
    with pytest.raises(NotSent, match="ConnectTimeout"):
        by_name(1)
    assert time.monotonic() - began < 1 + GRACE


@pytest.mark.parametrize("dead", [1, 7])
def test_dead_addresses_leave_most_of_the_time_for_a_good_one(
    served, stalling_port, closed_port, resolve_to, dead
):
    sim, url = served
    resolve_to(*[stalling_port] * dead, closed_port, httpx.URL(url).port)
    began = time.monotonic()
    assert by_name(20).status_code == 200
    assert (time.monotonic() - began < 2 + GRACE, len(sim.calls)) == (True, 1)


@pytest.mark.parametrize("addresses", [0, 2])
def test_an_unknown_name_or_a_refusal_by_every_address_fails_at_once(closed_port, resolve_to, addresses):
    resolve_to(*[closed_port] * addresses)
    with pytest.raises(NotSent, match="ConnectError"):
        by_name(60)


def test_a_search_of_several_requests_keeps_to_the_read_rate():
    rig = Rig("postmark:email", read_rate=5)
    began = time.monotonic()
    rig.search()
    assert len(rig.sim.calls) == 2
    assert time.monotonic() - began >= 0.2


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        (" 1.5 ", 1.5),
        (formatdate(1090, usegmt=True), 90),
        (formatdate(5), 0),
        ("soon", None),
        ("-3", None),
        ("", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(socket_client, header, seconds):
    response = httpx.Response(429, headers={"Retry-After": header})
    assert Session(socket_client, 1, now=1000).retry_after(response) == seconds
