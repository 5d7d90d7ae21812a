"""Which API a client calls, and as whom."""

import os
import threading
from dataclasses import dataclass

import httpx

from sendledger_client.auth import Authorize, choose_auth
from sendledger_client.stack import DEFAULT_STACK, Stack
from sendledger_client.urls import base_url


@dataclass(frozen=True)
class Found:
    url: str
    authorize: Authorize


class Endpoint:
    def __init__(
        self, url: str | None, stack: str | None, key: str | None, region: str | None, profile: str | None
    ) -> None:
        url = url or (None if stack else os.environ.get("SENDLEDGER_URL"))
        self.stack = Stack(stack or DEFAULT_STACK, region=region, profile=profile)
        self.uses_stack = bool(stack) or not url
        self._url: httpx.URL | None = base_url(url) if url else None
        self._key = (key or os.environ.get("SENDLEDGER_API_KEY", "")).strip()
        self.found: Found | None = None
        self._lock = threading.Lock()

    def find(self) -> Found:
        """The first call may ask AWS for the stack and for credentials."""
        with self._lock:
            if self.found is None:
                url = self._url or base_url(self.stack.api_url(for_keys=bool(self._key)))
                self.found = Found(str(url).rstrip("/"), choose_auth(url, self._key, self.stack))
            return self.found
