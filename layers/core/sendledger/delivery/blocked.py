"""What becomes of a message that the suppression list stops, and of its fallback."""

from collections.abc import Sequence

from sendledger.delivery.records import RecordWriter
from sendledger.domain import send_rules
from sendledger.domain.fallback import without_fallback
from sendledger.domain.message import Lease, Message
from sendledger.domain.suppression import TOPIC_KINDS, Suppression, blocking, why_blocked
from sendledger.infra.telemetry import Telemetry
from sendledger.store.records import Stored
from sendledger.store.suppressions import Suppressions


def _refuses_the_topic(entries: Sequence[Suppression]) -> bool:
    """Such a person does not want it by the other channel either."""
    return any(entry.kind in TOPIC_KINDS for entry in entries)


def drop_refused_fallback(records: RecordWriter, suppressions: Suppressions, stored: Stored) -> Stored:
    """For a fallback that starts by the clock: its first message may have made no call since the refusal."""
    request = stored.message.request
    if request.topic and _refuses_the_topic(blocking(suppressions.get(request.recipient_key), request)):
        return records.change(stored, lambda message, _: without_fallback(message))
    return stored


def refuse_blocked(
    records: RecordWriter,
    suppressions: Suppressions,
    telemetry: Telemetry,
    stored: Stored,
    lease: Lease,
    entries: Sequence[Suppression],
) -> Stored:
    def refuse(message: Message, now: float) -> Message | None:
        refused = send_rules.refuse_leased(message, lease, why_blocked(entries), now)
        return without_fallback(refused) if refused and _refuses_the_topic(entries) else refused

    stored = records.change(stored, refuse)
    with telemetry.best_effort("giving an unsubscribe its address", message_id=stored.message.id):
        for entry in entries:
            suppressions.learn_address(entry, stored.message, records.clock.now())
    return stored
