"""Opening a connection by a deadline.

`socket.create_connection` puts no limit on the name lookup, and gives each address the whole timeout.
"""

import errno
import os
import selectors
import socket
import threading
import time
from concurrent.futures import Future
from typing import Any

_HEAD_START = 0.25  # Seconds that an address has to itself before the next is tried too (RFC 8305).

_Address = tuple[socket.AddressFamily, socket.SocketKind, int, str, Any]  # As `getaddrinfo` gives it.


def connect(host: str, port: int, seconds: float) -> socket.socket:
    """The first of the host's addresses to answer. Raises `TimeoutError`, or another `OSError`."""
    deadline = time.monotonic() + seconds
    untried = _look_up(host, port, seconds)
    failure = OSError("The name has no address")
    with selectors.DefaultSelector() as attempts:
        try:
            while untried or attempts.get_map():
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                try:
                    if untried:
                        _start(attempts, untried.pop(0))
                    # However short the time, every address gets a turn.
                    wait = min(_HEAD_START, left / (len(untried) + 1)) if untried else left
                    if ready := attempts.select(wait):
                        return _finish(attempts, ready[0][0].data)
                except OSError as error:
                    failure = error
        finally:
            for attempt in attempts.get_map().values():
                attempt.data.close()
    raise failure


def _look_up(host: str, port: int, seconds: float) -> list[_Address]:
    """A lookup cannot be interrupted, so it runs in a thread that a slow one is left to finish in."""
    found: Future[list[_Address]] = Future()

    def run() -> None:
        try:
            found.set_result(list(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return found.result(seconds)


def _start(attempts: selectors.BaseSelector, address: _Address) -> None:
    family, kind, protocol, _, where = address
    sock = socket.socket(family, kind, protocol)
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if (code := sock.connect_ex(where)) not in (0, errno.EINPROGRESS, errno.EWOULDBLOCK):
        sock.close()
        raise OSError(code, os.strerror(code))
    attempts.register(sock, selectors.EVENT_WRITE, sock)


def _finish(attempts: selectors.BaseSelector, sock: socket.socket) -> socket.socket:
    attempts.unregister(sock)
    if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        sock.close()
        raise OSError(code, os.strerror(code))
    sock.setblocking(True)
    return sock
