"""What follows from a report, besides the change to its record."""

from unittest.mock import Mock

from sendledger.message.copies import Report
from sendledger.message.record import Send
from sendledger.outcome.learn import accept
from sendledger.outcome.recorder import Outcomes
from sendledger.providers.answers import PollResult
from sendledger.providers.document import Providers
from sendledger.store.message_item import Stored
from tests.rules.messages import PLAN, SETTINGS, START, address, queued


def test_a_fault_of_the_account_counts_once_however_often_the_other_recipients_are_read():
    health, clock, hasher = Mock(), Mock(now=lambda: START), Mock(recipient=str)
    records = Mock(change=lambda stored, rule: Stored(rule(stored.message, START), ()))
    outcomes = Outcomes(Providers, records, Mock(), health, Mock(), hasher, SETTINGS, clock)
    message = accept(queued(2).moved("sending", START), Send("send", "provider", START), ("id",), PLAN, START)
    said = PollResult("found", (Report("failed", "dropped", account_fault=True, recipient=address(1)),))
    stored = Stored(message, ())
    for _ in range(2):
        stored = outcomes.record_read(stored, stored.message.copy, said, START)
    health.note_undeliverable.assert_called_once_with("provider", "email")
