"""All reads and writes of DynamoDB and S3."""

from collections.abc import Sequence
from dataclasses import dataclass

from sendledger.domain.message import Message
from sendledger.domain.rate_limit import Limit
from sendledger.domain.recipients import everyone
from sendledger.domain.suppression import Suppression, blocking
from sendledger.infra.aws import Aws
from sendledger.store.audit import Audit
from sendledger.store.bucket import Bucket
from sendledger.store.contents import Contents, content_items
from sendledger.store.controls import CONTROLS_KEY, Controls, ControlsView
from sendledger.store.cursors import Cursors
from sendledger.store.due import DueIndex
from sendledger.store.event_log import EventLog
from sendledger.store.keys import Keys
from sendledger.store.limits import Limits, limit_key
from sendledger.store.messages import Messages
from sendledger.store.recipients import Recipients, pointer_items, pointer_keys
from sendledger.store.records import Stored, from_item, record_key
from sendledger.store.reused_keys import ReusedKeys
from sendledger.store.runs import Runs
from sendledger.store.spend import Spend
from sendledger.store.suppression_slots import slot_in, slot_key
from sendledger.store.suppressions import Suppressions
from sendledger.store.table import Item, Table
from sendledger.store.templates import Templates
from sendledger.store.unsubscribes import Unsubscribes
from sendledger.store.usage import Usage
from sendledger_contract.content import Content


@dataclass(frozen=True)
class PreSendRead:
    """What must be known right before a send call, from one consistent read."""

    blocking: list[Suppression]  # The entries that stop this message, for any of its recipients.
    controls: ControlsView
    current: Stored | None  # The message's own record.
    others: list[Stored]
    limit: Item | None  # The rate limit that was asked for.


class Store:
    def __init__(self, aws: Aws, table_name: str, bucket_name: str) -> None:
        self._table = table = Table(aws, table_name)
        bucket = Bucket(aws, bucket_name)
        self.messages = Messages(table)
        self.due = DueIndex(table)
        self.contents = Contents(table, bucket)
        self.recipients = Recipients(table, bucket)
        self.suppressions = Suppressions(table, self.messages)
        self.unsubscribes = Unsubscribes(table)
        self.controls = Controls(table)
        self.cursors = Cursors(table)
        self.limits = Limits(table)
        self.spend = Spend(table)
        self.runs = Runs(table)
        self.templates = Templates(table)
        self.usage = Usage(table)
        self.keys = Keys(table)
        self.audit = Audit(table)
        self.events = EventLog(table)
        self.reused_keys = ReusedKeys(table)

    def stage(self, drafts: Sequence[tuple[Message, Content | None, float]]) -> list[Message]:
        """Writes what must exist before the records do: pointers, and content with its time to lapse.

        Content goes under the draft's random token, so a request with the same key cannot overwrite it.
        """
        staged, items = [], []
        for message, content, lapses_at in drafts:
            if content:
                ref, parts = content_items(content, message.id[4:14] + message.token, lapses_at)
                message = message.with_retention(content=ref)
                items += parts
            staged.append(message)
        self._table.write_many(
            [*(item for message in staged for item in pointer_items(message, staged)), *items]
        )
        for message, (_, content, _) in zip(staged, drafts, strict=True):
            if message.retention.content and content:
                self.contents.put_attachments(message.retention.content, content)
        return staged

    def unstage(self, drafts: Sequence[Message]) -> None:
        for message in drafts:
            if message.retention.content:
                self.contents.delete(message.retention.content)
        self._table.write_many(deletes=[key for message in drafts for key in pointer_keys(message)])

    def read_before_send(
        self, stored: Stored, other_ids: Sequence[str] = (), limit: Limit | None = None
    ) -> PreSendRead:
        own, request = record_key(stored.message.id), stored.message.request
        slots = {
            slot_key(one.key, topic) for one in everyone(stored.message) for topic in (None, request.topic)
        }
        others = [record_key(id) for id in other_ids]
        limits = [limit_key(limit)] if limit else []
        items = self._table.get_many([*sorted(slots), CONTROLS_KEY, own, *others, *limits])
        current = None
        if own in items:  # Nearly always unchanged, and then not worth parsing again.
            current = stored if items[own]["rev"]["S"] == stored.writes[0] else from_item(items[own])
        return PreSendRead(
            blocking((entry for key in slots for entry in slot_in(items.get(key)).entries), request),
            self.controls.view_of(items.get(CONTROLS_KEY)),
            current,
            [from_item(items[key]) for key in others if key in items],
            items.get(limits[0]) if limits else None,
        )
