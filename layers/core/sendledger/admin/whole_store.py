"""Everything that the table and the bucket hold, for whoever wires up or looks over the whole."""

from sendledger.infra.aws import Aws
from sendledger.store import Store
from sendledger.store.audit import Audit
from sendledger.store.controls import Controls
from sendledger.store.cursors import Cursors
from sendledger.store.event_log import EventLog
from sendledger.store.keys import Keys
from sendledger.store.limits import Limits
from sendledger.store.reused_keys import ReusedKeys
from sendledger.store.runs import Runs
from sendledger.store.spend import Spend
from sendledger.store.suppressions import Suppressions
from sendledger.store.templates import Templates
from sendledger.store.unsubscribes import Unsubscribes
from sendledger.store.usage import Usage


class WholeStore(Store):
    def __init__(self, aws: Aws, table_name: str, bucket_name: str) -> None:
        super().__init__(aws, table_name, bucket_name)
        table = self.table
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
