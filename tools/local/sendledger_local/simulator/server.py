"""The simulator on a real loopback socket, where stalls, trickles and dropped connections are real."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import httpx

_TRICKLE_SECONDS = 60


class Trickle(httpx.ReadTimeout):
    """The answer comes too slowly to be of use."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__("The reply is trickling")
        self.response = response


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self, answer: Callable[[httpx.Request], httpx.Response], latency: Callable[[], float]
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.latency = latency
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()

    def accept_until_stopped(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):  # A client that gives up is what we are here to cause.
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        self.close_connection = True
        if len(body) < length:
            return
        request = httpx.Request(
            self.command, self.server.url + self.path, headers=self.headers.items(), content=body
        )
        try:
            response = self.server.answer(request)
        except Trickle as trickle:
            self._trickle(trickle.response)
        except httpx.ReadTimeout:
            self.connection.recv(1)  # Until the client hangs up, or we stop.
        except httpx.TransportError:
            return
        else:
            self.server.stopping.wait(self.server.latency())
            self.wfile.write(_encode(response))
            self.close_connection = self.headers.get("Connection", "").lower() == "close"

    do_POST = do_DELETE = do_GET

    def _trickle(self, response: httpx.Response) -> None:
        data = _encode(response)
        for index in range(len(data)):
            self.wfile.write(data[index : index + 1])
            if self.server.stopping.wait(_TRICKLE_SECONDS / len(data)):
                return


def _encode(response: httpx.Response) -> bytes:
    headers = {**response.headers, "content-length": str(len(response.content))}
    lines = [f"HTTP/1.1 {response.status_code} {response.reason_phrase}", *map(": ".join, headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + response.content


@contextmanager
def serve(answer: Callable[[httpx.Request], httpx.Response], latency: Callable[[], float]) -> Iterator[str]:
    with _Server(answer, latency) as server:
        accepting = threading.Thread(target=server.accept_until_stopped, daemon=True)
        accepting.start()
        try:
            yield server.url
        finally:
            server.stopping.set()
            socket.create_connection(server.socket.getsockname()).close()  # Wakes it, with no polling.
            accepting.join()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
