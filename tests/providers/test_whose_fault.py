"""A refusal is the provider's, the account's or one message's. The replies are in the vendors' words."""

from email.utils import formatdate

import httpx
import pytest

from sendledger_contract.content import Content
from tests.providers.rig import EVERY, SUBJECT, TEXT, Rig


def twilio(code, status=400):
    return "twilio:sms", httpx.Response(status, json={"code": code, "message": "No"})


def vonage(status, words="No"):
    return "vonage:sms", httpx.Response(200, json={"messages": [{"status": status, "error-text": words}]})


def postmark(code, words="No"):
    return "postmark:email", httpx.Response(422, json={"ErrorCode": code, "Message": words})


def resend(status, name, words):
    return "resend:email", httpx.Response(status, json={"name": name, "message": words})


def sendgrid(status, field, words):
    return "sendgrid:email", httpx.Response(status, json={"errors": [{"field": field, "message": words}]})


def infrai(status, code):
    return "infrai:email", httpx.Response(status, json={"ok": False, "error": {"code": code}})


def outcomes(route, reply):
    """With the configured sender, and with one that the caller gave."""
    rig = Rig(route)
    rig.answer_with(reply)
    own = rig.send(content=Content(sender=rig.sender, subject=SUBJECT, text=TEXT))
    return rig.send().outcome, own.outcome


@pytest.mark.parametrize(
    "refusal",
    [
        twilio(21212),
        twilio(21606),
        twilio(21659),
        vonage("15", "Illegal Sender Address - rejected"),
        vonage("3", "Invalid value for param: from"),
        postmark(400, "The 'From' address you supplied is not a Sender Signature on your account."),
        postmark(401),
        postmark(300, "Invalid 'From' address: 'a@b'."),
        resend(403, "validation_error", "The example.com domain is not verified."),
        resend(403, "validation_error", "This API key is not authorized to send emails from example.com"),
        resend(422, "validation_error", "Invalid `from` field."),
        resend(422, "invalid_from_address", "No"),
        sendgrid(403, "from", "The from address does not match a verified Sender Identity."),
        sendgrid(400, "from.email", "Invalid"),
        infrai(422, "DOMAIN_NOT_VERIFIED"),
        infrai(403, "SENDER_NOT_ALLOWED"),
    ],
)
def test_a_bad_sender_is_the_fault_of_whoever_chose_it(refusal):
    assert outcomes(*refusal) == ("account", "declined")


@pytest.mark.parametrize(
    ("refusal", "outcome"),
    [
        (twilio(572006), "account"),
        (twilio(572005), "account"),
        (twilio(10002), "account"),
        (twilio(21608), "account"),
        (twilio(20003, 401), "account"),
        (twilio(21612), "declined"),
        (twilio(21408), "declined"),
        (twilio(21703), "declined"),
        (twilio(21611), "throttled"),
        (twilio(20429, 429), "throttled"),
        (twilio(21211), "permanent"),
        (twilio(21212, 500), "unknown"),
        (twilio(20503, 503), "unknown"),
        (vonage("1"), "throttled"),
        (vonage("10"), "throttled"),
        (vonage("6"), "declined"),
        (vonage("3", "Invalid value for param: to"), "permanent"),
        (vonage("5", "No answer from the sender's gateway"), "unknown"),
        (vonage("9"), "account"),
        (postmark(411), "declined"),
        (postmark(429), "throttled"),
        (postmark(300, "Invalid 'To' address: 'a@b'."), "permanent"),
        (postmark(406, "Found inactive addresses: 'from'@example.com"), "suppressed"),
        (resend(422, "invalid_attachment", "No"), "declined"),
        (resend(429, "rate_limit_exceeded", "Too many requests"), "throttled"),
        (resend(400, "validation_error", "API key is invalid"), "account"),
        (sendgrid(400, "attachments.0.type", "The type cannot contain ';'"), "declined"),
        (sendgrid(400, "reply_to.email", "Invalid"), "permanent"),
        (sendgrid(403, None, "access forbidden"), "account"),
        (resend(451, "security_error", "We may have found a security issue"), "declined"),
        (infrai(403, "RECIPIENT_NOT_VERIFIED"), "account"),
        (infrai(403, "REQUEST_FROM_BLOCKED_REGION"), "account"),
        (infrai(402, "INSUFFICIENT_CREDIT"), "account"),
    ],
)
def test_any_other_refusal_is_the_same_whoever_chose_the_sender(refusal, outcome):
    assert outcomes(*refusal) == (outcome, outcome)


