from sendledger.infra.telemetry import Telemetry
from sendledger.message import stops
from sendledger.message.record import Message
from sendledger.store.clean_up import clean_up
from sendledger.store.contents import Contents
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter


def cancel(records: RecordWriter, contents: Contents, telemetry: Telemetry, stored: Stored) -> Message:
    """The cancel and the send's lease are writes to one record, so exactly one of them wins.

    Returns the message as it then stands, which is not `cancelled` if the send won.
    """
    stored = records.change(stored, stops.cancel)
    if stored.message.retention.to_delete:
        with telemetry.best_effort("deleting content", message_id=stored.message.id):
            stored = clean_up(contents, records, stored)
    return stored.message
