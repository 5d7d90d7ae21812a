"""Workers that die, stall or race, and writes whose replies are lost."""

from itertools import count

import pytest

from tests.support.faults import TableOutage, at_once, held_in_provider, lose_write_replies, wait_for
from tests.support.service import ADA, PHONE, body, email, sms

MINUTE, HOUR = 60, 3600
KEYLESS = {"infrai": {"trust_idempotency": False}}


def runs(service):
    return service.items("/v1/drain/runs")


def queue_emails(service, number):
    """They are due, and their wake-ups are lost, so only a drain run sends them."""
    messages = [service.send_async(email(f"user{n}@example.com")) for n in range(number)]
    service.stack.send_queue.discard(lambda body: True)
    return messages


def die_at_first_send(service):
    """The provider takes a send, and from then on nothing reaches the table."""
    outage = TableOutage(service)

    def die(call):
        outage.down = True
        service.simulator.before_reply = lambda call: None

    service.simulator.before_reply = die
    return outage


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize("prefer", ["", "respond-async"])
@pytest.mark.parametrize("request_body", [email(), sms()], ids=["email", "sms"])
def test_a_write_that_boto3_repeats_is_recognised_as_our_own(service, request_body, prefer, key):
    lost = lose_write_replies(service)
    reply = service.post(request_body, key, Prefer=prefer)
    service.advance(30)
    assert "Idempotent-Replayed" not in reply.headers
    assert service.state(body(reply, 202)) == "delivered"
    assert len(service.calls("send")) == 1
    assert {run["status"] for run in runs(service)} == {"ok"}
    assert len(lost) >= 3


def test_a_send_function_that_dies_at_any_call_loses_nothing_and_doubles_nothing(start_service):
    service = start_service(options=KEYLESS)
    service.simulator.ignores_keys.add("infrai")
    outage, messages = TableOutage(service), []
    for fatal in count():
        calls = count()
        outage.fails = lambda *_, calls=calls, fatal=fatal: next(calls) >= fatal
        request = email(f"user{fatal}@example.com")
        service.post(request, f"k{fatal}")
        outage.fails = lambda *_: False
        messages.append(service.send(request, f"k{fatal}"))  # As a caller does after a 5xx or no answer.
        if next(calls) <= fatal:
            break
    service.advance(40 * MINUTE)
    assert len(messages) > 3
    assert {(service.state(message), len(service.copies(message["to"]))) for message in messages} == {
        ("delivered", 1)
    }


def test_a_lease_outlasts_its_function_and_then_lapses_into_doubt(start_service):
    service = start_service(options=KEYLESS)
    outage = die_at_first_send(service)
    service.post(sms(), "k")
    outage.down = False
    sent = service.send(sms(), "k")
    service.advance_to(29)
    assert service.state(sent) == "sending"
    service.advance_to(MINUTE)
    assert (service.state(sent), len(service.calls("send"))) == ("unresolved", 1)


def test_a_failure_of_ours_before_the_provider_call_is_no_doubt(service):
    outage = TableOutage(service)
    outage.fails = lambda operation, request: "Get" in operation and "SUPPRESSION" in str(request)
    sent = service.send_async(email(on_unknown="hold"))
    service.advance(0)
    assert (service.state(sent), service.calls("send")) == ("queued", [])
    outage.fails = lambda *_: False
    service.advance(2 * MINUTE)
    timeline = [entry["type"] for entry in service.get(sent)["timeline"]]
    assert "delivered" in timeline
    assert "unresolved" not in timeline


def test_no_provider_call_begins_unless_its_whole_deadline_fits(service):
    service.stack.functions["SendFunction"].timeout_seconds = 9
    sent = service.send(email())
    assert (sent["state"], service.calls("send")) == ("queued", [])
    service.advance(5)
    assert service.state(sent) == "accepted"


@pytest.mark.parametrize(("away", "meanwhile"), [(2 * MINUTE, "unresolved"), (7 * HOUR, "unknown")])
def test_a_slow_worker_is_not_doubled_and_may_still_hand_in_its_id(start_service, away, meanwhile):
    service = start_service(options=KEYLESS)
    with held_in_provider(service, lambda: service.send(sms(), "k")) as slow:
        service.advance(away)
        assert service.send(sms(), "k")["state"] == meanwhile
    service.advance(MINUTE)
    assert (service.state(slow.result()), len(service.calls("send"))) == ("delivered", 1)


@pytest.mark.parametrize("late_answer", [None, "timeout_after", "rate_limit", "refuse"])
def test_a_slow_workers_late_write_cannot_undo_newer_state(service, late_answer):
    if late_answer:
        service.simulator.fail_next(late_answer)
    with held_in_provider(service, lambda: service.send(sms())) as slow:
        service.advance(5 * MINUTE)
    message = service.get(slow.result())
    assert (message["state"], message["next_action_at"]) == ("delivered", None)
    assert len(service.copies(PHONE)) == 1


def test_a_drain_that_dies_half_way_is_finished_by_the_next_and_reads_failed(start_service):
    service = start_service(drain_concurrency=2)
    messages = queue_emails(service, 6)
    outage = die_at_first_send(service)
    service.stack.scheduler.tick()
    assert 0 < len(service.simulator.inbox) < 6
    outage.down = False
    assert [run["status"] for run in runs(service)] == ["running"]

    service.advance(5 * MINUTE)

    assert {service.state(message) for message in messages} == {"delivered"}
    assert len(service.simulator.inbox) == 6
    assert (runs(service)[0]["status"], runs(service)[-1]["status"]) == ("ok", "failed")


def test_a_second_drain_records_that_it_skipped(service):
    queue_emails(service, 1)
    with held_in_provider(service, service.stack.scheduler.tick):
        service.advance(1, drain=False)
        assert service.http.post("/v1/drain").status_code == 202
        wait_for(lambda: [run["status"] for run in runs(service)] == ["skipped", "running"])
    skipped, finished = runs(service)
    assert (finished["status"], finished["duration_ms"] >= 0) == ("ok", True)
    assert sum(finished["counts"].values()) > sum(skipped["counts"].values())


def test_drains_that_overlap_past_the_run_lease_send_nothing_twice(start_service):
    service = start_service(drain_concurrency=1, options=KEYLESS)
    service.simulator.ignores_keys.add("infrai")
    messages = queue_emails(service, 4)
    with held_in_provider(service, service.stack.scheduler.tick):
        service.advance(2 * MINUTE, drain=False)
        at_once(service.stack.scheduler.tick, service.stack.scheduler.tick)
        assert len(service.simulator.inbox) == 4
    service.advance(2 * MINUTE)
    assert {service.state(message) for message in messages} == {"delivered"}
    assert len(service.calls("send")) == 4


def test_one_bad_row_holds_up_no_other(service):
    bad, good = service.send(email(ADA)), service.send(sms())
    service.stack.housekeeping.client("dynamodb").update_item(
        TableName=service.stack.name,
        Key={"pk": {"S": f"MSG#{bad['id']}"}, "sk": {"S": "RECORD"}},
        AttributeUpdates={"record": {"Value": {"B": b"{"}}, "notable": {"Action": "DELETE"}},
    )
    service.advance(10 * MINUTE)
    assert service.state(good) == "delivered"
    assert service.metric("RowErrors") > 0
