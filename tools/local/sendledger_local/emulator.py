"""The embedded AWS emulator: ministack, in a child process, with all its state in memory."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from sendledger_local.errors import StartError

# Whatever else ministack reads from the environment is meant for the user's own copy of it.
_INHERITED = ("PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE")


@contextmanager
def embedded_emulator() -> Iterator[str]:
    """Gives the endpoint URL."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # The child inherits a socket that is already bound, so nothing can take the port in between.
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener, tempfile.TemporaryFile() as log:
        port = listener.getsockname()[1]
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "sendledger_local.emulator_process", str(listener.fileno())],
            env=environment | {"GATEWAY_PORT": str(port)},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle, so that work in flight keeps its table.
        )
        listener.close()
        with child:  # Leaving closes the child's stdin, which ends it, and waits for that.
            if not (child.stdout and child.stdout.readline()):
                log.seek(0)
                raise StartError(f"The AWS emulator did not start:\n{log.read().decode(errors='replace')}")
            yield f"http://127.0.0.1:{port}"
