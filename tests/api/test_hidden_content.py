"""Tokens and codes in content that nobody marked as sensitive."""

from tests.support.service import at, body, email, sms

DAY = 86400
TEXT = "Enter 481516, or open https://shop.example/in?token=Zx81Kq"
HIDDEN = ("Code [hidden]", "Enter [hidden], or open https://shop.example/in?token=[hidden]")
OLD = ("Code 481516", "Enter 481516, or open https://shop.example/in?token=[hidden]")


def code(**fields):
    return email(subject="Code 481516", text=TEXT, **fields)


def served(service, message, **query):
    content = body(service.http.get(service.path(message, "content"), params=query))
    listed = body(service.http.get("/v1/subjects", params={"ids": message["id"], **query}))
    assert listed["subjects"] == {message["id"]: content["subject"]}
    return content["subject"], content["text"]


def resend(service, message):
    return body(service.http.post(service.path(message, "resend")), 202)


def test_a_code_is_hidden_for_a_day_and_a_token_for_good(service):
    sent = service.send(code())
    service.advance(DAY - 1)
    assert served(service, sent) == HIDDEN
    service.advance(1)
    assert served(service, sent) == OLD


def test_a_code_that_could_still_be_sent_is_hidden(service):
    waiting, cancelled = (service.send(code(send_at=at(3 * DAY))) for _ in range(2))
    service.advance(2 * DAY)
    body(service.http.post(service.path(cancelled, "cancel")))
    assert [served(service, one) for one in (waiting, cancelled)] == [HIDDEN, HIDDEN]
    service.advance(DAY + 60)
    assert [served(service, one) for one in (waiting, cancelled)] == [HIDDEN, OLD]


def test_a_resend_is_unchanged_and_hides_the_code_in_every_copy_again(service):
    first = service.send(code())
    service.advance(60)
    second, third = resend(service, first), resend(service, first)
    service.advance(2 * DAY)
    family = [first, second, third, resend(service, third)]
    assert [served(service, one) for one in family] == [HIDDEN] * 4
    assert [copy.text for copy in service.copies()] == [TEXT] * 4
    service.advance(DAY)
    assert [served(service, one) for one in family] == [OLD] * 4


def test_a_code_is_hidden_while_its_fallback_could_go(service):
    body(service.http.put("/v1/pauses/sms"))
    sent = service.send(code(to="bounce@example.com", ttl_seconds=3 * DAY, fallback=sms(text=TEXT)))
    service.advance(DAY + 600)
    assert (service.state(sent), served(service, sent)) == ("bounced", HIDDEN)


def test_revealing_has_its_own_entries_and_never_serves_sensitive_content(service):
    sent, secret = service.send(code()), service.send(code(sensitive=True))
    assert served(service, sent, reveal="true") == ("Code 481516", TEXT)
    assert service.http.get(service.path(secret, "content"), params={"reveal": "true"}).status_code == 403
    assert body(service.http.get(f"/v1/subjects?ids={secret['id']}&reveal=true")) == {"subjects": {}}
    entries = [(one["action"], one["message_id"]) for one in service.items("/v1/audit")]
    assert entries == [("reveal_subjects", None), ("reveal_content", sent["id"])]
