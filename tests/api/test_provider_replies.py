"""What a provider's bounce or refusal does to the message, to its address and to other traffic."""

import httpx
import pytest

from sendledger_local.simulator.service import form
from tests.support.service import ADA, BOB, PHONE, body, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86_400
NUMBERS = [f"+1202555015{digit}" for digit in range(6)]
REFUSED_NAME = "Shop Ltd."


def refuse_at_twilio(service, code, when=lambda fields: True):
    """Gives the requests that were refused."""
    refused = []

    def answer(request):
        if request.method == "POST" and "/twilio/" in request.url.path and when(form(request)):
            refused.append(request)
            return httpx.Response(400, json={"code": code, "message": "Refused", "status": 400})
        return None

    service.override = answer
    return refused


def failed_checks(service):
    checks = body(service.http.get("/v1/health"))["checks"]
    return {check["name"]: check["fix"] for check in checks if not check["ok"]}


@pytest.fixture
def texting(start_service):
    return start_service(sms=["twilio", "vonage"])


@pytest.mark.parametrize("provider", ["infrai", "resend", "postmark", "sendgrid"])
@pytest.mark.parametrize("fate", ["delayed", "auto_reply"])
def test_a_delay_or_an_auto_reply_ends_delivered_with_no_fallback(start_service, provider, fate):
    service = start_service(email=[provider])
    service.simulator.set_fate(fate, to=ADA, then_after=10 * MINUTE)
    sent = service.send(email(fallback=sms()))
    service.advance(4 * DAY)
    assert (service.state(sent), service.copies(PHONE)) == ("delivered", [])
    assert "bounced" not in [entry["type"] for entry in service.get(sent)["timeline"]]
    assert not service.is_suppressed(ADA)


@pytest.mark.parametrize("provider", ["infrai", "resend", "postmark"])
def test_a_soft_bounce_that_turns_hard_suppresses(start_service, provider):
    service = start_service(email=[provider])
    service.simulator.set_fate("soft_then_hard")
    sent = service.send(email())
    service.advance(5 * MINUTE)
    assert (service.outcome(sent), service.is_suppressed(ADA)) == (("bounced", "soft_bounce"), False)
    service.advance(4 * DAY)
    assert (service.outcome(sent), service.is_suppressed(ADA)) == (("bounced", "hard_bounce"), True)


def test_a_soft_bounce_that_is_delivered_after_all_ends_delivered(start_service):
    service = start_service(email=["postmark"])
    service.simulator.set_fate("soft_then_delivered")
    sent = service.send(email())
    service.advance(5 * MINUTE)
    assert service.state(sent) == "bounced"
    service.advance(4 * DAY)
    assert service.outcome(sent) == ("delivered", None)


@pytest.mark.parametrize("provider", ["resend", "postmark", "sendgrid"])
@pytest.mark.parametrize("fate", ["soft_bounce", "unclassified_bounce"])
def test_a_full_mailbox_or_an_unclassified_bounce_does_not_suppress(start_service, provider, fate):
    service = start_service(email=[provider])
    service.simulator.set_fate(fate, to=ADA)
    service.simulator.set_fate("hard_bounce", to=BOB)
    alive, dead = service.send(email(ADA)), service.send(email(BOB))
    service.advance(4 * DAY)
    assert (service.outcome(alive), service.outcome(dead)) == (
        ("bounced", "soft_bounce"),
        ("bounced", "hard_bounce"),
    )
    assert [service.send(email(to))["state"] for to in (ADA, BOB)] == ["accepted", "suppressed"]


def test_the_expiry_that_vonage_makes_up_is_not_a_failure(start_service):
    service = start_service(sms=["vonage"])
    service.simulator.set_fate("no_receipt")
    sent = service.send(sms())
    service.advance(4 * DAY)
    assert service.outcome(sent) == ("unknown", "no_receipt")
    assert "expired" in [entry["detail"].get("event") for entry in service.get(sent)["timeline"]]


@pytest.mark.parametrize("provider", ["twilio", "vonage"])
def test_a_sender_name_over_eleven_characters_is_refused_at_once(start_service, provider):
    service = start_service(sms=[provider])
    refused = [service.post(sms(to, **{"from": "Example Shop Limited"})) for to in NUMBERS]
    assert {(each.status_code, each.json()["field"]) for each in refused} == {(422, "from")}
    assert service.send(sms(**{"from": "ExampleShop"}))["state"] == "accepted"


def test_a_callers_bad_sender_is_rejected_and_holds_up_no_other_text(start_service):
    service = start_service(sms=["twilio"])
    refused = refuse_at_twilio(service, 21212, lambda fields: fields["From"] == REFUSED_NAME)
    bad = [service.send(sms(to, **{"from": REFUSED_NAME})) for to in NUMBERS]
    assert service.send(sms())["state"] == "accepted"
    service.advance(HOUR)
    assert ({service.state(message) for message in bad}, len(refused)) == ({"rejected"}, len(bad))
    assert service.metric("ProviderAccount") == 0


