"""`sendledger events`, and the client's methods behind it."""

import asyncio
import json
import re
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from sendledger_client import AsyncClient, Client, NoAnswer
from tests.support.service import ADA, BOB, at, email


def test_the_client_reads_every_page_and_carries_on_from_a_cursor(service):
    with Client(service.url) as client:
        for batch in range(2):
            client.suppress_many([{"address": f"person{batch}-{n}@example.com"} for n in range(60)])
        *_, last = client.event_pages()
        assert len({event.detail.suppression_id for event in client.events()}) == 120
        assert len(list(client.events(limit=101))) == 101
        service.advance(1)
        sent = service.send(email(tags={"kind": "welcome"}))
        [event] = client.events(cursor=last.next_cursor)
        assert (event.detail_type, event.detail.message_id) == ("message.accepted", sent["id"])
        assert event.detail.tags == {"kind": "welcome"}

    async def since():
        async with AsyncClient(service.url) as client:
            return [one async for one in client.events(since=datetime.fromisoformat(at(1)))]

    assert asyncio.run(since()) == [event]


def test_it_lists_events_and_says_how_to_carry_on(service, run):
    sent = service.send(email("bounce@example.com"))
    service.advance(30)
    first = run("events", "--limit", 1)
    assert first.out.split() == ["2031-03-04", "09:00:00Z", "message.accepted", sent["id"]]

    rest = run("events", "--json", "--cursor", re.search(r"--cursor (\S+)", first.err)[1]).json

    assert [event["detail"] for event in rest["items"]] == [event["detail"] for event in service.events()[1:]]
    assert run("events", "--cursor", rest["next_cursor"]).out == ""
    assert len(run("events", "--since", at(1)).out.splitlines()) == 2
    assert "next_cursor" in run("events", "--cursor", "nonsense", code=2).err


def test_a_run_that_fails_offers_no_cursor_past_events_that_it_never_printed(service, run, monkeypatch):
    def first_page_only(self, **options):
        yield next(event_pages(self, **options))
        raise NoAnswer("No answer.", ())

    event_pages = Client.event_pages
    monkeypatch.setattr(Client, "event_pages", first_page_only)
    service.send(email())
    assert "--cursor" in run("events", code=5).err
    assert "--cursor" not in run("events", "--json", code=5).err


def test_follow_prints_each_event_as_it_comes_until_it_is_interrupted(service, run):
    command = [Path(sys.executable).with_name("sendledger"), "events", "--follow", "--json"]
    with subprocess.Popen(
        [*command, "--url", service.url],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            for to in (ADA, BOB):
                sent = service.send(email(to))
                assert json.loads(process.stdout.readline())["detail"]["message_id"] == sent["id"]
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130
    assert len(run("events", "--cursor", re.search(r"--cursor (\S+)", err)[1]).out.splitlines()) <= 1
