"""Resend's Node SDK."""

import json

import pytest

from tests.support.resend_api import mail
from tests.support.service import ADA, BOB, at

PRELUDE = """
import { Resend } from "resend";
const resend = new Resend();
if (!resend.baseUrl.startsWith("http://127.0.0.1:")) throw new Error(resend.baseUrl);
const mail = JSON.parse(process.env.MAIL);
const show = ({ data, error }) => console.log(JSON.stringify(error ?? data));
"""


@pytest.fixture
def run(node, front):
    """Gives the data or the error of each call that the script shows."""

    def run_script(script, key=None):
        variables = {
            "RESEND_BASE_URL": f"{front.url}/resend",
            "RESEND_API_KEY": key or front.new_key("admin"),
        }
        printed = node(PRELUDE + script, MAIL=json.dumps(mail()), **variables)
        return [json.loads(line) for line in printed.splitlines()]

    return run_script


def test_a_retry_after_a_lost_reply_sends_one_copy(service, front, run):
    front.replies_to_lose = 1
    lost, sent, got = run("""
        const attachments = [{ filename: "a.dat", content: Buffer.from([0, 200, 255]) }];
        const send = () => resend.emails.send(
          { ...mail, replyTo: "help@example.com", attachments }, { idempotencyKey: "welcome/17" });
        show(await send());
        const sent = await send();
        show(sent);
        show(await resend.emails.get(sent.data.id));
    """)
    service.advance(600)
    [copy] = service.copies(ADA)
    assert (lost["name"], lost["statusCode"]) == ("application_error", None)
    assert (got["id"], got["last_event"], got["reply_to"]) == (sent["id"], "sent", ["help@example.com"])
    assert copy.attachments[0].data == bytes([0, 200, 255])


def test_a_batch_goes_once_through_a_lost_reply(service, front, run):
    front.replies_to_lose = 1
    lost, sent = run(f"""
        const emails = [mail, {{ ...mail, to: "nobody" }}, {{ ...mail, to: ["{BOB}"] }}];
        const options = {{ idempotencyKey: "digest/17", batchValidation: "permissive" }};
        show(await resend.batch.send(emails, options));
        show(await resend.batch.send(emails, options));
    """)
    service.advance(600)
    assert lost["statusCode"] is None
    assert (len(sent["data"]), [one["index"] for one in sent["errors"]]) == (2, [1])
    assert sorted(copy.to for copy in service.simulator.inbox) == [ADA, BOB]


def test_a_scheduled_email_can_be_cancelled(service, run):
    cancelled, got = run(f"""
        const scheduledAt = new Date("{at(60)}").toISOString();
        const {{ data }} = await resend.emails.send({{ ...mail, scheduledAt }});
        show(await resend.emails.cancel(data.id));
        show(await resend.emails.get(data.id));
    """)
    service.advance(600)
    assert (cancelled["object"], cancelled["id"], got["last_event"]) == ("email", got["id"], "canceled")
    assert service.calls("send") == []


def test_errors_have_the_names_that_the_sdks_types_list(run):
    errors = run("""
        show(await resend.emails.send({ ...mail, attachments: [{ path: "https://example.com/a.pdf" }] }));
        show(await resend.emails.update({ id: "17", scheduledAt: "2031-03-05T09:00:00Z" }));
    """) + run("show(await resend.emails.send(mail));", key="re_left_over")
    assert [(one["statusCode"], one["name"]) for one in errors] == [
        (422, "invalid_attachment"),
        (404, "not_found"),
        (403, "invalid_api_key"),
    ]