@pytest.mark.parametrize("route", [route for route in EVERY if route != "ses:email"])
def test_a_request_that_cannot_be_built_is_that_messages_fault_and_not_in_doubt(route):
    rig = Rig(route)
    result = rig.send(content=Content(subject=SUBJECT, text="half an emoji: \ud83d"))
    assert (result.outcome, rig.sim.calls) == ("declined", [])


def test_running_out_of_memory_before_the_request_is_not_the_messages_fault(monkeypatch):
    def build(*_, **__):
        raise MemoryError

    rig = Rig("twilio:sms")
    monkeypatch.setattr(rig.client, "build_request", build)
    assert rig.send().outcome == "retry"


def dropped(reason):
    return {"events": [{"event": "dropped", "timestamp": 1, "reason": reason}]}


def rejected(code):
    return {"records": [{"message_id": "id_1", "status": "rejected", "error_code": code}]}


@pytest.mark.parametrize(
    ("route", "reply", "account_fault"),
    [
        ("twilio:sms", {"status": "undelivered", "error_code": 30034}, True),
        ("twilio:sms", {"status": "undelivered", "error_code": 30032}, True),
        ("twilio:sms", {"status": "failed", "error_code": 30002}, True),
        ("twilio:sms", {"status": "undelivered", "error_code": 30003}, False),
        ("vonage:sms", rejected("39"), True),
        ("vonage:sms", rejected("6"), False),
        ("sendgrid:email", dropped("Recipient List over Package Quota"), True),
        ("sendgrid:email", dropped("Spam Content"), False),
    ],
)
def test_a_failure_after_acceptance_says_whether_the_account_caused_it(route, reply, account_fault):
    rig = Rig(route)
    rig.answer_with(reply)
    (event,) = rig.poll(handle="id_1.full").reports
    assert (event.kind, event.account_fault) == ("failed", account_fault)


@pytest.mark.parametrize(
    ("account", "fix"),
    [
        ({"type": "Trial", "status": "active"}, "Upgrade"),
        ({"type": "Full", "status": "suspended"}, "balance"),
    ],
)
def test_the_check_names_a_twilio_account_that_cannot_send(account, fix):
    rig = Rig("twilio:sms")
    rig.answer_with({"messages": []}, account)
    assert fix in rig.failed_checks()["account"].fix


def test_a_twilio_key_that_may_not_read_the_account_passes_the_check():
    rig = Rig("twilio:sms")
    rig.answer_with({"messages": []}, twilio(20003, 401)[1])
    assert rig.failed_checks() == {}


def test_the_check_names_an_unregistered_sender_until_it_delivers_there_again():
    rig = Rig("twilio:sms")

    def after_a_text(fate, **changes):
        rig.sim.set_fate(fate)
        rig.send(**changes)
        rig.clock.sleep(30)
        return rig.failed_checks()

    assert "10DLC" in after_a_text("unregistered_sender")["recent texts"].fix
    assert after_a_text("delivered", to="+447723456789").keys() == {"recent texts"}
    assert after_a_text("delivered", sender="+12025550101").keys() == {"recent texts"}
    assert after_a_text("delivered") == {}


def test_the_check_forgets_a_sender_that_has_not_failed_for_a_day():
    rig = Rig("twilio:sms")
    row = {"to": rig.to, "error_code": 30034, "date_created": formatdate(rig.began - 90_000, usegmt=True)}
    rig.answer_with({"messages": [row]})
    assert rig.failed_checks() == {}
