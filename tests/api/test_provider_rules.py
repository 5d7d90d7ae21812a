"""A valid email is adjusted to its provider's rules, goes by another provider, or is refused at once."""

import io
from base64 import b64encode
from email.header import decode_header, make_header

import httpx
import pytest

from sendledger.message.settings import Settings
from sendledger_local.dev import running
from tests.support.service import ADA, body, email

CARRY_ALL = ["resend", "postmark", "sendgrid", "ses"]
EVERY = ["infrai", *CARRY_ALL]
PNG = b"\x89PNG\r\n\x1a\n"
INVITATION = b"BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nEND:VCALENDAR\r\n"
FORWARDED = b"From: bob@example.com\r\nSubject: Hi\r\n\r\nHello\r\n"
ROUTINE = {"Message-ID": "<1@shop.example>", "Date": "Tue, 04 Mar 2031 09:00:00 +0000", "X-Mailer": "cron"}
THREAD = {"In-Reply-To": "<0@shop.example>", "References": "<0@shop.example>\t<00@shop.example>"}


def file(filename, data=b"a,b\n", **fields):
    return {"filename": filename, "content": b64encode(data).decode(), **fields}


@pytest.fixture
def service(start_service):
    """Every provider can be pinned."""
    return start_service(email=EVERY)


def delivered(service, request):
    """The one copy of a request that arrives."""
    before = len(service.simulator.inbox)
    sent = service.send(request)
    service.advance(60)
    assert service.state(sent) == "delivered", (request.get("provider"), service.get(sent)["reason"])
    (copy,) = service.simulator.inbox[before:]
    return copy


def refused(service, request):
    problem = body(service.post(request), 422)
    return problem["code"], problem["field"]


def test_a_type_with_a_charset_goes_by_sendgrid_without_it(start_service):
    service = start_service(email=["sendgrid", "postmark"])
    copy = delivered(service, email(attachments=[file("a.csv", content_type="text/csv; charset=utf-8")]))
    assert (copy.provider, copy.attachments[0].content_type) == ("sendgrid", "text/csv")


@pytest.mark.parametrize("provider", EVERY)
def test_files_as_mail_programs_bring_them_arrive(service, provider):
    files = [
        file("a.csv", "Zoë".encode()),
        file("a.ics", INVITATION),
        file("latin.csv", "Zoë".encode("latin-1")),
        file("Übersicht 請求書.pdf", b"%PDF-1.7", content_type="application/octet-stream"),
        file("empty.log", b"", content_type="text/plain"),
        file("forwarded.eml", FORWARDED, content_type="message/rfc822"),
    ]
    arrived = delivered(service, email(attachments=files, provider=provider)).attachments
    assert [each.filename for each in arrived] == [each["filename"] for each in files]
    assert [each.data for each in arrived[-2:]] == [b"\n", FORWARDED]
    types = ["text/csv; charset=utf-8", "text/calendar; charset=utf-8; method=REQUEST", "text/csv"]
    if provider == "sendgrid":
        types = [each.partition(";")[0] for each in types]
    assert [each.content_type for each in arrived[:3]] == types


def test_an_empty_file_that_is_not_text_is_refused(service):
    assert refused(service, email(attachments=[file("a.pdf", b"")]))[0] == "invalid_attachment"


def test_a_forbidden_file_goes_by_a_provider_that_takes_it_or_is_refused_at_once(start_service):
    service = start_service(email=["resend", "ses", "postmark"])
    assert delivered(service, email(attachments=[file("app.JS")])).provider == "postmark"
    assert refused(service, email(attachments=[file("setup.exe")])) == ("unsupported_feature", "attachments")


@pytest.mark.parametrize("field", ["to", "also_to", "cc", "bcc", "reply_to", "from"])
def test_an_address_that_is_not_ascii_is_refused_at_once_where_none_takes_it(start_service, field):
    service = start_service(email=["resend", "postmark", "ses"])
    assert refused(service, email(**{field: "zoë@example.com"})) == ("unsupported_feature", field)


@pytest.mark.parametrize("provider", EVERY)
def test_routine_headers_never_stop_an_email(service, provider):
    kept = {"infrai": set(), "ses": {"X-Mailer"}}.get(provider, set(ROUTINE))
    assert set(delivered(service, email(headers=ROUTINE, provider=provider)).headers) == kept


@pytest.mark.parametrize("provider", CARRY_ALL)
def test_headers_of_a_thread_and_a_list_arrive(service, provider):
    headers = THREAD | {"List-Id": "Café für Zoë <cafe.example.com>", "X-Long": "ü" * 200, "X-Empty": ""}
    arrived = delivered(service, email(headers=headers, provider=provider)).headers
    for name, value in headers.items():
        assert str(make_header(decode_header(arrived.get(name, "")))).split() == value.split()


