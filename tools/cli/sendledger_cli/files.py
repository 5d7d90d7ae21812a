"""Reading the files that users name."""

import sys
from pathlib import Path

from sendledger_cli.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """For a command that has no --encoding."""
    return _decode(read_bytes(path), "utf-8", f"{path} is not UTF-8 text. Save it as UTF-8.")


def decode(content: bytes, path: Path, encoding: str) -> str:
    """For a command that has --encoding."""
    refusal = (
        f"{path} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding: "
        '--encoding cp1252 for Excel\'s "CSV" in Western Europe and the Americas, '
        '--encoding utf-16 for its "Unicode Text".'
    )
    return _decode(content, encoding, refusal)


def _decode(content: bytes, encoding: str, refusal: str) -> str:
    """With no byte order mark, and with line ends as \\n, whatever saved the file."""
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise InputError(refusal) from None
    except LookupError:
        raise InputError(f"--encoding takes a name such as cp1252 or utf-16, not {encoding!r}.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
