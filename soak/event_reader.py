"""An application that follows `GET /v1/events` as the manual says: it keeps its cursor, and asks again."""

import json
import random
from datetime import UTC, datetime
from urllib.parse import urlencode

from sendledger_local.gateway import Gateway
from soak.journal import EventPage
from soak.loop import START, Task
from soak.steps import Steps

_MOST_REQUESTS = 1000


def read_events(steps: Steps, gateway: Gateway, shards: list[Task]) -> None:
    """Until it has caught up after the last batch."""
    journal, rng = steps.journal, random.Random(f"reader {steps.journal.scenario.seed}")
    place = {"since": datetime.fromtimestamp(START, UTC).isoformat()}
    for _ in range(_MOST_REQUESTS):
        limit, published = rng.choice((3, 20, 100)), len(journal.events)
        is_last = all(shard.dead for shard in shards)
        status, _, body = gateway.handle("GET", f"/v1/events?{urlencode(place | {'limit': limit})}", {}, b"")
        if status >= 500:
            continue
        page = json.loads(body)
        assert status == 200, page
        place = {"cursor": page["next_cursor"]}
        details = [item["detail"] for item in page["items"]]
        journal.event_pages.append(EventPage(details, len(details) < limit, published))
        if len(details) < limit:
            if is_last:
                return
            # The worst moment to ask is just before a stalled writer goes on.
            quiet_for = (steps.loop.next_event() or 0) - steps.loop.now()
            steps.loop.sleep(max(quiet_for - 0.5, rng.choice((0.02, 0.1, 1))))
