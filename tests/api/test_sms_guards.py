"""Countries, budgets and the hourly limit for one number."""

from functools import partial

import pytest

from tests.support.faults import TableOutage, at_once, lose_write_replies
from tests.support.service import OTHER_PHONE, PHONE, at, body, email, sms

HOUR = 3600
MIDNIGHT = 15 * HOUR  # After START, in UTC.
TORONTO, JAMAICA, LONDON, PREMIUM = "+14165550142", "+18765550142", "+442071838750", "+19005550142"
SENT, OVER_BUDGET, TOO_MANY = (
    ("accepted", None),
    ("rejected", "budget_exhausted"),
    ("rejected", "recipient_limit"),
)


@pytest.fixture
def start_service(start_service):
    """With no share kept for essential texts, unless a test asks for one."""
    return partial(start_service, sms_essential_share_percent=0)


def outcomes(service, *requests):
    return [service.outcome(service.send(request)) for request in requests]


def test_by_default_only_the_us_and_canada_are_reached(service):
    assert outcomes(service, sms(PHONE), sms(TORONTO)) == [SENT, SENT]
    for number in (JAMAICA, LONDON):
        problem = body(service.post(sms(number)), 422)
        assert (problem["code"], problem["field"]) == ("country_not_allowed", "to")
        assert "SENDLEDGER_SMS_COUNTRIES" in problem["detail"]
    assert (service.metric("CountryNotAllowed"), len(service.items())) == (2, 2)


def test_premium_numbers_are_refused_even_with_every_country_allowed(start_service):
    service = start_service(sms_countries="*")
    assert outcomes(service, sms(LONDON)) == [SENT]
    assert body(service.post(sms(PREMIUM)), 422)["code"] == "premium_number"
    assert service.metric("PremiumNumber") == 1


def test_segments_are_counted_as_carriers_count_them(service):
    cases = {"a" * 160: 1, "a" * 161: 2, "€" * 80: 1, "€" * 81: 2, "ж" * 70: 1, "ж" * 71: 2, "😀" * 36: 2}
    assert {text: service.send_async(sms(text=text))["segments"] for text in cases} == cases


def test_the_budget_is_spent_to_the_last_segment_and_renews_at_midnight(start_service):
    service = start_service(sms_daily_budget_usd=0.0225)  # Three segments.
    long = sms(text="a" * 161)
    assert outcomes(service, long, long, sms(), sms(), email()) == [
        SENT,
        OVER_BUDGET,
        SENT,
        OVER_BUDGET,
        SENT,
    ]
    assert service.metric("BudgetExhausted") == 2
    service.advance_to(MIDNIGHT - 1)
    assert outcomes(service, sms()) == [OVER_BUDGET]
    service.advance(1)
    assert outcomes(service, sms()) == [SENT]
    assert len(service.copies(PHONE)) == 3


def test_other_countries_cost_a_cautious_price_unless_one_is_set_and_may_have_a_cap(start_service):
    service = start_service(
        sms_countries="*",
        sms_daily_budget_usd=0.2,
        sms_prices_usd="GB=0.02",
        sms_country_budgets_usd="GB=0.04",
    )
    assert outcomes(service, *[sms(LONDON)] * 3) == [SENT, SENT, OVER_BUDGET]
    assert outcomes(service, sms(JAMAICA), sms(JAMAICA), sms(), sms()) == [
        SENT,
        OVER_BUDGET,
        SENT,
        OVER_BUDGET,
    ]


def test_racing_senders_cannot_overshoot_the_budget(start_service):
    service = start_service(sms_daily_budget_usd=0.03)
    sent = at_once(*(partial(service.send, sms(f"+120255501{n:02}")) for n in range(12)))
    service.advance(30)
    assert sorted(service.state(message) for message in sent) == ["delivered"] * 4 + ["rejected"] * 8
    assert len(service.simulator.inbox) == 4


def test_retries_keyed_replays_and_repeated_writes_are_paid_for_once(start_service):
    service = start_service(sms_daily_budget_usd=0.015, recipient_hourly_limit=2)
    lose_write_replies(service)
    service.simulator.fail_next("rate_limit")
    service.simulator.fail_next("timeout_after")
    first = service.send(sms())
    service.advance(60)
    assert service.state(first) == "delivered"
    assert outcomes(service, sms(), sms(OTHER_PHONE)) == [SENT, OVER_BUDGET]


def test_a_repeat_that_no_key_protects_is_paid_for_again(start_service):
    service = start_service(sms_daily_budget_usd=0.015, options={"infrai": {"trust_idempotency": False}})
    service.simulator.fail_next("timeout_after", to=PHONE, times=None)
    sent = service.send(sms(on_unknown="resend"))
    service.advance(7 * HOUR)
    assert (service.state(sent), len(service.calls("send"))) == ("unknown", 2)


