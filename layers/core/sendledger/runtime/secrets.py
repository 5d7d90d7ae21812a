"""The providers secret, read again every few minutes."""

import threading

from sendledger.infra.aws import Aws
from sendledger.infra.clock import Clock
from sendledger.infra.secrets import read_secret
from sendledger.infra.telemetry import Telemetry
from sendledger.providers.base import Deployment
from sendledger.providers.document import InvalidDocument, Providers, parse_document

_FRESH_SECONDS = 4 * 60
_FRESH_SECONDS_WHEN_EMPTY = 5  # So that the first message after `sendledger configure` goes out.


class ProvidersSecret:
    def __init__(
        self, aws: Aws, name: str, deployment: Deployment, clock: Clock, telemetry: Telemetry
    ) -> None:
        self._aws = aws
        self._name = name
        self._deployment = deployment
        self._clock = clock
        self._telemetry = telemetry
        self._providers = Providers(fault="The providers secret could not be read.")
        self._stale_at = float("-inf")
        self._lock = threading.Lock()

    def current(self) -> Providers:
        """Never raises: a message is recorded whatever state the secret is in."""
        with self._lock:
            if self._clock.now() >= self._stale_at:
                self._stale_at = self._clock.now() + self._refresh()
            return self._providers

    def _refresh(self) -> float:
        try:
            self._providers = parse_document(read_secret(self._aws, self._name), self._deployment)
        except InvalidDocument as error:
            self._providers = Providers(fault=f"The providers document is not valid: {error}.")
        except Exception as error:
            self._telemetry.error("providers secret not read", error)
            return _FRESH_SECONDS_WHEN_EMPTY
        return _FRESH_SECONDS if self._providers.by_name else _FRESH_SECONDS_WHEN_EMPTY
