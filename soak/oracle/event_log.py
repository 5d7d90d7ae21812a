"""A reader of the event log sees every event. `states.events` holds the published ones to the records."""

from collections.abc import Iterator

from soak.emulator import Json
from soak.journal import Journal
from soak.oracle.violation import Violation


def reader_sees_all(journal: Journal) -> Iterator[Violation]:
    published = {event["event_id"]: event for event in journal.events}
    seen: set[str] = set()
    early: set[str] = set()
    for page in journal.event_pages:
        for event in page.details:
            seen.add(event["event_id"])
            if _untagged(event) != _untagged(published.get(event["event_id"], {})):
                yield Violation("event_log", f"The reader saw what was never published: {event}")
        if page.short:
            early |= {event["event_id"] for event in journal.events[: page.published]} - seen
    for id in sorted(published.keys() - seen):
        yield Violation("event_log", f"The reader missed {id}")
    for id in sorted(early & seen):
        yield Violation("event_log", f"A page was short, though {id} was waiting")


def _untagged(event: Json) -> Json:
    """The log reads tags from the record, which may since have been erased."""
    return {name: value for name, value in event.items() if name != "tags"}
