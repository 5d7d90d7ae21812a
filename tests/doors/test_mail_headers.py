"""The rules for `X-Sendledger-*` headers, which Django, SMTP and Resend's API share."""

import pytest

from sendledger_contract.errors import Problem
from sendledger_contract.mail_headers import split_headers


def test_our_headers_become_fields_and_the_others_stay():
    fields, others = split_headers(
        [
            ("X-Sendledger-Idempotency-Key", " order-17 "),
            ("x-sendledger-topic", "digest"),
            ("X-Order", "17"),
            ("X-SENDLEDGER-ESSENTIAL", "No"),
            ("X-Sendledger-Sensitive", "True"),
            ("X-Sendledger-Sensitive", "1"),
        ]
    )
    assert fields == {"idempotency_key": "order-17", "topic": "digest", "essential": False, "sensitive": True}
    assert others == [("X-Order", "17")]


@pytest.mark.parametrize(
    ("values", "tags"),
    [
        (["kind=receipt", "shop = eu"], {"kind": "receipt", "shop": "eu"}),
        (["kind=receipt, shop=eu,"], {"kind": "receipt", "shop": "eu"}),
        (["sizes=s,m, query=a=b"], {"sizes": "s,m", "query": "a=b"}),
        (["welcome, trial"], {"welcome": "", "trial": ""}),
    ],
)
def test_tags(values, tags):
    assert split_headers(("X-Sendledger-Tag", value) for value in values) == ({"tags": tags}, [])


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("X-Sendledger-Sensitve", ["true"], "is not known"),
        *(("X-Sendledger-Ttl", [ttl], "number of seconds") for ttl in ("0", "5m", "-1", "²", "2592001")),
        ("X-Sendledger-Ttl", ["60", "90"], "given twice"),
        ("X-Sendledger-Essential", ["maybe"], "takes true or false"),
        ("X-Sendledger-Sensitive", ["true", "false"], "is given twice"),
        ("X-Sendledger-Idempotency-Key", ["a", "b"], "is given twice"),
        ("X-Sendledger-Idempotency-Key", [" "], "is empty"),
        ("X-Sendledger-Idempotency-Key", ["k" * 256], "up to 255"),
        ("X-Sendledger-Idempotency-Key", ["bestellung-ü"], "ASCII"),
        ("X-Sendledger-Tag", ["=receipt"], "takes name=value"),
        ("X-Sendledger-Tag", ["kind=a", "kind=b"], "gives kind twice"),
    ],
)
def test_a_wrong_header_is_refused_by_name(name, values, cause):
    with pytest.raises(Problem) as refused:
        split_headers((name, value) for value in values)
    assert (refused.value.code, refused.value.field) == ("invalid_header", f"headers.{name}")
    assert refused.value.detail.startswith(name)
    assert cause in refused.value.detail
