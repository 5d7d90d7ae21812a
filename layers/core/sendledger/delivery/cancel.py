from sendledger.delivery.clean_up import clean_up
from sendledger.delivery.records import RecordWriter
from sendledger.domain import stops
from sendledger.domain.message import Message
from sendledger.infra.telemetry import Telemetry
from sendledger.store.contents import Contents
from sendledger.store.records import Stored
from sendledger_contract.errors import Conflict


def cancel(records: RecordWriter, contents: Contents, telemetry: Telemetry, stored: Stored) -> Message:
    """The cancel and the send's lease are writes to one record, so exactly one of them wins."""
    stored = records.change(stored, stops.cancel)
    if stored.message.retention.to_delete:
        with telemetry.best_effort("deleting content", message_id=stored.message.id):
            stored = clean_up(contents, records, stored)
    if stored.message.state != "cancelled":
        raise Conflict(
            "not_cancellable", f"It is {stored.message.state}. Only a queued message can be cancelled."
        )
    return stored.message
