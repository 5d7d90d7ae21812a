"""Commands for the reader to paste, which reach the same stack as the console does."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path


def _program() -> str:
    """In a clone, the command is in a virtual environment that may not be on PATH."""
    own = Path(sys.executable).with_name("sendledger")
    return "sendledger" if shutil.which("sendledger") or not own.exists() else str(own)


def command(global_options: Sequence[str], *words: str) -> str:
    return shlex.join([_program(), *global_options, *words])
