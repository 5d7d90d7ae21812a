"""The providers document from `--config`, read again when it changes, as the secret is."""

import sys
import threading
from pathlib import Path

from sendledger.providers.document import InvalidDocument, Providers, parse_document
from sendledger_local.errors import StartError


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._seen: str | None = None
        self._fault: str | None = None
        self._providers = Providers()
        if fault := self._refresh():
            raise StartError(fault)

    def current(self) -> Providers:
        """An editor may be half-way through saving, so a broken file leaves the last good one in force."""
        with self._lock:
            fault = self._refresh()
            if fault and fault != self._fault:
                print(f"{fault}\nThe providers stay as they were.", file=sys.stderr)
            self._fault = fault
            return self._providers

    def _refresh(self) -> str | None:
        try:
            text = self._path.read_text(encoding="utf-8")
            if text != self._seen:
                self._providers, self._seen = parse_document(text), text
        except OSError as error:
            return f"Cannot read {self._path}: {error.strerror}."
        except UnicodeDecodeError:
            return f"{self._path} is not UTF-8 text. Save it as UTF-8."
        except InvalidDocument as error:
            return f"{self._path} is not a providers document: {error}"
        return None
