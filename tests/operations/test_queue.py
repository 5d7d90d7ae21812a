"""Asynchronous sends, wake-ups and fan-out, with only ticks and queue messages doing the work."""

import json

import pytest

from sendledger.drain import run as drain_run
from sendledger.infra.messaging import Delayed
from tests.support.faults import TableOutage
from tests.support.service import ADA, BOB, PHONE, at, body, email, sms


class Repeating:
    """A queue that delivers each message this many times."""

    def __init__(self, queue, times):
        self.queue, self.times = queue, times

    def put(self, messages):
        self.queue.put(list(messages) * self.times)


class Refusing:
    def put(self, messages):
        raise ConnectionError


def batch(service, messages, **headers):
    return body(service.http.post("/v1/messages/batch", json={"messages": messages}, headers=headers), 202)


def many(count):
    return [email(f"user{index}@example.com") for index in range(count)]


def test_an_async_send_answers_before_any_provider_call_and_goes_from_the_queue(service):
    response = service.post(email(), Prefer="wait=5, Respond-Async")
    message = body(response, 202)
    assert (message["state"], response.headers["Preference-Applied"]) == ("queued", "respond-async")
    assert service.calls("send") == []
    service.run_as_deployed(0, schedule=False)
    assert service.state(message) == "accepted"


def test_a_batch_answers_for_each_item_in_order(service):
    answer = batch(
        service,
        [
            email(idempotency_key="a"),
            email("not an address"),
            sms(),
            email(idempotency_key="a"),
            email(BOB, idempotency_key="a"),
            "text",
        ],
    )
    items = answer["items"]
    assert [item.get("state") or item["code"] for item in items] == [
        "queued",
        "invalid_address",
        "queued",
        "queued",
        "idempotency_conflict",
        "invalid_request",
    ]
    assert answer["replayed"] == [False, False, False, True, False, False]
    assert service.send(email(), "a")["id"] == items[0]["id"] == items[3]["id"]
    service.run_as_deployed(0, schedule=False)
    assert sorted(copy.to for copy in service.simulator.inbox) == [PHONE, ADA]


def test_a_batchs_own_key_protects_items_that_have_none(service):
    first, again = (batch(service, [email(), email()], **{"Idempotency-Key": "k"}) for _ in range(2))
    assert [item["id"] for item in first["items"]] == [item["id"] for item in again["items"]]
    service.run_as_deployed(0, schedule=False)
    assert len(service.copies()) == 2


@pytest.mark.parametrize("count", [0, 101])
def test_a_batch_outside_its_limits_stores_nothing(service, count):
    assert service.http.post("/v1/messages/batch", json={"messages": many(count)}).status_code == 422
    assert service.table_items() == []


@pytest.mark.parametrize(
    "wrap",
    [lambda q: Repeating(q, 0), lambda q: Repeating(q, 2), lambda q: Refusing()],
    ids=["lost", "doubled", "down"],
)
def test_each_message_goes_once_whatever_the_queue_does(start_service, wrap):
    service = start_service(email=["postmark"], wrap_queue=wrap)
    service.simulator.fail_next("rate_limit", times=3)
    items = batch(service, many(12))["items"]
    service.run_as_deployed(181)
    assert [service.state(item) for item in items] == ["delivered"] * 12
    assert sorted(copy.to for copy in service.simulator.inbox) == sorted(item["to"] for item in items)


def test_retries_and_replays_run_within_five_seconds_of_being_due(service):
    service.simulator.fail_next("rate_limit", to=ADA, retry_after=7)
    service.simulator.fail_next("rate_limit", to=ADA, retry_after=200)
    service.simulator.fail_next("timeout_before", to=PHONE, times=4)
    service.send(email())
    service.send(sms())
    service.send(email(BOB, send_at=at(130)))
    service.run_as_deployed(601)
    assert service.call_times("send", ADA) == [0, 7, 207]
    assert service.call_times("send", PHONE) == [0, 5, 30, 120, 210]
    assert service.call_times("send", BOB) == [130]


def test_a_poll_runs_within_thirty_seconds_of_being_due(service):
    service.simulator.set_fate("no_receipt")
    service.run_as_deployed(61)
    service.send(sms())
    service.run_as_deployed(155)
    assert service.call_times("read") == [120, 150, 180, 210]  # Due at 91, 121, 151 and 181.


def test_a_chain_of_wake_ups_stops_short_of_loop_detection_and_a_tick_starts_another(service):
    service.simulator.fail_next("rate_limit", times=20, retry_after=1)
    message = service.send(email())
    service.run_as_deployed(59, schedule=False)
    assert len(service.calls("send")) == 13  # The request, and 12 invocations after it.
    service.run_as_deployed(10)
    assert service.state(message) == "accepted"


def test_only_the_queue_message_that_failed_is_delivered_again(service):
    failing, sound = service.send_async(email()), service.send_async(email(BOB))
    service.stack.send_queue.put([Delayed({"ids": 7})])
    TableOutage(service).fails = lambda _, request: failing["id"] in json.dumps(request.get("Key", ""))
    service.run_as_deployed(0, schedule=False)
    assert service.state(sound) == "accepted"
    assert [waiting.body["ids"] for waiting in service.stack.send_queue.waiting()] == [[failing["id"]], 7]


def backlog(service, monkeypatch):
    monkeypatch.setattr(drain_run, "SPREAD_ABOVE", 10)
    polled = [service.send(request) for request in many(30)]
    service.advance(45, drain=False)
    return polled


def test_a_backlog_is_spread_over_parallel_runs_and_each_row_read_once(start_service, monkeypatch):
    service = start_service(queue_concurrency=4, options={"infrai": {"sweeps": False}})
    polled = backlog(service, monkeypatch)
    service.run_as_deployed(16)
    runs = service.items("/v1/drain/runs")
    assert sorted(run["trigger"] for run in runs) == ["schedule", "spread", "spread", "spread"]
    assert sum(run["counts"]["read"] for run in runs) == len(service.calls("read")) == 30
    assert {service.state(message) for message in polled} == {"delivered"}


def test_with_the_queue_lost_a_backlog_still_clears_and_holds_up_no_send(start_service, monkeypatch):
    service = start_service(wrap_queue=lambda queue: Repeating(queue, 0))
    polled = backlog(service, monkeypatch)
    waiting = [service.send_async(sms()) for _ in range(8)]
    service.run_as_deployed(16)
    assert {service.state(message) for message in waiting} == {"accepted"}
    service.run_as_deployed(8 * 60)
    assert {service.state(message) for message in polled} == {"delivered"}
