"""An operator's levers, and the local stack's switch."""

import shlex

import pytest

from tests.cli.command import sendledger
from tests.console.reader import Reader
from tests.support.service import PHONE, body, email, sms


@pytest.fixture
def service(start_service):
    return start_service(email=["postmark", "sendgrid"])


def in_doubt(service, times=1, **fields):
    service.simulator.fail_next("timeout_before", times=times)
    return service.send(email(**fields))


def test_an_admin_pauses_a_provider_and_support_sees_who_when_and_why(web, service, serve_console):
    page = web.open("/pauses").press("Pause now", channel="all", provider="postmark", reason="<b>Slow</b>")
    assert service.send(email())["provider"] == "sendgrid"
    actor = service.items("/v1/audit")[0]["actor"]
    assert page.rows() == [f"Email by postmark <b>Slow</b> {actor} 4 Mar 2031, 09:00:00 Resume"]
    seen = Reader(serve_console(service, "support")).open("/pauses")
    assert "Sending by postmark is paused for email." in seen.notices
    assert f"Paused by {actor} on 4 Mar 2031 at 09:00:00 UTC: <b>Slow</b>" in seen.notices
    assert (seen.buttons, seen.all("b")) == ([], [])
    assert "Nothing is paused." in page.press("Resume").text


def test_the_hint_for_a_paused_provider_resumes_it(web, service):
    service.http.put("/v1/pauses/all?provider=postmark")
    [hint] = [words for words in web.open("/runs").all("aside//code") if "resume" in words]
    sendledger(*shlex.split(hint)[1:])
    assert body(service.http.get("/v1/pauses"))["items"] == []


def test_a_misspelt_provider_pauses_nothing_and_keeps_what_was_typed(web):
    page = web.open("/pauses").press("Pause now", channel="all", provider="postmrk", reason="Slow")
    assert (page.status, page.value("reason"), page.rows()) == (422, "Slow", [])
    assert "It was not paused." in page.text


def test_send_anyway_warns_first_and_one_form_makes_one_repeat(web, service):
    message = in_doubt(service, times=2, on_unknown="hold")
    overview = web.open("/")
    assert "1 message is in doubt." in overview.text
    assert len(overview.follow("See what is in doubt").rows()) == 1
    asked = web.message(message).press("Send anyway…")
    assert "it may arrive twice" in asked.text
    assert "never be repeated" in asked.text
    assert len(service.calls("send")) == 1
    page = [asked.press("Send anyway") for _ in range(2)][-1]
    assert (service.state(message), len(service.calls("send"))) == ("unresolved", 2)
    assert "An operator said to send it anyway" in page.text
    assert "Sent a message in doubt anyway" in page.text
    done = page.press("Send anyway…").press("Send anyway")
    assert (len(service.copies()), "Send anyway…" in done.buttons) == (1, False)


def test_a_lost_answer_to_send_anyway_is_said_to_be_one(web, service, wire):
    asked = web.message(in_doubt(service)).press("Send anyway…")
    wire.answers_lost = ("/send-anyway",)
    assert "may or may not have been sent again" in asked.press("Send anyway").text
    asked.press("Send anyway")
    assert len(service.copies()) == 1


def test_send_anyway_is_offered_only_to_an_admin_and_only_where_it_can_work(web, service, serve_console):
    message = in_doubt(service)
    assert Reader(serve_console(service, "support")).message(message).buttons == []
    service.http.post(service.path(message, "cancel"))
    assert "Send anyway…" not in web.message(message).buttons


@pytest.mark.parametrize("seconds", [0, 90], ids=["not started", "waiting"])
def test_where_only_the_fallback_is_left_it_can_be_cancelled(web, service, seconds):
    service.http.put("/v1/pauses/sms")
    message = service.send(email("noreceipt@example.com", fallback=sms(after_seconds=60)))
    service.advance(seconds)
    page = web.message(message).press("Cancel its fallback")
    assert (page.status, "Cancel its fallback" in page.buttons) == (200, False)
    service.http.delete("/v1/pauses/sms")
    service.advance(120)
    assert service.copies(PHONE) == []


def test_the_local_console_breaks_a_provider_and_mends_it(service):
    local = Reader(service.url)
    page = local.open("/rehearsal").press("Break postmark", fault="bad_key")
    assert service.send(email())["provider"] == "sendgrid"
    assert "An outage is being rehearsed." in local.open("/messages").text
    assert page.press("Break sendgrid", fault="flood").status == 422
    page.press("Mend postmark")
    assert service.items("/_dev/faults") == []
    assert "rehearsed" not in local.open("/messages").text


def test_no_other_console_has_the_switch(web):
    assert (web.open("/rehearsal").status, "Rehearsal" in web.open("/").text) == (404, False)
