import pytest

from sendledger_local.function import Function
from tests.support.faults import TableOutage
from tests.support.service import BOB, email, sms


def usage(service, by, **query):
    rows = service.items("/v1/usage", by=by, **query)
    return {row["key"]: (row["total"], row["counts"], row["cost_usd"]) for row in rows}


def test_counts_and_cost_add_up_by_day_channel_provider_and_tag(start_service):
    service = start_service(email=["resend"], sms=["twilio"], options={"resend": {"email_price_usd": 0.001}})
    service.suppress(BOB)
    service.send(email(tags={"kind": "welcome"}))
    service.send(email(BOB, tags={"kind": "welcome"}))
    service.send(sms(text="x" * 161, tags={"kind": "order #1"}))
    service.advance(86400)
    service.send(sms())

    assert usage(service, "day", limit=1) == {
        "2031-03-05": (1, {"accepted": 1}, 0.0075),
        "2031-03-04": (3, {"delivered": 2, "suppressed": 1}, 0.016),
    }
    assert usage(service, "channel") == {
        "email": (2, {"delivered": 1, "suppressed": 1}, 0.001),
        "sms": (2, {"accepted": 1, "delivered": 1}, 0.0225),
    }
    assert usage(service, "provider", until="2031-03-04") == {
        "none": (1, {"suppressed": 1}, 0),
        "resend": (1, {"delivered": 1}, 0.001),
        "twilio": (1, {"delivered": 1}, 0.015),
    }
    assert usage(service, "tag:kind") == {
        "order #1": (1, {"delivered": 1}, 0.015),
        "welcome": (2, {"delivered": 1, "suppressed": 1}, 0.001),
    }


def test_a_stream_batch_that_is_delivered_twice_is_counted_once(service, monkeypatch):
    publish = service.stack.functions["PublishFunction"]
    monkeypatch.setattr(
        publish, "invoke", lambda event: [Function.invoke(publish, event) for _ in range(2)][1]
    )
    service.send(sms())
    service.advance(30)
    assert len(service.events()) == 4
    assert usage(service, "channel") == {"sms": (1, {"delivered": 1}, 0.0075)}


@pytest.fixture
def counter_outage(service, monkeypatch):
    """Fails a counter's next writes. The publisher's waits take no time."""
    outage = TableOutage(service)
    monkeypatch.setattr(service.clock, "sleep", lambda seconds: None)

    def fail(partition, times):
        left = iter(range(times, 0, -1))
        outage.fails = lambda _, request: (
            request.get("Key", {}).get("pk") == {"S": partition} and next(left, 0)
        )

    return fail


@pytest.mark.parametrize("partition", ["USAGE#all", "USAGE#tag:kind"])
def test_a_counter_that_fails_for_a_while_is_still_right(service, counter_outage, partition):
    counter_outage(partition, 2)
    service.send(email(tags={"kind": "welcome"}))
    assert usage(service, "channel")["email"][0] == usage(service, "tag:kind")["welcome"][0] == 1
    assert not service.stack.event_dead_letters.waiting()


def test_a_counter_that_keeps_failing_holds_up_no_event_and_repeats_nothing(service, counter_outage):
    counter_outage("USAGE#tag:kind", 1000)
    for tags in ({"kind": "welcome", "user": "42"}, {}):
        service.send(email(tags=tags))
        service.events()
    assert [event["detail-type"] for event in service.events()] == 2 * ["message.accepted"]
    assert (usage(service, "channel")["email"][0], usage(service, "tag:user")["42"][0]) == (2, 1)
    [letter] = service.stack.event_dead_letters.waiting()
    assert letter.body == {"uncounted": ["tag:kind 2031-03-04"]}


@pytest.mark.parametrize(
    "query", [{"by": "week"}, {"by": "tag:"}, {"since": "2031-03-05", "until": "2031-03-04"}]
)
def test_a_bad_query_is_refused(service, query):
    assert service.http.get("/v1/usage", params=query).status_code == 422