def test_a_message_spends_on_the_day_it_goes_and_not_at_all_if_it_never_does(start_service):
    service = start_service(sms_daily_budget_usd=0.0075)
    tomorrow = service.send(sms(send_at=at(MIDNIGHT)))
    service.suppress(OTHER_PHONE)
    assert service.send(sms(OTHER_PHONE))["state"] == "suppressed"
    assert outcomes(service, sms()) == [SENT]
    service.advance_to(MIDNIGHT)
    assert [service.outcome(tomorrow), *outcomes(service, sms())] == [SENT, OVER_BUDGET]


@pytest.mark.parametrize("first_at", [0, HOUR - 10], ids=["on the hour", "just before the hour"])
def test_one_number_gets_only_so_many_in_any_hour(start_service, first_at):
    service = start_service(recipient_hourly_limit=2)
    service.advance(first_at, drain=False)
    assert outcomes(service, sms(), sms(), sms(), sms(OTHER_PHONE)) == [SENT, SENT, TOO_MANY, SENT]
    assert service.metric("RecipientLimit") == 1
    service.advance(HOUR - 1, drain=False)
    assert outcomes(service, sms()) == [TOO_MANY]
    service.advance(2, drain=False)
    assert outcomes(service, sms()) == [SENT]


def test_the_default_limit_is_twenty_even_for_a_burst(service):
    sent = at_once(*[partial(service.send, sms())] * 22)
    service.advance(60)
    assert sorted(service.state(message) for message in sent) == ["delivered"] * 20 + ["rejected"] * 2


def test_a_flood_of_codes_cannot_silence_a_budget_of_its_own(start_service):
    service = start_service(sms_daily_budget_usd=0.0075, recipient_hourly_limit=1, sms_budgets="alerts=1/2")
    assert outcomes(service, sms(), sms(OTHER_PHONE)) == [SENT, OVER_BUDGET]
    assert outcomes(service, *[sms(budget="alerts")] * 3) == [SENT, SENT, TOO_MANY]


def test_our_own_failure_to_reserve_spend_does_not_use_up_the_recipients_limit(start_service):
    service = start_service(recipient_hourly_limit=2)
    outage = TableOutage(service)
    outage.fails = lambda _, request: "SPEND#" in str(request.get("Key"))
    message = service.send(sms())
    service.advance(120)
    assert service.outcome(message) == ("queued", "internal_retry")
    outage.fails = lambda *_: False
    service.advance(60)
    assert (len(service.copies(PHONE)), service.send(sms())["state"]) == (1, "accepted")


def test_a_reservation_whose_reply_is_lost_counts_once_though_another_came_between(start_service):
    service = start_service(sms_daily_budget_usd=0.016)  # Two texts.
    between = []

    def repeat_after_another_text(request_dict, attempts, **_):
        if b"SPEND#" in request_dict["body"] and attempts == 1 and not between:
            between.append(None)
            between[0] = service.send(sms("+12025550143"))
            return 0  # Seconds before boto3 sends the write again.
        return None

    events = service.stack.aws.client("dynamodb").meta.events
    events.register_first("needs-retry.dynamodb.UpdateItem", repeat_after_another_text)
    assert (service.send(sms())["state"], between[0]["state"]) == ("accepted", "accepted")
    assert service.outcome(service.send(sms("+12025550144"))) == ("rejected", "budget_exhausted")


@pytest.mark.parametrize("held_by", ["/v1/pauses/sms", f"/v1/suppressions?address=%2B{PHONE[1:]}"])
def test_a_text_that_the_last_read_stops_gives_back_what_it_reserved(start_service, held_by):
    service = start_service(sms_daily_budget_usd=0.0075, recipient_hourly_limit=1)
    body(service.http.put(held_by))
    held = [service.send(sms(ttl_seconds=60)) for _ in range(3)]
    service.advance(120)
    service.http.delete(held_by).raise_for_status()
    assert {service.state(one) for one in held} <= {"expired", "suppressed"}
    assert outcomes(service, sms(), sms(OTHER_PHONE)) == [SENT, OVER_BUDGET]


def test_a_text_over_a_numbers_limit_spends_nothing(start_service):
    service = start_service(sms_daily_budget_usd=0.015, recipient_hourly_limit=1)
    assert outcomes(service, sms(), sms(), sms(), sms(OTHER_PHONE)) == [SENT, TOO_MANY, TOO_MANY, SENT]