@pytest.mark.parametrize(("code", "fields"), [(21612, {}), (21408, {}), (21212, {"from": REFUSED_NAME})])
def test_a_text_that_twilio_declines_goes_by_the_next_and_others_stay(texting, code, fields):
    refuse_at_twilio(texting, code, lambda fields: fields["To"] != PHONE)
    declined = [texting.send(sms(to, **fields)) for to in NUMBERS]
    assert {(message["state"], message["provider"]) for message in declined} == {("accepted", "vonage")}
    assert texting.send(sms())["provider"] == "twilio"
    assert (len(texting.simulator.inbox), texting.metric("ProviderAccount")) == (len(NUMBERS) + 1, 0)


@pytest.mark.parametrize("code", [20429, 21611])
def test_a_rate_limit_or_a_full_queue_does_not_move_other_texts(texting, code):
    if code == 20429:
        texting.simulator.fail_next("rate_limit", provider="twilio", times=len(NUMBERS))
    else:
        refuse_at_twilio(texting, code, lambda fields: fields["To"] != PHONE)
    assert {texting.send(sms(to))["provider"] for to in NUMBERS} == {"vonage"}
    assert texting.send(sms())["provider"] == "twilio"


def test_a_bad_configured_sender_raises_the_alarm_and_the_text_waits_for_the_fix(start_service):
    service = start_service(sms=["twilio"], options={"twilio": {"from": REFUSED_NAME}})
    refuse_at_twilio(service, 21212, lambda fields: fields["From"] == REFUSED_NAME)
    sent = service.send(sms())
    assert (service.outcome(sent), service.metric("ProviderAccount")) == (("queued", "provider_account"), 1)
    service.configure(sms=["twilio"])
    service.advance(HOUR)
    assert (service.state(sent), len(service.copies(PHONE))) == ("delivered", 1)


def test_a_trial_twilio_account_raises_the_alarm_and_the_text_goes_by_the_next(texting):
    refuse_at_twilio(texting, 572006)
    sent = texting.send(sms())
    assert (sent["state"], sent["provider"], texting.metric("ProviderAccount")) == ("accepted", "vonage", 1)


def test_an_unregistered_us_sender_raises_the_alarm_moves_later_texts_and_doctor_names_it(texting):
    texting.simulator.choose_fate = lambda copy: "unregistered_sender" if copy.provider == "twilio" else None
    first = [texting.send(sms(to)) for to in NUMBERS[:3]]
    texting.advance(35)
    assert {texting.get(message)["provider"] for message in first} == {"vonage"}
    assert texting.metric("ProviderAccount") > 0
    assert texting.send(sms())["provider"] == "vonage"
    assert "10DLC" in failed_checks(texting)["twilio recent texts"]
    assert "twilio sms" in failed_checks(texting)
    assert not texting.is_suppressed(NUMBERS[0])


def test_postmarks_planned_outage_moves_on_with_nothing_in_doubt(start_service):
    service = start_service(email=["postmark", "resend"])
    outage = {"ErrorCode": 100, "Message": "The Postmark API is offline for maintenance."}
    service.override = lambda request: (
        httpx.Response(503, json=outage) if "/postmark/" in request.url.path else None
    )
    sent = service.send(email(on_unknown="hold"))
    assert (sent["state"], sent["provider"]) == ("accepted", "resend")


def test_two_streams_and_a_second_account_of_one_vendor_coexist(service):
    service.simulator.assign_account("postmark", "spare-token", "spare")
    service.configure(
        email=["postmark", "spare"],
        bulk={"type": "postmark", "message_stream": "broadcast"},
        spare={"type": "postmark", "api_key": "spare-token"},
    )
    sent = [service.send(email()), service.send(email(provider="bulk"))]
    service.simulator.fail_next("no_credit", account="default", kind="any", times=None)
    sent.append(service.send(email()))
    assert failed_checks(service).keys() >= {"postmark credentials", "bulk credentials"}
    assert "spare credentials" not in failed_checks(service)
    service.simulator.mend()
    service.advance(MINUTE)
    assert [(service.get(message)["provider"], service.state(message)) for message in sent] == [
        (name, "delivered") for name in ("postmark", "bulk", "spare")
    ]
    assert [(copy.account, copy.stream) for copy in service.copies()] == [
        ("default", "outbound"),
        ("default", "broadcast"),
        ("spare", "outbound"),
    ]


@pytest.mark.parametrize("fault", ["timeout_before", "timeout_after"])
def test_a_text_in_doubt_never_takes_the_copy_that_another_entry_of_its_account_sent(service, fault):
    service.configure(sms=["twilio"], alerts={"type": "twilio", "from": "+12025550101"})
    earlier = service.send(sms(provider="alerts"))
    service.simulator.fail_next(fault)
    lost = service.send(sms())
    service.advance(2 * HOUR)
    assert (service.state(lost), len(service.copies(PHONE))) == ("delivered", 2)
    assert service.get(lost)["provider_message_id"] != earlier["provider_message_id"]
