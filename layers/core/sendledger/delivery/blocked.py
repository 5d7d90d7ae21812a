"""Ending a message that the suppression list stops."""

from collections.abc import Sequence

from sendledger.delivery.records import RecordWriter
from sendledger.domain import send_rules
from sendledger.domain.fallback import without_fallback
from sendledger.domain.message import Lease, Message
from sendledger.domain.suppression import TOPIC_KINDS, Suppression, why_blocked
from sendledger.infra.telemetry import Telemetry
from sendledger.store.records import Stored
from sendledger.store.suppressions import Suppressions


def refuse_blocked(
    records: RecordWriter,
    suppressions: Suppressions,
    telemetry: Telemetry,
    stored: Stored,
    lease: Lease,
    entries: Sequence[Suppression],
) -> Stored:
    # Someone who refused the topic does not want it by the other channel.
    refused_topic = any(entry.kind in TOPIC_KINDS for entry in entries)

    def refuse(message: Message, now: float) -> Message | None:
        refused = send_rules.refuse_leased(message, lease, why_blocked(entries), now)
        return without_fallback(refused) if refused and refused_topic else refused

    stored = records.change(stored, refuse)
    with telemetry.best_effort("giving an unsubscribe its address", message_id=stored.message.id):
        for entry in entries:
            suppressions.learn_address(entry, stored.message, records.clock.now())
    return stored
