"""The console over HTTP. What only a browser can show is in test_browser.py."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from sendledger_cli.console.app import Console
from sendledger_client import Client
from sendledger_local.gateway import Gateway
from sendledger_local.loopback import LoopbackServer
from tests.support.service import ADA, BOB, PHONE, at, email, sms

MARKUP = '"><script>alert(1)</script>'


@pytest.fixture
def web(console):
    with httpx.Client(base_url=console, follow_redirects=True, trust_env=False) as client:
        yield client


def form(page, action):
    """The hidden fields of the form that posts there."""
    inside = re.search(rf'<form method="post" action="{action}">(.*?)</form>', page.text, re.DOTALL)[1]
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', inside))


def test_every_page_opens_on_an_empty_stack(web, service):
    for path in ("/", "/messages", "/attention", "/suppressions", "/runs", "/console.css"):
        assert web.get(path).status_code == 200, path
    assert web.get("/inbox").status_code == 404
    assert "Nothing has been sent" in service.http.get("/inbox").text


def test_search_takes_an_address_a_number_or_either_id(web, service):
    message, text = service.send(email()), service.send(sms())
    for query, wanted, unwanted in [
        (" Ada <ADA@example.com>", message, text),
        (message["id"], message, text),
        (message["provider_message_id"], message, text),
        ("+1 (202) 555-0142", text, message),
    ]:
        found = web.get("/messages", params={"q": query}).text
        assert f'href="/messages/{wanted["id"]}"' in found
        assert unwanted["id"] not in found
    assert "country code" in web.get("/messages", params={"q": "202 555 0142"}).text
    assert "No messages were found" in web.get("/messages", params={"q": "nothing"}).text


def test_the_overview_charts_outcomes_and_time_to_verdict(web, service):
    for to in (ADA, BOB, "bounce@example.com"):
        service.send(email(to))
    service.advance(60)
    page = web.get("/").text
    assert "4 Mar: 2 delivered" in page
    assert "4 Mar: 1 not delivered" in page
    assert re.search(r"median \d+ s, of the latest 3", page)


def test_users_text_stays_text_on_every_page(web, service):
    message = service.send(email(subject=MARKUP, text=MARKUP, tags={MARKUP: MARKUP}, metadata={"a": MARKUP}))
    service.http.put(f"/v1/suppressions/{BOB}", json={"reason": MARKUP})
    pages = [web.get(f"/messages/{message['id']}"), web.get("/suppressions"), service.http.get("/inbox")]
    for page in [*pages, web.get("/messages", params={"q": MARKUP})]:
        assert "&lt;script&gt;" in page.text
        assert "<script" not in page.text


def test_sensitive_content_is_not_shown(web, service):
    message = service.send(sms(text="Code 480151", sensitive=True))
    service.advance(60)
    page = web.get(f"/messages/{message['id']}")
    assert (page.status_code, "delivered" in page.text) == (200, True)
    assert "480151" not in page.text
    assert "Resend" not in page.text


def test_a_resend_form_sent_twice_makes_one_message(web, service):
    message = service.send(email("noreceipt@example.com"))
    service.advance(7 * 3600, drain=False)
    service.advance(0)
    action = f"/messages/{message['id']}/resend"
    fields = form(web.get("/attention"), action)
    assert web.post(action, data=fields).url == web.post(action, data=fields).url
    assert len(service.copies("noreceipt@example.com")) == 2


def test_cancel_suppress_and_remove(web, service):
    message = service.send(email(send_at=at(3600)))
    page = f"/messages/{message['id']}"
    web.post(f"{page}/cancel", data=form(web.get(page), f"{page}/cancel"))
    assert service.state(message) == "cancelled"
    added = web.post(
        "/suppressions", data=form(web.get("/suppressions"), "/suppressions") | {"address": PHONE}
    )
    assert service.is_suppressed(PHONE)
    removed = web.post("/suppressions/remove", data=form(added, "/suppressions/remove"))
    assert f"{PHONE} is not suppressed" in removed.text


def test_a_button_that_lifts_several_entries_says_so(service, web):
    for query, reason in (("", "complaint"), ("", "hard_bounce"), ("?topic=digest", "opt_out")):
        service.http.put(f"/v1/suppressions/{ADA}{query}", json={"reason": reason})
    page = web.get("/suppressions").text
    assert (page.count(">Remove all 2<"), page.count(">Remove<")) == (2, 1)


def test_only_the_consoles_own_forms_can_act(web, service):
    fields = form(web.get("/suppressions"), "/suppressions") | {"address": ADA}
    for data, headers in [
        (fields | {"token": "é"}, {}),
        ({"address": ADA}, {}),
        (fields, {"Origin": "https://example.com"}),
        (fields, {"Host": "example.com"}),
    ]:
        assert web.post("/suppressions", data=data, headers=headers).status_code == 403
    assert not service.is_suppressed(ADA)


def test_a_support_key_reads_every_page_without_content_and_changes_nothing(service):
    message = service.send(email(text="Private words"))
    key = service.stack.runtime.store.keys.create("desk", ["support"], service.clock.now())
    endpoint = Gateway(service.stack.routes, service.clock, api_id="keys")
    with LoopbackServer(endpoint.handle) as api, Client(api.url, key=key) as client:
        console = Console(client)
        for path in ("/", "/messages", f"/messages/{message['id']}", "/attention", "/runs", "/suppressions"):
            status, _, page = console.handle("GET", path, {}, b"")
            assert (status, b"Private words" in page) == (200, False), path
        token = re.search(rb'name="token" value="([^"]+)"', page)[1]
        assert console.handle("POST", "/suppressions", {}, b"address=a@example.com&token=" + token)[0] == 403
    assert not service.is_suppressed("a@example.com")


def test_the_command_serves_until_it_is_interrupted(service):
    command = [Path(sys.executable).with_name("sendledger"), "console", "--url", service.url, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"is at (\S+)", process.stdout.readline())[1]
            assert "The last 30 days" in httpx.get(url, trust_env=False).text
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_an_address_shows_each_of_its_entries_and_an_unsubscribe_is_removed_alone(web, service):
    for topic in ("digest", "offers"):
        service.http.put(f"/v1/suppressions/{ADA}?topic={topic}")
    page = web.get("/suppressions", params={"address": ADA})
    assert "(digest)" in page.text
    left = web.post("/suppressions/remove", data=form(page, "/suppressions/remove"))
    assert ("(digest)" in left.text, "(offers)" in left.text) == (False, True)
