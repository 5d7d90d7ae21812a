"""For the tests of `sendledger smtp`. All of it is on 127.0.0.1."""

import asyncio
import queue
import smtplib
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import EmailMessage

from sendledger_client import Client
from sendledger_smtp.access import Access
from sendledger_smtp.listener import listening
from tests.support.service import ADA

SHOP = "shop@example.com"
HOST = "127.0.0.1"


def mail(text="Hello there", **headers):
    """A header's name has _ for -, and None leaves it out."""
    message = EmailMessage()
    usual = {"From": f"Shop <{SHOP}>", "To": ADA, "Subject": "Welcome", "Message_ID": "<1@example.com>"}
    for name, value in (usual | headers).items():
        if value is not None:
            message[name.replace("_", "-")] = value
    message.set_content(text)
    return message


@dataclass
class Listener:
    port: int
    log: list

    def connect(self):
        return smtplib.SMTP(HOST, self.port, "client.example", timeout=60)

    def offer(self, message, recipients=(ADA,)):
        """The code and text of the reply to DATA."""
        with self.connect() as smtp:
            smtp.ehlo()
            assert smtp.mail(SHOP)[0] == 250
            assert [smtp.rcpt(each)[0] for each in recipients] == [250] * len(recipients)
            code, text = smtp.data(message if isinstance(message, bytes) else message.as_string())
        return code, text.decode()


@contextmanager
def running_listener(url, tls=None, password="", **client_options):
    log, started, stop = [], queue.Queue(), threading.Event()

    async def serve():
        with Client(url, **client_options) as client:
            async with listening(client, Access(HOST, tls, password), 0, log.append) as port:
                started.put(port)
                await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield Listener(started.get(timeout=30), log)
    finally:
        stop.set()
        thread.join()


@contextmanager
def losing_first_acceptance(listener):
    """A way to the listener that hangs up in place of the first reply that accepts a mail."""
    lost = threading.Event()

    def pass_on(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if data.startswith(b"250 2.0.0") and not lost.is_set():
                    lost.set()
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def connect(client, *_):
        with socket.create_connection((HOST, listener.port)) as server:
            threading.Thread(target=pass_on, args=(client, server), daemon=True).start()
            pass_on(server, client)

    with socketserver.ThreadingTCPServer((HOST, 0), connect) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield Listener(proxy.server_address[1], listener.log)
        finally:
            proxy.shutdown()
    assert lost.is_set()


def make_certificate(folder):
    """The paths of a self-signed certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    files = ["-addext", f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    return certificate, key
