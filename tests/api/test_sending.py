"""What one send attempt can return, and what follows from each answer."""

from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.support.service import ADA, BOB, PHONE, START, at, body, elapsed, email, sms

MINUTE, HOUR, DAY = 60, 3600, 86400


def states(message):
    return [entry["type"] for entry in message["timeline"]]


def test_an_email_is_accepted_at_once_and_delivered_at_the_first_poll(service):
    request = email(
        "Ada <ada@example.com>", html="<p>Hi</p>", tags={"kind": "welcome"}, metadata={"n": [1, None]}
    )
    sent = service.send(request)
    [copy] = service.copies()
    assert (copy.subject, copy.text, copy.html) == ("Welcome", "Hello there", "<p>Hi</p>")
    assert (sent["to"], sent["state"], sent["reason"], sent["attempts"]) == (ADA, "accepted", None, 1)
    assert (sent["provider"], sent["provider_message_id"]) == ("infrai", copy.ids[0])
    assert (elapsed(sent["next_action_at"]), elapsed(sent["expires_at"])) == (30, DAY)

    service.advance(30)

    message = service.get(sent)
    assert (message["state"], message["polls"]) == ("delivered", 1)
    assert (message["tags"], message["metadata"]) == ({"kind": "welcome"}, {"n": [1, None]})
    assert states(message).index("accepted") < states(message).index("delivered")
    times = [elapsed(entry["at"]) for entry in message["timeline"]]
    assert times == sorted(times)


def test_a_delivered_sms_has_no_work_left(service):
    sent = service.send(sms())
    service.advance(4 * DAY)
    message = service.get(sent)
    assert (message["state"], message["segments"], message["next_action_at"]) == ("delivered", 1, None)
    assert service.call_times("read") == [30]


def test_plain_text_also_goes_as_escaped_html(service):
    service.send(email(text="Tom & Jo <shop>"))
    assert "Tom &amp; Jo &lt;shop&gt;" in service.copies()[0].html


@pytest.mark.parametrize("retry_after", [120, formatdate(START + 120, usegmt=True)])
def test_a_rate_limited_send_waits_as_long_as_the_provider_asks(service, retry_after):
    service.simulator.fail_next("rate_limit", retry_after=retry_after)
    sent = service.send(email())
    assert sent["state"] == "queued"
    service.advance_to(119.9)
    assert not service.copies()
    service.advance_to(120)
    assert (service.state(sent), len(service.copies())) == ("accepted", 1)


@pytest.mark.parametrize(
    ("fault", "nominal"),
    [
        ("rate_limit", [2, 4, 8, 16, 32, 64, *[120] * 6]),
        ("refuse_connect", [2, 4, 90, *[60] * 9]),  # After three failures, each is a trial, made by a run.
    ],
)
def test_retries_back_off_from_two_seconds(service, fault, nominal):
    service.simulator.fail_next(fault, times=12)
    sent = service.send(sms())
    service.run_as_deployed(14 * MINUTE)
    times = service.call_times("send")
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert all(most / 2 <= round(wait, 3) <= most for wait, most in zip(waits, nominal, strict=True)), waits
    assert (service.state(sent), len(service.copies(PHONE))) == ("delivered", 1)


@pytest.mark.parametrize("fault", ["revoked_key", "no_credit"])
def test_an_account_problem_keeps_the_message_until_it_is_mended(service, fault):
    service.simulator.fail_next(fault, times=None)
    sent = service.send(sms())
    service.advance(40 * MINUTE)
    assert service.outcome(sent) == ("queued", "provider_account")
    assert service.metric("ProviderAccount") > 0
    service.simulator.mend()
    service.advance(15 * MINUTE)
    assert len(service.copies(PHONE)) == 1


def test_with_no_providers_a_message_stays_queued_and_says_why(service):
    service.use_document({})
    sent = service.send(email())
    assert (sent["state"], sent["reason"]["code"]) == ("queued", "provider_not_configured")
    assert service.metric("ProviderAccount") > 0
    service.configure()
    service.advance(16 * MINUTE)
    assert service.state(sent) == "delivered"


