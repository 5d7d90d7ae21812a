"""`topic` and `essential`: what each kind of entry blocks."""

from tests.support.service import body, email, sms


def test_essential_mail_is_resent_when_in_doubt_unless_the_caller_says_otherwise(service):
    assert service.send(email(essential=True))["on_unknown"] == "resend"
    assert service.send(email(essential=True, on_unknown="hold"))["on_unknown"] == "hold"
    assert service.send(email(essential=False))["on_unknown"] == "verify"


def test_a_message_cannot_be_both(service):
    problem = body(service.post(sms(topic="digest", essential=True)), 422)
    assert (problem["code"], problem["field"]) == ("topic_and_essential", "essential")


def test_a_fallback_and_a_resend_are_of_the_same_kind_unless_told_otherwise(service):
    service.simulator.set_fate("soft_bounce")
    cases = [
        (email(essential=True, fallback=sms()), (None, True)),
        (email(essential=True, fallback=sms(topic="Alerts")), ("alerts", False)),
        (email(essential=True, fallback=sms(essential=False)), (None, False)),
    ]
    sent = [service.send(request) for request, _ in cases]
    service.advance(30)
    for first, (_, expected) in zip(sent, cases, strict=True):
        second = service.get(service.get(first)["fallback_id"])
        assert (second["topic"], second["essential"]) == expected
    assert body(service.http.post(service.path(sent[0], "resend")), 202)["essential"]
