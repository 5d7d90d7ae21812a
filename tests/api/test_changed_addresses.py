"""Addresses that a program, a word processor or an old habit has changed, and that could still parse."""

import pytest

from sendledger_contract.addresses import parse_address, parse_recipient, parse_sender
from sendledger_contract.errors import Problem
from tests.support.service import ADA, body, email, sms

GERMAN = "+491711234567"
MEANT = {
    "+491711234567.0": GERMAN,
    "+491711234567,00": GERMAN,
    "+49 (0)171/123 45 67": GERMAN,
    "+49 (0)33203/12345": "+493320312345",
    "+1202555.0000": "+12025550000",
    "+33 6.12.34.56.00": "+33612345600",
    "+39 (0)2 1234 5678": "+390212345678",
    "mailto:ada%2Bshop@example.com": "ada+shop@example.com",
    f"{ADA}<mailto:{ADA}>": ADA,
    "o'brien@example.com": "o'brien@example.com",
    "joão@example.com": "joão@example.com",
    "ユーザー@example.com": "ユーザー@example.com",
    "संपर्क@example.com": "संपर्क@example.com",
}
REFUSED = {
    "+49 171 1234567²": "footnote",
    "+49 171 1234567 (2)": "whole before its '('",
    "+49 171 1234567/8": "whole before its '/'",
    "+4.91711E+11": "scientific notation",
    "+49491711234567": "country code twice",
    "+39 (0)331 123456": "two different numbers",
    "0049 171 1234567": "00 is for dialling abroad, write +",
    "011 49 171 1234567": "011 is for dialling abroad, write +",
    "+0049 171 1234567": "in place of the 00",
    "o’brien@example.com": "right single quotation mark",
    "mary–jane@example.com": "en dash",
    "•ada@example.com": "bullet",
    "ofﬁce@example.com": "ligature",
    "ａｄａ@example.com": "fullwidth",
    "İNFO@example.com": "lower case",
    "zoÃ«@example.com": "wrong encoding",
    "ada%2Bshop@example.com": "escape for '+'",
}


@pytest.mark.parametrize("typed", MEANT)
def test_it_is_read_as_it_was_meant(typed):
    assert parse_recipient(typed, "to").value == MEANT[typed]


@pytest.mark.parametrize("typed", REFUSED)
def test_it_is_refused_with_the_cause(typed):
    with pytest.raises(Problem) as refusal:
        parse_recipient(typed, "to")
    assert REFUSED[typed] in refusal.value.detail


def test_a_sender_is_not_given_a_digit_too_many():
    senders = {
        "+491711234567.0": GERMAN,
        "+49 (0)171 1234567": GERMAN,
        "87654.0": "87654",
        "Shop 2.0": "Shop 2.0",
    }
    assert {typed: parse_sender(typed, "sms", "from") for typed in senders} == senders


def test_a_float_texts_the_number_as_it_was(start_service):
    service = start_service(sms_countries={"DE"})
    assert service.send(sms(f"{GERMAN}.0"))["to"] == GERMAN
    assert len(service.copies(GERMAN)) == 1


def test_a_garbled_address_is_not_sent_to_or_suppressed_but_can_be_looked_up_and_erased(service):
    garbled = "o’brien@example.com"
    service.put_template("hi", subject="Hi", text="Hi")
    refusals = [
        service.post(email(garbled)),
        service.post(email(reply_to=garbled)),
        service.post(sms(fallback=email(garbled))),
        service.http.post("/v1/templates/hi/preview", json={"to": garbled}),
        service.http.put(f"/v1/suppressions?address={garbled}"),
    ]
    assert [body(each, 422)["code"] for each in refusals] == ["invalid_address"] * len(refusals)
    assert parse_address(garbled, "to").value == garbled
    assert service.items(to=garbled) == []
    assert not service.is_suppressed(garbled)
    body(service.http.delete(f"/v1/recipients?address={garbled}"))
