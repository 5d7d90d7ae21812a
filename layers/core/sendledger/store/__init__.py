"""Messages in DynamoDB and S3. Each capability keeps its own items, through `table`."""

from collections.abc import Sequence

from sendledger.infra.aws import Aws
from sendledger.infra.parallel import in_parallel
from sendledger.message.record import Message
from sendledger.store.bucket import Bucket
from sendledger.store.contents import Contents, content_items
from sendledger.store.due import DueIndex
from sendledger.store.messages import Messages
from sendledger.store.pointers import Recipients, pointer_items, pointer_keys
from sendledger.store.table import Table
from sendledger_contract.content import Content

_THREADS = 16


class Store:
    def __init__(self, aws: Aws, table_name: str, bucket_name: str) -> None:
        self.table = table = Table(aws, table_name)
        self.bucket = bucket = Bucket(aws, bucket_name)
        self.messages = Messages(table)
        self.due = DueIndex(table)
        self.contents = Contents(table, bucket)
        self.recipients = Recipients(table, bucket)

    def stage(self, drafts: Sequence[tuple[Message, Content | None, float]]) -> list[Message]:
        """Writes what must exist before the records do: pointers, and content with its time to lapse.

        Content goes under the draft's random token, so a request with the same key cannot overwrite it.
        """
        staged, items = [], []
        for message, content, lapses_at in drafts:
            if content:
                ref, parts = content_items(message, content, lapses_at)
                message = message.with_retention(content=ref)
                items += parts
            staged.append(message)
        self.table.write_many(
            [*(item for message in staged for item in pointer_items(message, staged)), *items]
        )
        refs = zip(
            (one.retention.content for one in staged), (content for _, content, _ in drafts), strict=True
        )
        with_files = [(ref, content) for ref, content in refs if ref and content and content.attachments]
        in_parallel(lambda one: self.contents.put_attachments(*one), with_files, _THREADS)
        return staged

    def unstage(self, drafts: Sequence[Message]) -> None:
        for message in drafts:
            if message.retention.content:
                self.contents.delete(message.retention.content)
        self.table.write_many(deletes=[key for message in drafts for key in pointer_keys(message)])
