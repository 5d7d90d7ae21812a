"""Many outcomes from one read of the provider's list."""

import json

import pytest

from sendledger.message.times import HOUR, MINUTE
from sendledger_local.simulator import Fate
from tests.providers.rig import Rig
from tests.support.service import email, sms

SWEPT = ["resend:email", "sendgrid:email", "infrai:email", "twilio:sms"]


def address(channel, number):
    return f"person{number}@example.com" if channel == "email" else f"+1202556{number:04d}"


@pytest.fixture
def start(start_service):
    """Gives a service, and a function that sends this many messages through the route."""

    def started(route, **options):
        name, channel = route.split(":")
        service = start_service(**{"email": [], "sms": [], channel: [name]}, options={name: options})
        request = email if channel == "email" else sms

        def send(count, first=0):
            return [service.send(request(address(channel, first + n))) for n in range(count)]

        return service, send

    return started


def lookups(service):
    return len(service.calls("read")) + len(service.calls("search"))


def states(service, messages):
    return [service.state(message) for message in messages]


def others_send(service, route, count):
    """Another application, on the same account."""
    rig = Rig(route, service.simulator)
    return [
        rig.send(f"theirs_{rig.began}_{n}", to=address(rig.channel, 5000 + n)).ids[0] for n in range(count)
    ]


@pytest.mark.parametrize("route", SWEPT)
def test_one_page_settles_what_is_due_and_stores_nothing_of_other_applications(start, route):
    service, send = start(route)
    messages = send(6)
    theirs = others_send(service, route, 3)
    service.advance(30)
    assert states(service, messages) == ["delivered"] * 6
    assert lookups(service) == 1
    stored = service.table_text() + service.log.getvalue()
    assert not any(word in stored for word in (*theirs, "person500", "556500"))
    assert "Hello there" not in json.dumps(service.get(messages[0])["timeline"])


@pytest.mark.parametrize("route", SWEPT)
def test_bad_news_is_read_singly(start, route):
    service, send = start(route)
    bad = address(route.split(":")[1], 2)
    service.simulator.set_fate("hard_bounce" if "@" in bad else "opted_out", to=bad)
    messages = send(6)
    service.advance(30)
    assert states(service, messages).count("delivered") == 5
    assert service.outcome(messages[2]) in [("bounced", "hard_bounce"), ("failed", "opt_out")]
    assert service.is_suppressed(bad)
    assert {call.to for call in service.calls("read")} <= {bad}


def test_a_soft_bounce_in_the_list_is_still_followed(start):
    service, send = start("infrai:email")
    service.simulator.set_fate("soft_then_delivered", to=address("email", 0), then_after=60)
    messages = send(5)
    service.advance(30)
    assert service.outcome(messages[0]) == ("bounced", "soft_bounce")
    assert not service.is_suppressed(address("email", 0))
    service.advance(60)
    assert service.state(messages[0]) == "delivered"


def test_a_message_with_no_news_is_not_written_again_and_its_receipt_is_seen_at_the_ladders_pace(start):
    service, send = start("twilio:sms")
    service.simulator.choose_fate = lambda copy: Fate(after=10 * MINUTE)
    messages = send(5)
    service.advance(30)

    def records():
        return sorted(item["rev"]["S"] for item in service.table_items() if "record" in item)

    parked = records()
    service.run_as_deployed(9 * MINUTE)
    assert records() == parked
    service.run_as_deployed(2.5 * MINUTE)
    assert states(service, messages) == ["delivered"] * 5
    assert service.calls("read") == []
    assert len(service.calls("search")) <= 10


def test_with_no_receipt_the_last_read_is_single_and_it_ends_unknown_at_the_cutoff(start):
    service, send = start("twilio:sms")
    service.simulator.set_fate("no_receipt")
    service.simulator.set_fate("delivered", to=address("sms", 0), after=3 * HOUR)
    late, *silent = send(5)
    service.advance(3 * HOUR + 15 * MINUTE)
    assert service.state(late) == "delivered"
    service.advance_to(6 * HOUR)
    assert [service.outcome(message) for message in silent] == [("unknown", "no_receipt")] * 4
    assert service.call_times("read") == [6 * HOUR] * 4


