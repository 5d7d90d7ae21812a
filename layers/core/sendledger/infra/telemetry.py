"""Logs and metrics. They carry ids and counts: never an address, content, a credential or an error's text."""

import json
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any

from aws_lambda_powertools.logging import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

NAMESPACE = "Sendledger"
_GAUGES = {
    "QueueAge": MetricUnit.Seconds,
    "PollerLag": MetricUnit.Seconds,
    "BudgetUsedPercent": MetricUnit.Percent,
}


class InvocationFailed(Exception):
    """Raised to Lambda, which logs an error's text, in place of an error whose text may quote data."""


class Telemetry:
    def __init__(self, stack_name: str, stream: IO[str] | None = None) -> None:
        # Below WARNING these log URLs and bodies.
        for chatty in ("httpx", "httpcore", "botocore", "urllib3"):
            logging.getLogger(chatty).setLevel(logging.WARNING)
        self._stack_name = stack_name
        self._stream = stream
        # Powertools shares one handler between loggers of one name.
        self._logger = Logger(
            service=f"{stack_name}-{id(stream)}" if stream else stack_name, stream=stream, location=None
        )
        self._logger.registered_handler.setStream(stream or sys.stdout)  # type: ignore[attr-defined]
        self._logger.append_keys(service=stack_name)
        self._figures: dict[str, float] = {}
        self._lock = threading.Lock()

    def info(self, event: str, **ids: Any) -> None:
        self._logger.info(event, extra=ids)

    def error(self, event: str, error: BaseException, **ids: Any) -> None:
        frames = traceback.walk_tb(error.__traceback__)
        where = [f"{PurePath(frame.f_code.co_filename).name}:{line}" for frame, line in frames]
        reply = getattr(error, "response", None)
        aws_code = reply.get("Error", {}).get("Code") if isinstance(reply, dict) else None
        self._logger.error(
            event, extra={"error": type(error).__name__, "aws_code": aws_code, "where": where, **ids}
        )

    @contextmanager
    def best_effort(self, what: str, **ids: str) -> Iterator[None]:
        """Logs an error and carries on. For a step that no promise rests on."""
        try:
            yield
        except Exception as error:
            self.error(f"{what} failed", error, **ids)

    def count(self, metric: str, amount: float = 1) -> None:
        with self._lock:
            self._figures[metric] = self._figures.get(metric, 0) + amount

    def peak(self, metric: str, value: float) -> None:
        with self._lock:
            self._figures[metric] = max(self._figures.get(metric, 0), round(value, 1))

    def flush(self) -> None:
        """Zeros are left out: CloudWatch bills a metric only for the hours in which it has data."""
        with self._lock:
            figures, self._figures = {name: value for name, value in self._figures.items() if value}, {}
        if figures:
            metrics = EphemeralMetrics(namespace=NAMESPACE, service=self._stack_name)
            for name, value in figures.items():
                metrics.add_metric(name, _GAUGES.get(name, MetricUnit.Count), value)
            (self._stream or sys.stdout).write(
                json.dumps(metrics.serialize_metric_set(), separators=(",", ":")) + "\n"
            )
