"""Input as people type it gives the clean result, or a 4xx that names the cause and stores nothing."""

import base64
import json
import random

import pytest

from tests.support.service import ADA, PHONE, body, email, running_service, sms

KB = 1024


@pytest.fixture(scope="module")
def shared(emulator, renderer):
    with running_service(emulator, renderer) as service:
        yield service


@pytest.fixture
def untouched(shared):
    """For a request that must leave no trace."""
    before = shared.table_items(), len(shared.simulator.calls)
    yield shared
    assert (shared.table_items(), len(shared.simulator.calls)) == before


def problem_in(reply):
    assert reply.is_client_error, reply.text
    assert reply.headers["Content-Type"].startswith("application/problem+json")
    problem = reply.json()
    assert (problem["status"], bool(problem["code"]), bool(problem["detail"])) == (
        reply.status_code,
        True,
        True,
    )
    return problem


@pytest.mark.parametrize(
    ("request_body", "field", "cause"),
    [
        (email("ada"), "to", "not an email address"),
        (email("zo\ufffd@example.com"), "to", "wrong encoding"),
        (email("a@b@c" + "(" * 900), "to", "not an email address"),
        (email(""), "to", "not an email address"),
        (email(PHONE), "to", "not an email address"),
        (email([ADA, "gone@example.com"]), "to", "one recipient"),
        (email("ok@example.com, gone@example.com"), "to", "one recipient"),
        (email("ok@example.com; Gone <gone@example.com>"), "to", "one recipient"),
        (email("ada@example.com\r\nBcc: bob@example.com"), "to", "line break"),
        (sms("202 555 0142"), "to", "country code"),
        (sms("+12025550142, +12025550143"), "to", "one recipient"),
        (sms("+1202555"), "to", "not a phone number"),
        (sms(ADA), "to", "not a phone number"),
        (email(subject="Build failed\r\nsee log"), "subject", "line break"),
        (email(subject=None), "subject", ""),
        (email(text=None), "text", ""),
        (sms(text=""), "text", ""),
        (sms(text="x" * 1601), "text", "1600"),
        (sms(subject="Hi"), "subject", ""),
        (sms(html="<p>Hi</p>"), "html", ""),
        (email(copy_to="bob@example.com"), "copy_to", ""),
        (email(channel="fax"), "channel", "email"),
        (email(headers={"X-Note": "a\nBcc: bob@example.com"}), "headers", "line break"),
        *[
            (email(headers={name: "bob@example.com"}), f"headers.{name}", "cannot be set")
            for name in ("Bcc", "cC", "To", "From", "Resent-To", "Content-Type", "MIME-Version")
        ],
        (email(reply_to="a@example.com, b@example.com"), "reply_to", ""),
        (email(**{"from": "not an address"}), "from", ""),
        (email(attachments=[{"filename": "a.txt", "content": "not base64!"}]), "attachments", "base64"),
        (email(tags={"n": 1}), "tags", "string"),
        (email(metadata=[1]), "metadata", ""),
        (email(ttl_seconds=0), "ttl_seconds", ""),
        (email(ttl_seconds=True), "ttl_seconds", ""),
        (email(on_unknown="retry"), "on_unknown", "verify"),
        (email(provider="postmark"), "provider", ""),
        (email(template="missing"), "template", ""),
        (email(send_at="2031-03-05T09:00:00"), "send_at", ""),
        (email(send_at="9999-12-31T23:59:59-14:00"), "send_at", "90 days"),
        (email(send_at=1930000000), "send_at", "offset"),
        (sms(budget="undefined"), "budget", ""),
        (email(fallback=email()), "fallback", ""),
        (email(fallback=sms("555 0142")), "fallback.to", "country code"),
        (email(fallback=sms(fallback=email())), "fallback.fallback", ""),
        (email(fallback=sms(template="missing")), "fallback.template", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_field_is_named(untouched, request_body, field, cause):
    problem = problem_in(untouched.post(request_body))
    assert problem["field"].startswith(field)
    assert cause in problem["detail"].lower()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"null",
        b"[]",
        b"{",
        b"\xff",
        b"[" * 100_000,
        json.dumps(email(text="\ud800")).encode(),
        json.dumps(email(metadata={"n": float("nan")})).encode(),
    ],
    ids=["empty", "null", "list", "cut short", "not UTF-8", "deep", "lone surrogate", "NaN"],
)
def test_a_body_that_is_no_request_is_refused(untouched, content):
    headers = {"Content-Type": "application/json"}
    problem_in(untouched.http.post("/v1/messages", content=content, headers=headers))


@pytest.mark.parametrize(
    "path",
    [
        "/v1/messages?limit=0",
        "/v1/messages?limit=many",
        "/v1/messages?state=lost",
        "/v1/messages?since=yesterday",
        "/v1/messages?to=nobody",
        "/v1/messages?cursor=nonsense",
        "/v1/messages?cursor=" + base64.urlsafe_b64encode(b'{"pk": 1}').decode(),
        "/v1/messages/nonsense",
        "/v1/messages/msg_aaaaaaaaaaaaaaaaaaaaaa",
        "/v1/messages/" + "x" * 3000,
        "/v1/suppressions?address=nobody",
        "/v1/suppressions?address=%FF",
        "/v1/suppressions?cursor=nonsense",
        "/v1/templates/" + "x" * 3000,
        "/v1/drain/runs?cursor=nonsense",
    ],
    ids=lambda path: path[:40],
)
def test_a_wrong_path_or_query_is_refused(untouched, path):
    problem_in(untouched.http.get(path))


def test_the_size_limit_is_in_bytes_and_is_stated(untouched):
    reply = untouched.post(email(text="€" * 200_000, html="€" * 150_000))
    assert reply.status_code == 413
    assert str(1024 * KB) in problem_in(reply)["detail"].replace(",", "")


def test_addresses_as_people_type_them_come_to_one_spelling(service):
    for request, clean in (
        (email(" ADA@Example.COM "), ADA),
        (email('"Lovelace, Ada" <ada@example.com>'), ADA),
        (email("Ada+Shop@example.com"), "ada+shop@example.com"),
        (email("ada@Bücher.example"), "ada@xn--bcher-kva.example"),
        (sms("+1 (202) 555-0142"), PHONE),
        (sms("+1.202.555.0142"), PHONE),
    ):
        assert service.send(request)["to"] == service.simulator.inbox[-1].to == clean


def test_json_that_reaches_the_function_in_base64_is_an_ordinary_send(service):
    content = json.dumps(email(text="Grüße"), ensure_ascii=False).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}  # What `curl -d` says by default.
    assert (
        body(service.http.post("/v1/messages", content=content, headers=headers), 202)["state"] == "accepted"
    )
    assert service.copies()[0].text == "Grüße"


def test_a_body_past_the_tables_item_limit_is_stored_and_sent_whole(service):
    sent = service.send_async(email(text="€" * 150_000))
    service.advance(0)
    assert service.state(sent) == "accepted"
    assert service.copies()[0].text == "€" * 150_000


def test_the_largest_message_leaves_room_for_every_later_update(service):
    noise = base64.b85encode(random.Random(0).randbytes(1024 * KB)).decode()  # It hardly compresses.
    request = email(
        text=noise[: 512 * KB],
        html=noise[512 * KB : 1024 * KB],
        subject="s" * 998,
        tags={f"{n:064}": "€" * 200 for n in range(20)},
        metadata={"note": noise[:16_000]},
    )
    service.simulator.fail_next("timeout_after")
    service.simulator.set_fate("hard_bounce")
    sent = service.send(request)
    service.advance(60)
    assert service.outcome(sent) == ("bounced", "hard_bounce")
    assert [(copy.text, copy.html) for copy in service.copies()] == [(request["text"], request["html"])]
    assert service.post(request | {"text": request["text"] + "x"}).status_code == 413
