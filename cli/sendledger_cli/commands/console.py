"""Serving the console for a deployed stack."""

import contextlib
import time
import webbrowser
from typing import Annotated

import typer

from sendledger_cli.errors import CommandError
from sendledger_cli.session import Session


def console(
    session: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1.")] = 8426,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
) -> None:
    """Serve a web console on this machine, with your own credentials."""
    from sendledger_cli.console.app import Console
    from sendledger_local.loopback import LoopbackServer

    api = session.client.url  # Fails here, not in the browser, if the stack cannot be found.
    try:
        server = LoopbackServer(Console(session.client).handle, port)
    except OSError as error:
        raise CommandError(f"Cannot use port {port}: {error.strerror}. Choose another with --port.") from None
    with server, contextlib.suppress(KeyboardInterrupt):
        session.out.data({"url": server.url, "api": api})
        session.out.line(f"The console for {api} is at {server.url}/ (Ctrl+C stops it).")
        if open_browser:
            webbrowser.open(server.url)
        while True:
            time.sleep(60)
