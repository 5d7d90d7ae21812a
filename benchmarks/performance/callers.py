"""Each door's caller, as a user would write it. These run in a process apart from the stack's."""

import asyncio
import contextlib
import csv
import importlib
import io
import smtplib
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from email.message import EmailMessage
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from sendledger.api.door_paths import TWILIO_PREFIX
from sendledger_cli.main import app
from sendledger_client import AsyncClient, Client
from sendledger_console.local import local_console
from sendledger_smtp.access import Access
from sendledger_smtp.listener import listening

Items = Sequence[dict[str, Any]]
Caller = Callable[[str, Items], None]

TEMPLATE = "statement"
SENDER = "Shop <hello@example.com>"


def cpu_of(caller: Caller, url: str, items: Items) -> float:
    began = time.process_time()
    caller(url, items)
    return time.process_time() - began


@cache
def _http(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, trust_env=False, timeout=120)


@cache
def _client(url: str) -> Client:
    return Client(url)


def _post(url: str, path: str, **body: Any) -> Any:
    keyed = {"Idempotency-Key": str(uuid.uuid4())}
    return _http(url).post(path, headers=keyed, **body).raise_for_status().json()


def _get_all(url: str, path: str) -> None:
    """With a client of its own, as each run of the command has. Making one loads the trusted certificates."""
    cursor = "~"
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
        while cursor:
            page = http.get(path, params={"limit": 100, "cursor": cursor}).raise_for_status().json()
            cursor = page["next_cursor"]


def _hundreds(items: Items) -> Iterator[Items]:
    return (items[start : start + 100] for start in range(0, len(items), 100))


# Single messages


def plain_send(url: str, messages: Items) -> None:
    for message in messages:
        _post(url, "/v1/messages", json=message)


def client(url: str, messages: Items) -> None:
    for message in messages:
        _client(url).send(**message)


@cache
def _async_client(url: str) -> tuple[asyncio.Runner, AsyncClient]:
    return asyncio.Runner(), AsyncClient(url)


def async_client(url: str, messages: Items) -> None:
    runner, api = _async_client(url)

    async def send() -> None:
        for message in messages:
            await api.send(**message)

    runner.run(send())


def django(url: str, emails: Items) -> None:
    settings, mail = (
        importlib.import_module("django.conf").settings,
        importlib.import_module("django.core.mail"),
    )
    if not settings.configured:
        settings.configure()
    backend = importlib.import_module("sendledger_client.django").EmailBackend
    for email in emails:
        message = mail.EmailMultiAlternatives(email["subject"], email["text"], SENDER, [email["to"]])
        if "html" in email:
            message.attach_alternative(email["html"], "text/html")
        assert backend(url=url).send_messages([message]) == 1


def as_mail(email: dict[str, Any]) -> dict[str, Any]:
    """Made beforehand, since that is the work of other people's software."""
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = SENDER, email["to"], email["subject"]
    mail["Message-ID"] = f"<{uuid.uuid4()}@example.com>"
    mail.set_content(email["text"])
    if "html" in email:
        mail.add_alternative(email["html"], subtype="html")
    return {"to": email["to"], "bytes": mail.as_bytes(policy=mail.policy.clone(linesep="\r\n"))}


def smtp(url: str, mails: Items) -> None:
    def hand_over(port: int) -> None:
        with smtplib.SMTP("127.0.0.1", port, local_hostname="localhost") as connection:
            for mail in mails:
                connection.sendmail("hello@example.com", [mail["to"]], mail["bytes"])

    async def relay() -> None:
        async with listening(_client(url), Access("127.0.0.1", None, ""), 0, lambda _: None) as port:
            await asyncio.to_thread(hand_over, port)

    asyncio.run(relay())


def resend(url: str, emails: Items) -> None:
    for email in emails:
        fields = {name: value for name, value in email.items() if name != "channel"}
        _post(url, "/resend/emails", json=fields | {"from": SENDER})


def twilio(url: str, texts: Items) -> None:
    path = f"{TWILIO_PREFIX.format(account='AC' + '0' * 32)}/Messages.json"
    for text in texts:
        _post(url, path, data={"To": text["to"], "From": "+12025550100", "Body": text["text"]})


# Files


def _command(url: str, *arguments: str, rows: Items = ()) -> None:
    """FILE stands for a file, which holds `rows`."""
    with tempfile.TemporaryDirectory() as folder:
        file, printed = Path(folder, "file.csv"), io.StringIO()
        if rows:
            with file.open("w", encoding="utf-8", newline="") as text:
                csv.writer(text).writerows([rows[0].keys(), *(row.values() for row in rows)])
        typed = [str(file) if word == "FILE" else word for word in (*arguments, "--url", url)]
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            code = app(typed, standalone_mode=False)
        assert not code, printed.getvalue()


def plain_batches(url: str, rows: Items) -> None:
    for part in _hundreds(rows):
        messages = [
            {"channel": "email", "to": row["to"], "template": TEMPLATE, "variables": row} for row in part
        ]
        assert all(
            "id" in item for item in _post(url, "/v1/messages/batch", json={"messages": messages})["items"]
        )


def send_csv(url: str, rows: Items) -> None:
    _command(url, "send", "--csv", "FILE", "--template", TEMPLATE, rows=rows)


def dry_run(url: str, rows: Items) -> None:
    _command(url, "send", "--csv", "FILE", "--template", TEMPLATE, "--dry-run", rows=rows)


def plain_import(url: str, entries: Items) -> None:
    for part in _hundreds(entries):
        _post(url, "/v1/suppressions", json={"entries": part})


def import_file(url: str, entries: Items) -> None:
    _command(url, "suppressions", "import", "FILE", rows=entries)


def plain_suppressions(url: str, _: Items) -> None:
    _get_all(url, "/v1/suppressions")


def export_suppressions(url: str, _: Items) -> None:
    _command(url, "suppressions", "export", "FILE")


def plain_messages(url: str, _: Items) -> None:
    _get_all(url, "/v1/messages")


def export_messages(url: str, _: Items) -> None:
    _command(url, "export", "FILE")


# Pages


def plain_reads(url: str, pages: Items) -> None:
    for page in pages:
        _http(url).get(page["route"]).raise_for_status().json()


@cache
def _browser(url: str) -> Any:
    return local_console(_client(url)).test_client()


def console(url: str, pages: Items) -> None:
    for page in pages:
        assert _browser(url).get(page["page"]).status_code == 200, page
