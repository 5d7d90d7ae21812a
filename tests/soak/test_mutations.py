"""Proof that the soak can fail: each test breaks the product, and the ordinary soak must say so."""

from dataclasses import replace
from itertools import count

import pytest

from sendledger.delivery import attempt, bounce_check, publish
from sendledger.domain import before_save, doubt_schedule, resolve_rules, send_rules
from sendledger.providers.provider import Provider
from sendledger.store import PreSendRead, Store, controls, records, spend
from sendledger.store.table import Table
from soak.figures import run_seed

pytestmark = pytest.mark.usefixtures("one_shard")

SIZE = 24
PATIENCE = 12  # Seeds with the same providers. Most breakages show in the first.


@pytest.fixture
def wrap(monkeypatch):
    """Replaces a function with `change(original, *arguments)`."""

    def patch(owner, name, change):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **options: change(original, *args, **options))

    return patch


def caught(*rules, seed):
    broken = set()
    for later in range(PATIENCE):
        broken |= run_seed(seed + 10 * later, SIZE).figures.keys()
        if broken >= set(rules):
            return True
    return False


def doubt_taken_for(outcome):
    def send(original, *arguments):
        result = original(*arguments)
        return replace(result, outcome=outcome) if result.outcome == "unknown" else result

    return send


def test_a_write_without_its_condition_is_caught(wrap):
    wrap(Table, "put", lambda put, table, item, *condition: put(table, item))

    assert caught("forbidden_move", seed=1)


def test_a_replay_without_its_provider_key_is_caught(wrap):
    keys = map(str, count())
    wrap(
        Provider,
        "send",
        lambda send, self, http, one: send(self, http, replace(one, idempotency_key=next(keys))),
    )

    assert caught("duplicate", seed=4)


def test_a_timeout_taken_for_a_failure_is_caught(wrap):
    wrap(Provider, "send", doubt_taken_for("permanent"))

    assert caught("false_state", seed=7)


def test_a_timeout_taken_for_a_reason_to_retry_is_caught(wrap):
    wrap(Provider, "send", doubt_taken_for("retry"))

    assert caught("duplicate", seed=7)


def test_a_retry_without_a_suppression_read_is_caught(wrap):
    def read_before_send(read, store, stored, *others):
        if stored.message.sending.attempts > 1:
            return PreSendRead(None, controls.ControlsView(None), stored, [])
        return read(store, stored, *others)

    wrap(Store, "read_before_send", read_before_send)

    assert caught("suppression", seed=7)


def test_a_second_send_after_one_early_search_is_caught(monkeypatch):
    monkeypatch.setattr(doubt_schedule, "VERIFY_MISSES", 1)
    monkeypatch.setattr(doubt_schedule, "VERIFY_AFTER", 0)

    assert caught("duplicate", seed=43)


def test_a_lease_that_never_lapses_is_caught(wrap):
    wrap(records, "next_action", lambda action, message: None if message.sending.lease else action(message))

    assert caught("lost", seed=17)


def test_a_retry_that_never_comes_is_caught(monkeypatch):
    monkeypatch.setattr(send_rules, "backoff", lambda *_: 2 * 86400)

    assert caught("lost", seed=7)


def test_adopting_any_row_that_a_search_finds_is_caught(monkeypatch):
    monkeypatch.setattr(resolve_rules, "match", lambda message, doubt, rows, *_: rows[-1] if rows else "miss")

    assert caught("shared_id", "false_state", seed=36)


def test_a_fallback_that_is_not_stored_with_its_cause_is_caught(monkeypatch):
    monkeypatch.setattr(
        Table, "put_together", lambda self, item, when, values, _: self.put(item, when, values)
    )

    assert caught("fallback", seed=27)


def test_sms_guards_that_count_nothing_are_caught(monkeypatch):
    monkeypatch.setattr(spend.Spend, "reserve", lambda *_: 1)
    monkeypatch.setattr(spend.Spend, "take_turn", lambda *_: True)

    assert caught("budget", "recipient_limit", seed=7)


def test_dropped_events_and_an_address_in_the_log_are_caught(monkeypatch, wrap):
    def call(original, self, claim, message, lease):
        self.telemetry.info("sending", to=message.request.to)
        return original(self, claim, message, lease)

    wrap(attempt.Attempts, "_call", call)
    monkeypatch.setattr(publish.Publisher, "_put", lambda self, events: self.bus.put(events))

    assert caught("event", "leak", seed=7)


def test_an_email_sent_without_a_look_for_a_bounce_is_caught(monkeypatch):
    monkeypatch.setattr(bounce_check.BounceCheck, "poll_latest", lambda *_: False)

    assert caught("bounce_window", seed=10)


def test_an_erasure_that_later_reads_undo_is_caught(wrap):
    wrap(
        before_save,
        "without_personal_data",
        lambda wipe, one: wipe(one) if one.timeline.entries[-1].type == "erased" else one,
    )

    assert caught("erasure", seed=30)


def test_a_send_during_a_pause_is_caught(wrap):
    wrap(
        Store,
        "read_before_send",
        lambda read, *given: replace(read(*given), controls=controls.ControlsView(None)),
    )

    assert caught("sent_when_withdrawn", seed=27)
