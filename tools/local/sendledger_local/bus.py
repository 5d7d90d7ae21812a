"""An EventBridge bus that keeps what is put on it, and queues it for `EventsUrl` where there is one."""

import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sendledger.infra.clock import Clock
from sendledger.infra.messaging import EVENT_SOURCE, Delayed, Event
from sendledger_local.isolation import ACCOUNT, REGION
from sendledger_local.queues import LocalQueue


def envelope(clock: Clock, source: str, detail_type: str, detail: dict[str, Any]) -> dict[str, Any]:
    """An event as EventBridge hands it to a target."""
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": detail_type,
        "source": source,
        "account": ACCOUNT,
        "time": datetime.fromtimestamp(clock.now(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": REGION,
        "resources": [],
        "detail": json.loads(json.dumps(detail)),
    }


class LocalBus:
    def __init__(self, clock: Clock, rule_target: LocalQueue | None) -> None:
        self.delivered: list[dict[str, Any]] = []
        self._clock = clock
        self._rule_target = rule_target

    def put(self, events: Sequence[Event]) -> list[Event]:
        for event in events:
            self.delivered.append(whole := envelope(self._clock, EVENT_SOURCE, event.type, event.detail))
            if self._rule_target:
                self._rule_target.put([Delayed(whole)])
        return []
