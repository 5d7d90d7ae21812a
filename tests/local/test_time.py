"""The frozen clock, the running clock, and `POST /_dev/advance`."""

import time

from sendledger.infra.messaging import Delayed
from tests.support.faults import wait_for
from tests.support.service import PHONE, body, elapsed, sms

HOUR, DAY = 3600, 86400


def runs(service):
    return service.items("/v1/drain/runs")


def test_with_a_frozen_clock_nothing_runs_until_it_is_advanced(service):
    sent = service.send_async(sms())
    time.sleep(0.3)
    assert (service.state(sent), runs(service)) == ("queued", [])
    answer = body(service.http.post("/_dev/advance", json={"seconds": 90, "drain": False}))
    assert (elapsed(answer["now"]), service.state(sent), runs(service)) == (90, "queued", [])
    service.advance(0)
    assert service.call_times("send") == [90]


def test_a_run_that_is_asked_for_starts_even_with_a_frozen_clock(service):
    sent = service.send(sms())
    service.advance(30, drain=False)
    assert service.http.post("/v1/drain").status_code == 202
    wait_for(lambda: service.state(sent) == "delivered")


def test_idle_stretches_cost_no_runs(service):
    service.send(sms())
    service.advance(5 * DAY)
    assert [elapsed(run["started_at"]) for run in runs(service)] == [5 * DAY, 30]
    assert not service.stack.sweep_queue.waiting()


def test_advancing_after_a_resume_sends_what_was_paused(service):
    body(service.http.put("/v1/pauses/all"))
    sent = service.send(sms())
    service.advance(10)
    body(service.http.delete("/v1/pauses/all"))
    service.advance(0)
    assert (sent["state"], service.call_times("send")) == ("queued", [10])


def test_a_row_that_stays_due_does_not_stop_time(service):
    service.send(sms())
    invocations = []
    service.stack.functions["DrainFunction"].handler = lambda event, context: invocations.append(event)
    service.advance(DAY)
    assert 24 <= len(invocations) < 100


def test_a_queue_message_that_keeps_failing_is_redelivered_and_then_set_aside(service):
    receipts = []

    def failing(event, context):
        for record in event.get("Records", ()):
            receipts.append(service.clock.now())
            return {"batchItemFailures": [{"itemIdentifier": record["messageId"]}]}
        return None

    service.stack.functions["DrainFunction"].handler = failing
    service.stack.send_queue.put([Delayed({"ids": []}, 7)])
    began = service.clock.now()
    service.advance(HOUR)
    assert [moment - began for moment in receipts] == [7, 367, 727, 1087, 1447]
    assert service.stack.send_queue.dead_letters == [{"ids": []}]


def test_with_a_running_clock_the_schedule_the_queues_and_the_stream_work_unasked(start_service):
    service = start_service(frozen=False)
    wait_for(lambda: runs(service))
    service.simulator.fail_next("rate_limit", retry_after=1)
    sent = service.send_async(sms())
    wait_for(lambda: service.stack.bus.delivered)
    refused, accepted = service.call_times("send")
    assert accepted - refused >= 1

    service.advance(HOUR)

    [read] = service.calls("read")
    assert service.state(sent) == "delivered"
    assert 30 <= read.at - service.copies(PHONE)[0].accepted_at < 60
