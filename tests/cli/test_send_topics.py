"""`send --topic` and `send --essential`."""

import pytest

from tests.support.service import ADA, BOB
from tests.support.topics import link_in

READERS = f"email,name\n{ADA},Ada\n{BOB},Bob\n"


@pytest.fixture(autouse=True)
def news(service):
    service.put_template("news", subject="News", text="Hi {{ name }}. Unsubscribe: {{ unsubscribe_url }}")


def test_a_reset_goes_where_a_digest_does_not(service, run):
    run("suppressions", "add", ADA, "--reason", "complaint")
    send = ("send", "--to", ADA, "--subject", "Hi", "--text", "{{ unsubscribe_url }}")
    assert "(complaint)" in " ".join(run(*send, "--topic", "digest", code=3).out.split())
    assert run(*send, "--essential", "--json").json["state"] == "accepted"
    assert "not both" in run(*send, "--essential", "--topic", "digest", code=2).err


def test_next_weeks_file_leaves_out_whoever_unsubscribed(service, run, send):
    first = send(READERS, "--topic", "digest", "--campaign", "week 1", template="news")
    assert "no column" not in first.err
    service.advance(1)
    service.http.post(link_in(service.copies(BOB)[0]))
    send(READERS, "--topic", "digest", "--campaign", "week 2", template="news")
    service.advance(1)
    assert [len(service.copies(to)) for to in (ADA, BOB)] == [2, 1]
    shown = run("templates", "preview", "news", "--var", "name=Ada", "--topic", "digest", "--part", "text")
    assert "/unsubscribe/" in shown.out


def test_a_file_can_be_essential(service, send):
    send(f"to,first_name,amount\n{ADA},Ada,1\n", "--essential")
    assert [message["essential"] for message in service.items()] == [True]


def test_a_dry_run_finds_that_people_could_not_unsubscribe(service, send):
    def refusal(*options, template="news"):
        rows = f"to,name,first_name,amount\n{ADA},Ada,Ada,1\n"
        return send(rows, "--dry-run", *options, template=template, code=2).err

    assert "--topic" in refusal()
    assert "unsubscribe_url" in refusal("--topic", "digest", template="bill")
    service.stack.use_unsubscribe_base_url("")
    assert "EnableUnsubscribe" in refusal("--topic", "digest")


def test_an_essential_file_is_sensitive_and_leaves_no_digest_of_its_values(service, send):
    send(f"to,first_name,amount\n{ADA},Ada,1\n", "--essential")
    assert [(one["sensitive"], one["metadata"]) for one in service.items()] == [(True, {})]


def test_an_essential_file_can_be_readable(service, send):
    send(f"to,first_name,amount\n{ADA},Ada,1\n", "--essential", "--not-sensitive")
    assert [one["sensitive"] for one in service.items()] == [False]
