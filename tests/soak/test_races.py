"""Real threads, real HTTP and the emulator in its own process: many workers on one key or one row."""

from functools import partial

import pytest

from sendledger.infra.messaging import Delayed
from tests.support.faults import at_once
from tests.support.service import ADA, PHONE, at, email, sms

WORKERS = 8


@pytest.fixture
def service(start_service):
    """With no provider key, only our own conditional writes stand between a race and a duplicate."""
    return start_service(email=["postmark"], sms=["twilio"])


def wake_ups(service, message, count=WORKERS):
    """Drain invocations for one message. Unlike ticks, they are not kept apart by the run's lease."""
    queue, drain = service.stack.send_queue, service.stack.functions["DrainFunction"]
    queue.discard(lambda body: True)

    def delivery():
        queue.put([Delayed({"ids": [message["id"]]})])
        return partial(queue.deliver, queue.take(), drain)

    return [delivery() for _ in range(count)]


def test_callers_racing_with_one_key_make_one_message_and_one_copy(service):
    answers = at_once(*[partial(service.post, email(), "one-key")] * WORKERS)

    assert {answer.status_code for answer in answers} == {202}
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert sum("Idempotent-Replayed" not in answer.headers for answer in answers) == 1
    assert len(service.calls("send")) == 1


def test_of_different_requests_racing_with_one_key_only_the_winner_is_sent(service):
    texts = [f"Version {number}" for number in range(WORKERS)]

    answers = at_once(*(partial(service.post, email(text=text), "one-key") for text in texts))

    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [202] + [409] * (WORKERS - 1)
    assert [copy.text for copy in service.copies()] == [texts[statuses.index(202)]]


def test_drains_racing_for_one_due_row_send_it_once(service):
    message = service.send(email(send_at=at(600)))
    service.advance(600, drain=False)

    at_once(service.stack.scheduler.tick, *wake_ups(service, message))

    assert service.state(message) == "accepted"
    assert len(service.calls("send")) == 1


def test_drains_racing_for_one_message_in_doubt_make_its_one_repeat_once(service):
    service.simulator.fail_next("timeout_before")
    message = service.send(email())
    service.advance(629)
    service.advance(1, drain=False)

    at_once(*wake_ups(service, message))

    assert service.call_times("send") == [0, 630]
    assert len(service.copies()) == 1


def test_drains_racing_over_one_bounce_start_its_fallback_once(service):
    service.simulator.set_fate("hard_bounce", to=ADA)
    message = service.send(email(fallback=sms()))
    service.advance(30, drain=False)

    at_once(*wake_ups(service, message))
    service.advance(60)

    assert len(service.calls("send", PHONE)) == 1
    assert service.state(service.get(message)["fallback_id"]) == "delivered"


def test_a_cancel_that_races_the_send_has_one_winner_and_says_which(service):
    for number in range(6):
        to = f"person{number}@example.com"
        message = service.send(email(to, send_at=at(number + 1)))
        service.advance(1, drain=False)

        cancel = partial(service.http.post, service.path(message, "cancel"))
        answer, *_ = at_once(cancel, *wake_ups(service, message, 2))

        outcome = answer.status_code, service.state(message), len(service.copies(to))
        assert outcome in [(200, "cancelled", 0), (409, "accepted", 1)]
