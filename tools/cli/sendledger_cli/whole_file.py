"""Output that appears whole or not at all."""

import codecs
import io
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from sendledger_cli.errors import CommandError
from sendledger_cli.output import Output


@contextmanager
def written_whole(file: Path | None, out: Output, *, for_spreadsheet: bool) -> Iterator[IO[str]]:
    """If the block fails, nothing reaches `file` or, with none, standard output."""
    try:
        if file and (file.is_file() or not file.exists()):
            # Without the byte order mark, Excel reads UTF-8 as a legacy code page.
            with _replacing(file.resolve(), "utf-8-sig" if for_spreadsheet else "utf-8") as text:
                yield text
            return
        # A pipe or a device, which cannot be replaced, gets a copy at the end.
        with tempfile.TemporaryFile() as spool, file.open("wb") if file else nullcontext() as target:
            text = io.TextIOWrapper(spool, "utf-8", newline="")
            yield text
            text.detach().seek(0)
            if target:
                shutil.copyfileobj(spool, target)
            else:
                _print(spool, out, for_spreadsheet)
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does.
    except OSError as error:
        raise CommandError(f"Cannot write {file or 'the output'}: {error.strerror}.") from None


@contextmanager
def _replacing(file: Path, encoding: str) -> Iterator[IO[str]]:
    part = file.with_name(f".sendledger-{secrets.token_hex(4)}.part")
    try:
        with part.open("x", encoding=encoding, newline="") as text:
            if file.exists():
                shutil.copymode(file, part)
            yield text
            text.flush()
            os.fsync(text.fileno())
        part.replace(file)
    finally:
        part.unlink(missing_ok=True)


def _print(spool: IO[bytes], out: Output, for_spreadsheet: bool) -> None:
    if sys.stdout.isatty():
        for line in spool:
            out.line(line.decode().rstrip("\r\n"))
        return
    if for_spreadsheet and _starts_a_file():
        sys.stdout.buffer.write(codecs.BOM_UTF8)
    shutil.copyfileobj(spool, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _starts_a_file() -> bool:
    """Whether standard output is `> FILE`. A pipe's reader would take the mark for part of a name."""
    try:
        found = os.fstat(sys.stdout.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size == 0
