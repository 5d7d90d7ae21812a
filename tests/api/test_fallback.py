"""A second message on the other channel, for when the first does not arrive."""

from itertools import count

import pytest

from tests.support.faults import TableOutage
from tests.support.service import ADA, PHONE, at, body, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400


@pytest.fixture
def service(start_service):
    return start_service(poll_ladder="60:30,600:270", poll_cutoff_seconds=600)


def fallback_of(service, message):
    fallback_id = service.get(message)["fallback_id"]
    return fallback_id and service.get(fallback_id)


@pytest.mark.parametrize(
    ("fault", "fate", "end"),
    [
        (None, "hard_bounce", "bounced"),
        (None, "failed", "failed"),
        (None, "no_receipt", "unknown"),
        ("refuse", "delivered", "rejected"),
        ("suppressed", "delivered", "suppressed"),
    ],
)
def test_it_goes_once_when_the_first_ends_badly(service, fault, fate, end):
    service.simulator.set_fate(fate, to=ADA)
    if fault:
        service.simulator.fail_next(fault, to=ADA)
    sent = service.send(email(fallback=sms()))
    service.advance(4 * DAY)
    second = fallback_of(service, sent)
    assert (service.state(sent), second["state"], second["fallback_of"]) == (end, "delivered", sent["id"])
    assert len(service.copies(PHONE)) == 1


@pytest.mark.parametrize(
    ("fate", "end"), [("delivered", "delivered"), ("complained", "complained"), ("late_bounce", "bounced")]
)
def test_it_never_goes_when_the_first_end_state_is_good(service, fate, end):
    service.simulator.set_fate(fate, to=ADA)
    sent = service.send(email(fallback=sms(after_seconds=60), ttl_seconds=5 * DAY))
    service.advance(4 * DAY)
    assert (service.state(sent), fallback_of(service, sent), service.copies(PHONE)) == (end, None, [])


def test_it_never_goes_when_the_first_is_cancelled_or_expires(service):
    service.simulator.fail_next("rate_limit", to=ADA, times=None, retry_after=HOUR)
    cancelled = service.send(email(fallback=sms(after_seconds=30)))
    expired = service.send(email(fallback=sms(), ttl_seconds=60))
    body(service.http.post(service.path(cancelled, "cancel")))
    service.advance(61, drain=False)  # Else the fallback would start at half the time to live.
    service.advance(DAY)
    assert (service.state(expired), service.copies(PHONE)) == ("expired", [])


def test_it_goes_when_no_receipt_has_come_that_long_after_the_first_was_due(service):
    service.simulator.set_fate("failed", to=PHONE, after=200)
    sent = service.send(sms(send_at=at(1000), fallback=email(after_seconds=100)))
    service.advance_to(1099)
    assert not service.copies()
    service.advance(1)
    assert (service.state(sent), fallback_of(service, sent)["state"]) == ("accepted", "accepted")
    service.advance(HOUR)
    assert (service.state(sent), len(service.copies())) == ("failed", 1)


@pytest.mark.parametrize(("fault", "then"), [("rate_limit", "cancelled"), ("timeout_before", "unresolved")])
def test_once_it_starts_the_first_gets_no_new_attempts(service, fault, then):
    service.simulator.fail_next(fault, to=ADA, times=None)
    sent = service.send(email(fallback=sms(after_seconds=20)))
    service.advance(20)
    service.simulator.mend()
    service.advance(HOUR)
    assert (service.state(sent), service.copies(), len(service.copies(PHONE))) == (then, [], 1)


def test_it_expires_with_the_first_so_that_no_stale_code_is_sent(service):
    service.simulator.set_fate("hard_bounce", to=ADA, after=45)
    service.send(email(fallback=sms(), ttl_seconds=50))
    fresh = service.send(email(fallback=sms(text="In time"), ttl_seconds=70))
    service.advance(60, drain=False)
    service.advance(HOUR)
    assert [copy.text for copy in service.copies(PHONE)] == ["In time"]
    assert fallback_of(service, fresh)["expires_at"] == fresh["expires_at"]


def test_it_is_rendered_with_the_first(service):
    service.put_template("code", "sms", text="Code {{ code }}")
    assert body(service.post(email(fallback=sms(template="code"))), 422)["field"].startswith("fallback")
    service.simulator.set_fate("hard_bounce", to=ADA)
    service.send(email(fallback=sms(template="code", variables={"code": 7})))
    service.put_template("code", "sms", text="Changed")
    service.advance(30)
    assert service.copies(PHONE)[0].text == "Code 7"


def test_it_obeys_suppression_and_the_guards(start_service):
    service = start_service(sms_daily_budget_usd=0)
    service.suppress(ADA)
    service.suppress(PHONE)
    numbers = (PHONE, "+12025550143", "+442071838750")
    blocked, unaffordable, abroad = (service.send(email(fallback=sms(to))) for to in numbers)
    service.advance(0)
    assert service.outcome(fallback_of(service, abroad)) == ("rejected", "country_not_allowed")
    assert fallback_of(service, blocked)["state"] == "suppressed"
    assert service.outcome(fallback_of(service, unaffordable)) == ("rejected", "budget_exhausted")
    assert not service.calls("send")


def test_a_drain_that_dies_at_any_write_neither_loses_nor_doubles_it(service):
    outage = TableOutage(service)
    for fatal in count(1):
        to, number = f"user{fatal}@example.com", f"+120255501{fatal:02}"
        service.simulator.set_fate("hard_bounce", to=to)
        sent = service.send(email(to, fallback=sms(number)))
        writes = []

        def dead(operation, request, writes=writes, fatal=fatal):
            if "Get" not in operation and operation != "Query":
                writes.append(operation)
            return len(writes) >= fatal

        service.advance(30, drain=False)
        outage.fails = dead
        service.stack.scheduler.tick()
        outage.fails = lambda *_: False
        service.advance(70, drain=False)
        service.advance(2 * MINUTE)
        assert (fallback_of(service, sent)["state"], len(service.copies(number))) == ("delivered", 1)
        if len(writes) < fatal:
            break
    assert fatal > 4


def test_the_last_read_before_a_fallback_waits_for_its_turn(start_service):
    service = start_service(options={"infrai": {"read_rate": 20}})
    service.simulator.set_fate("delivered", after=65)
    for index in range(20):
        service.send(email(f"user{index}@example.com", fallback=sms(after_seconds=75)))
    service.advance(75)
    assert service.calls("send", PHONE) == []


def test_a_fallback_that_is_reached_after_expiry_is_never_sent_and_its_content_goes(service):
    service.simulator.set_fate("no_receipt")
    first = service.send(email(sensitive=True, ttl_seconds=60, fallback=sms(after_seconds=50)))
    service.advance(120, drain=False)
    service.advance(10)
    assert (fallback_of(service, first), service.calls("send", PHONE)) == (None, [])
    assert [item for item in service.table_items() if "data" in item] == []
