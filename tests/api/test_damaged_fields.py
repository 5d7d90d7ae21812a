"""Fields that an editor, a serializer or a habit has changed give what was meant, or a refusal."""

import base64
import json

import pytest

from tests.support.service import ADA, BOB, PHONE, body, email, running_service, sms

PNG = b"\x89PNG\r\n\x1a\n" + b"\xfb\xef\xbe\xff" * 60
ENCODED = base64.b64encode(PNG).decode()
WRAPPED = base64.encodebytes(PNG).decode()


@pytest.fixture(scope="module")
def shared(emulator, renderer):
    with running_service(emulator, renderer, email=("postmark",)) as service:
        yield service


def attached(content, filename="logo.png"):
    return email(attachments=[{"filename": filename, "content": content}])


def in_base64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("request_body", "field", "cause"),
    [
        (email(ttl_seconds=300, fallback=sms(after_seconds=400)), "fallback.after_seconds", "ttl_seconds"),
        (email(ttl_seconds=300, fallback=sms(after_seconds=300)), "fallback.after_seconds", "ttl_seconds"),
        (email(fallback=sms(after_seconds=120_000)), "fallback.after_seconds", "86400 s"),
        (email(ttl_seconds="300"), "ttl_seconds", "no quotes"),
        (email(ttl_seconds=300.0), "ttl_seconds", "no decimal point"),
        (email(sensitive="false"), "sensitive", "no quotes"),
        (email(template="any", variables='{"a": 1}'), "variables", "inside a string"),
        (sms(text="\ufeff\u200b"), "text", "needs `text`"),
        (email(text="Hi".encode("utf-16-le").decode()), "text", "UTF-16"),
        (email(text=str(b"Hello\n")), "text", "Decode"),
        (email(subject="[object Promise]"), "subject", "JavaScript"),
        (email(html=json.dumps('<html lang="en">\n</html>')), "html", "twice"),
        (email(html="&lt;!DOCTYPE html&gt;&lt;p&gt;Hi"), "html", "escaped"),
        (attached(ENCODED.replace("+", " ")), "attachments.0.content", "form decoding"),
        (attached(in_base64(ENCODED.encode())), "attachments.0.content", "twice"),
        (attached(in_base64(PNG.decode(errors="replace").encode())), "attachments.0.content", "as bytes"),
        (attached(in_base64(PNG.decode("latin-1").encode())), "attachments.0.content", "as bytes"),
        (attached(ENCODED.rstrip("=")), "attachments.0.content", "= signs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_refusal_names_the_field_and_the_cause(shared, request_body, field, cause):
    problem = body(shared.post(request_body), 422)
    assert problem["field"] == field
    assert cause in problem["detail"]


@pytest.mark.parametrize(
    ("content", "filename"),
    [
        (WRAPPED, "logo.png"),
        (WRAPPED.replace("\n", " "), r"C:\Users\ada\logo.png"),
        (base64.urlsafe_b64encode(PNG).decode(), "/home/ada/logo.png"),
        (f"data:image/png;base64,{ENCODED}", "./logo.png"),
    ],
    ids=["wrapped", "echoed", "URL-safe", "data URL"],
)
def test_a_file_arrives_whole_under_its_own_name(shared, content, filename):
    before = shared.bucket_objects().keys()
    sent = shared.send(attached(content, filename))
    [file] = body(shared.http.get(shared.path(sent, "content")))["attachments"]
    assert (file["filename"], file["content_type"]) == ("logo.png", "image/png")
    assert [data for key, data in shared.bucket_objects().items() if key not in before] == [PNG]


def test_what_an_editor_hides_in_a_text_does_not_triple_its_price(shared):
    sent = shared.send(sms(text="\ufeffCafe\u0301\v" + "x" * 150))
    assert (sent["segments"], shared.copies(PHONE)[-1].text) == (1, "Café\n" + "x" * 150)


def test_a_second_to_is_not_dropped_in_silence(shared):
    request = json.dumps(email()).replace("{", f'{{"to": "{BOB}", ', 1)
    assert "`to` twice" in body(shared.http.post("/v1/messages", content=request), 400)["detail"]
    assert shared.send(email(metadata={"to": BOB}))["to"] == ADA


@pytest.mark.parametrize(
    ("html", "mend"),
    [
        ("{{ name | default(“there”) }}", "straight quotes"),
        ("{{&nbsp;name }}", "&nbsp;"),
        ("{% if n &gt; 1 %}s{% endif %}", "&lt;"),
        ("{{ n – 1 }}", "plain hyphen"),
        ("{{ \u200bname }}", "invisible"),
        ("{{#if name}}Hi{{/if}}", "{% if name %}"),
        ('<a href="%7B%7B%20url%20%7D%7D">Go</a>', "percent-encoded"),
        ("<span>{</span><span>{ name }}</span>", "between the braces"),
    ],
)
def test_a_template_that_an_editor_has_changed_is_refused_with_the_mend(shared, html, mend):
    reply = shared.http.put("/v1/templates/note", json={"channel": "email", "subject": "Hi", "html": html})
    assert mend in body(reply, 422)["detail"]
