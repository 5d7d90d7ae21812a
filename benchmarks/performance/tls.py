"""usage: python -m benchmarks.performance.tls DIRECTORY URL...

TLS in front of loopback servers, in a process of its own. It prints an HTTPS URL for each, and serves until
its stdin closes.
"""

import asyncio
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from botocore.httpsession import get_cert_path


@contextmanager
def behind_tls(*urls: str) -> Iterator[tuple[dict[str, str], str]]:
    """Each server's HTTPS URL, and a CA bundle of the usual size that also trusts them. Needs `openssl`."""
    with tempfile.TemporaryDirectory() as directory:
        make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem"
        names = "-subj /CN=benchmark -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*make.split(), *names.split()], cwd=directory, check=True, capture_output=True)
        bundle = Path(directory, "bundle.pem")
        bundle.write_bytes(
            Path(str(get_cert_path(True))).read_bytes() + Path(directory, "cert.pem").read_bytes()
        )
        command = [sys.executable, "-m", __name__, directory, *urls]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as front:
            assert front.stdout
            yield {url: front.stdout.readline().strip() for url in urls}, str(bundle)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.CancelledError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def _relay(port: int | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.CancelledError):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(reader, requests), _copy(answers, writer))


async def _serve(directory: str, *urls: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path(directory, "cert.pem"), Path(directory, "key.pem"))
    for url in urls:
        server = await asyncio.start_server(partial(_relay, urlsplit(url).port), "127.0.0.1", 0, ssl=context)
        print(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