def test_a_long_thread_keeps_its_first_and_latest_references(service):
    ids = [f"<{number}@mail.shop.example>" for number in range(200)]
    first, *rest = (
        delivered(service, email(headers={"References": " ".join(ids)})).headers["References"].split()
    )
    assert (first, rest, len(rest) > 30) == (ids[0], ids[-len(rest) :], True)


@pytest.mark.parametrize("provider", CARRY_ALL)
def test_an_image_that_the_html_shows_by_its_name_is_inline(service, provider):
    files = [file("logo.png", PNG), file("a.png", PNG), file("b.png", PNG, content_id="<b@shop>")]
    html = "<img src=\"cid:logo.png\"><img src='cid:b@shop'>"
    copy = delivered(service, email(html=html, attachments=files, provider=provider))
    assert [each.content_id for each in copy.attachments] == ["logo.png", None, "b@shop"]


def test_an_inline_file_and_reply_addresses_survive_the_queue_and_show_in_the_content(service):
    reply_to = ['"Help, Desk" <reply+AbC@example.com>', "sales@example.com", "SALES@example.com"]
    sent = service.send_async(email(reply_to=reply_to, attachments=[file("a.png", PNG, content_id="cid:a")]))
    service.advance(60)
    (copy,), content = service.simulator.inbox, body(service.http.get(service.path(sent, "content")))
    assert copy.reply_to == content["reply_to"] == ", ".join(reply_to[:2])
    assert (copy.attachments[0].content_id, content["attachments"][0]["content_id"]) == ("a", "a")


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"attachments": [file("a.png", PNG, content_id="a b")]}, "attachments.0.content_id"),
        ({"attachments": [file("a.png", PNG, content_id="a")] * 2}, "attachments.1.content_id"),
        (
            {"attachments": [file("a b.png", PNG)], "html": '<img src="cid:a%20b.png">'},
            "attachments.0.content_id",
        ),
        ({"attachments": [file("a.png", PNG, content_id="a")], "provider": "infrai"}, "attachments"),
        ({"reply_to": [ADA, "nobody"]}, "reply_to.1"),
    ],
)
def test_what_would_arrive_broken_is_refused(service, fields, problem):
    assert refused(service, email(**fields))[1] == problem


@pytest.mark.parametrize("provider", EVERY)
def test_an_address_is_sent_as_typed_and_found_without_case(service, provider):
    copy = delivered(service, email("Ada.Lovelace@example.com", provider=provider))
    assert copy.recipients[0].typed == "Ada.Lovelace@example.com"
    assert len(service.items(to="ada.lovelace@example.com")) == 1


def test_an_email_with_only_html_gets_a_text_part_and_one_with_text_keeps_it(service):
    html = '<p>Hi <b>Zoë</b></p><a href="https://shop.example/r?a=1&amp;b=2">Reset</a>.'
    assert (
        delivered(service, email(text=None, html=html)).text
        == "Hi Zoë\n\nReset ( https://shop.example/r?a=1&b=2 )."
    )
    assert delivered(service, email(html=html)).text == "Hello there"
    assert delivered(service, email(text=None, html='<img src="https://shop.example/a.png">')).text is None


def test_the_local_stack_carries_ordinary_email_and_keeps_its_magic_recipients():
    ordinary = {"cc": ["bounce@example.com"], "bcc": ["Cy@example.com"], "headers": ROUTINE | THREAD}
    ordinary |= {"reply_to": [ADA, "b@example.com"], "attachments": [file("a.png", PNG, content_id="a")]}
    settings = Settings(send_timeout_seconds=1)
    with (
        running(settings, frozen_clock=True, log=io.StringIO()) as url,
        httpx.Client(base_url=url, timeout=60) as http,
    ):
        names = ("ada", "timeout", "ratelimit", "refuse")
        sent = [
            body(http.post("/v1/messages", json=email(f"{to}@example.com", **ordinary)), 202) for to in names
        ]
        assert [each["state"] for each in sent] == ["accepted", "unresolved", "queued", "rejected"]
        body(http.post("/_dev/advance", json={"seconds": 600}))
        ended = [body(http.get(f"/v1/messages/{each['id']}")) for each in sent]
        inbox = body(http.get("/_dev/inbox"))["items"]
    assert [each["state"] for each in ended] == ["delivered"] * 3 + ["rejected"]
    assert [one["state"] for one in ended[0]["recipients"]] == ["delivered", "bounced", "delivered"]
    assert (len(inbox), inbox[0]["bcc"], inbox[0]["attachments"][0]["content_id"]) == (
        3,
        ["Cy@example.com"],
        "a",
    )
