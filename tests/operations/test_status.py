"""GET /v1/status, and what a drain run says that it did."""

from collections import Counter

import pytest

from sendledger.store import due
from tests.support.service import BOB, at, body, elapsed, email, sms

HOUR = 3600


@pytest.fixture
def service(start_service):
    service = start_service()
    service.stack.scheduler.tick()
    return service


def notices(service):
    calls = len(service.simulator.calls)
    status = body(service.http.get("/v1/status"))
    assert len(service.simulator.calls) == calls
    assert status["ok"] == (not status["notices"])
    return status["notices"]


def test_a_working_stack_has_no_notice_and_asking_is_cheap(service):
    service.aws_calls.clear()
    assert notices(service) == []
    assert service.aws_calls == {"GetItem": 1, "Query": 2 + 4}  # The count in doubt reads four shards.


def test_a_drain_that_has_stopped_is_told_from_one_that_runs(service):
    service.run_as_deployed(120)
    assert notices(service) == []
    service.advance(3 * HOUR, drain=False)
    [notice] = notices(service)
    assert (notice["kind"], elapsed(notice["since"])) == ("drain_stalled", 120)
    assert "180 min" in notice["detail"]
    service.run_as_deployed(60)
    assert notices(service) == []


def test_a_pause_says_how_many_wait_and_when_the_first_expires(service):
    service.http.put("/v1/pauses/all")
    service.send(email(ttl_seconds=5 * HOUR))
    service.send(email(send_at=at(300)))  # Not due, so it does not wait for the pause.
    service.send(sms(ttl_seconds=200))
    service.http.post("/v1/messages/batch", json={"messages": [email(BOB, ttl_seconds=2 * HOUR)] * 3})
    for _ in ("before the drain has seen the batch", "and after"):
        found = [
            (n["kind"], n["channel"], n["waiting"], elapsed(n["first_expires_at"])) for n in notices(service)
        ]
        assert found == [("paused", "email", 4, 2 * HOUR), ("paused", "sms", 1, 200)]
        service.run_as_deployed(70)
    service.run_as_deployed(200)
    assert [(one["waiting"], one["more_waiting"]) for one in notices(service)] == [(5, False), (0, False)]


def test_a_backlog_too_long_to_count_says_so(service, monkeypatch):
    monkeypatch.setattr(due, "_MAX_FOR_STATUS", 1)
    service.http.put("/v1/pauses/email")
    service.http.post("/v1/messages/batch", json={"messages": [email()] * 20})
    [notice] = notices(service)
    assert notice["more_waiting"]
    assert 0 < notice["waiting"] < 20


def test_a_provider_that_is_down_is_shown_until_it_is_back(service):
    service.simulator.fail_next("refuse_connect", times=None)
    for _ in range(5):
        service.send(email())
    service.run_as_deployed(100)
    [notice] = notices(service)
    assert (notice["kind"], notice["provider"], notice["channel"]) == ("provider_down", "infrai", "email")
    assert (notice["waiting"], elapsed(notice["since"])) == (5, 0)
    service.simulator.mend()
    service.run_as_deployed(180)
    assert notices(service) == []


def test_a_refused_key_is_shown_from_the_first_refusal(service):
    service.simulator.fail_next("revoked_key", times=None)
    service.send(email())
    for _ in ("at once", "and when the provider counts as down"):
        assert [(one["kind"], one["provider"]) for one in notices(service)] == [
            ("provider_account", "infrai")
        ]
        service.run_as_deployed(600)
    service.simulator.mend()
    service.run_as_deployed(180)
    assert notices(service) == []


def test_a_stack_with_no_provider_says_so(service):
    service.use_document({})
    assert [one["kind"] for one in notices(service)] == ["not_configured"]


def test_a_run_counts_as_sends_only_the_calls_that_it_made(service):
    service.suppress(BOB)
    service.http.put("/v1/pauses/sms")
    for request in (email(), email(BOB), sms(), sms()):
        service.send(request | {"send_at": at(HOUR)})
    service.advance(HOUR, drain=False)
    service.stack.scheduler.tick()
    counts = sum((Counter(run["counts"]) for run in service.items("/v1/drain/runs")), Counter())
    assert (counts["send"], counts["held"], counts["stopped"]) == (1, 2, 1)
    assert len(service.calls("send")) == 1
