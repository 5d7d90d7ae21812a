from dataclasses import replace

from sendledger.message.record import Message
from sendledger.store.contents import Contents
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter


def clean_up(contents: Contents, records: RecordWriter, stored: Stored) -> Stored:
    """Deletes content that must go, or sets the time at which the table will."""
    before = stored.message.retention
    for ref in before.to_delete:
        contents.delete(ref)
    content = before.content
    if content and content.drop_at is not None and not content.attachments and not before.to_delete:
        contents.lapse_at(content, content.drop_at)
        content = replace(content, lapses_at=content.drop_at)

    def cleaned(message: Message, _: float) -> Message:
        current = message.retention
        return message.with_retention(
            to_delete=tuple(ref for ref in current.to_delete if ref not in before.to_delete),
            content=content if current.content == before.content else current.content,
        )

    return records.change(stored, cleaned)
