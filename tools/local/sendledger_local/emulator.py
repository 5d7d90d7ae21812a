"""The embedded AWS emulator: ministack, in a child process, with all its state in memory."""

import os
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
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "sendledger_local.emulator_process"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle, so that work in flight keeps its table.
        )
        with child:  # Leaving closes the child's stdin, which ends it, and waits for that.
            if not (url := child.stdout and child.stdout.readline()):
                log.seek(0)
                raise StartError(f"The AWS emulator did not start:\n{log.read().decode(errors='replace')}")
            yield url.decode().strip()