def test_a_parked_message_still_starts_its_fallback_and_sees_its_receipt(start_service):
    service = start_service(email=["resend"], sms=["twilio"])
    service.simulator.set_fate("no_receipt", to="never@example.com")
    service.simulator.set_fate("delivered", to="late@example.com", after=70)
    fallback = sms(after_seconds=300)
    never, late = (service.send(email(f"{to}@example.com", fallback=fallback)) for to in ("never", "late"))
    for number in range(4):
        service.send(email(address("email", number)))
    service.advance(90)
    assert service.state(late) == "delivered"
    service.advance(210)
    assert service.state(service.get(never)["fallback_id"]) == "accepted"
    assert len(service.copies(fallback["to"])) == 1


@pytest.mark.parametrize("fault", ["no_plan", "error_before", "empty_json_before", "not_found"])
def test_a_list_that_fails_or_lags_leaves_single_reads(start, fault):
    service, send = start("resend:email")
    messages = send(5)
    service.simulator.fail_next(fault, kind="search", times=None)
    service.advance(30)
    assert states(service, messages) == ["delivered"] * 5
    assert len(service.calls("search")) == 1


def test_parked_messages_go_back_to_single_reads_when_the_list_fails(start):
    service, send = start("twilio:sms")
    service.simulator.set_fate("delivered", after=80)
    messages = send(5)
    service.advance(30)
    service.simulator.fail_next("error_before", kind="search", times=None)
    service.advance(60)
    assert states(service, messages) == ["delivered"] * 5
    assert len(service.calls("search")) == 2


def test_it_stops_paging_when_single_reads_are_cheaper(start):
    service, send = start("resend:email")
    messages = send(5)
    service.advance(20, drain=False)
    for _ in range(5):
        others_send(service, "resend:email", 60)
        service.advance(1, drain=False)
    service.advance(5)
    assert states(service, messages) == ["delivered"] * 5
    assert (len(service.calls("search")), len(service.calls("read"))) == (1, 5)


def test_a_look_too_long_for_one_run_goes_on_in_the_next(start, monkeypatch):
    service, send = start("resend:email")
    service.simulator.set_fate("delivered", after=45)
    messages = []
    for first in (0, 4, 8):
        messages += send(4, first)
        others_send(service, "resend:email", 96)
        service.advance(6, drain=False)
    service.advance(24, drain=False)
    service.stack.scheduler.tick()
    # From now on a run has time for one page of each walk.
    monkeypatch.setattr(service.clock, "monotonic", lambda: 13 * len(service.calls("search")))
    service.advance_to(61, drain=False)
    service.stack.scheduler.tick()
    assert states(service, messages) == ["accepted"] * 8 + ["delivered"] * 4
    service.advance(2)
    assert states(service, messages) == ["delivered"] * 12
    assert service.calls("read") == []


def test_it_can_be_turned_off(start):
    service, send = start("twilio:sms", sweeps=False)
    messages = send(5)
    service.advance(30)
    assert states(service, messages) == ["delivered"] * 5
    assert service.calls("search") == []


def test_infrais_texts_keep_the_ladder(start):
    service, send = start("infrai:sms")
    send(5)
    service.advance(30)
    assert (len(service.calls("search")), len(service.calls("read"))) == (0, 5)


def test_vonage_bills_each_record_so_it_is_read_twenty_at_a_time_and_never_swept(start):
    service, send = start("vonage:sms")
    messages = send(30)
    service.advance(5 * MINUTE)
    assert states(service, messages) == ["delivered"] * 30
    assert (len(service.calls("search")), len(service.calls("read"))) == (0, 2)


@pytest.mark.parametrize("cutoff", [2 * HOUR, 12 * HOUR])
def test_parked_messages_are_still_swept_after_the_cutoff_is_changed(start, cutoff):
    service, send = start("twilio:sms")
    service.simulator.set_fate("delivered", after=20 * MINUTE)
    messages = send(6)
    service.advance(MINUTE)
    service.change_settings(poll_cutoff_seconds=cutoff)
    service.advance(40 * MINUTE)
    assert (states(service, messages), service.calls("read")) == (["delivered"] * 6, [])