def test_a_permanent_refusal_ends_the_message_after_one_attempt(service):
    service.simulator.fail_next("refuse")
    sent = service.send(email())
    service.advance(2 * DAY)
    assert sent["state"] == service.state(sent) == "rejected"
    assert len(service.calls("send")) == 1


def test_a_recipient_that_the_provider_blocks_joins_our_list(service):
    service.simulator.fail_next("suppressed")
    assert service.send(email())["state"] == "suppressed"
    assert service.is_suppressed(ADA)


def test_a_message_can_go_until_its_time_to_live_ends_and_not_after(service):
    service.simulator.fail_next("rate_limit", to=ADA, retry_after=59)
    service.simulator.fail_next("rate_limit", to=BOB, retry_after=61)
    in_time, too_late = (service.send(email(to, ttl_seconds=60)) for to in (ADA, BOB))
    service.advance_to(59.5)
    assert (service.state(in_time), service.state(too_late)) == ("accepted", "queued")
    service.advance_to(61)
    assert service.state(too_late) == "expired"
    assert not service.copies(BOB)


def test_a_message_whose_time_ran_out_in_a_scheduler_outage_is_not_sent_late(service):
    sent = service.send_async(email())
    service.advance(DAY + 1, drain=False)
    service.advance(0)
    assert service.state(sent) == "expired"
    assert not service.calls("send")


def test_what_is_left_of_the_time_to_live_goes_to_the_provider(start_service):
    service = start_service(sms=["twilio"])
    service.simulator.fail_next("rate_limit", retry_after=100)
    service.send(sms(ttl_seconds=600, send_at=at(50)))
    service.advance(150)
    assert service.copies(PHONE)[0].validity_seconds == 500


@pytest.mark.parametrize(("fault", "end"), [("rate_limit", "rejected"), ("timeout_before", "unknown")])
def test_the_attempt_cap_ends_a_message_truthfully(start_service, fault, end):
    service = start_service(max_attempts=3)
    service.simulator.fail_next(fault, to=PHONE, times=None)
    sent = service.send(sms())
    service.advance(7 * HOUR)
    assert (service.state(sent), len(service.calls("send"))) == (end, 3)


def test_a_staging_stack_reaches_only_its_allowed_recipients(start_service):
    service = start_service(allowed_recipients="Ada@Example.com, @example.org, +1 202 555 0142, +15555555555")
    for request in (email("ADA@example.com"), email("anyone@example.org"), sms()):
        assert service.send(request)["state"] == "accepted"
    for request in (
        email(BOB),
        email("bob@mail.example.org"),
        email("ada+x@example.com"),
        sms("+12025550143"),
    ):
        assert service.outcome(service.send(request)) == ("rejected", "recipient_not_allowed")
    queued = service.send_async(email(BOB))
    service.advance(0)
    assert service.outcome(queued) == ("rejected", "recipient_not_allowed")
    assert len(service.calls("send")) == 3


def test_content_is_served_as_it_was_sent(service):
    sent = service.send(email(html="<p>Hi</p>", **{"from": "Help <help@example.com>"}))
    content = body(service.http.get(service.path(sent, "content")))
    assert (content["subject"], content["text"], content["html"]) == ("Welcome", "Hello there", "<p>Hi</p>")
    assert content["from"] == service.copies()[0].sender == "Help <help@example.com>"


def test_content_shows_the_sender_used_and_each_attachments_guessed_type(service):
    names = ["Report.XLSX", "rows.csv.gz", "invite.ics", "//[x.pdf", "notes"]
    sent = service.send(email(attachments=[{"filename": name, "content": "aGk="} for name in names]))
    content = body(service.http.get(service.path(sent, "content")))
    assert content["from"] == "Shop <hello@example.com>"
    assert [one["content_type"].rpartition(".")[2] for one in content["attachments"]] == [
        "sheet",
        "application/gzip",
        "text/calendar",
        "application/pdf",
        "application/octet-stream",
    ]
