"""For unit tests of code that sends."""

from sendledger_client.testing.outbox import Outbox
from sendledger_client.testing.recorded import RecordedMessage

__all__ = ["Outbox", "RecordedMessage"]
