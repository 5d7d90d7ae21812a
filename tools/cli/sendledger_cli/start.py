"""Where the `sendledger` command starts."""

import io
import sys

from sendledger.runtime.startup import loading


def main() -> None:
    with loading():
        from sendledger_cli.main import app
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not make a send that worked look like a crash.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="sendledger")
