"""Installs the project as a user does, with pip and no lock file, and runs it away from the checkout."""

import json
import re

import httpx
import pytest

from tests.package.installation import GIT_URL, Installation
from tests.support.smtp import Listener, mail

pytestmark = pytest.mark.package

CLIENT = """
import sys
from sendledger_client import Client
with Client(sys.argv[1]) as client:
    print(client.send(channel="sms", to="+12025550142", text="Hi").state)
"""


@pytest.fixture(scope="module", params=["wheel", "git"])
def source(request, wheel):
    return GIT_URL if request.param == "git" else wheel.as_uri()


@pytest.fixture(scope="module")
def full(source, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("full"), f"sendledger[dev] @ {source}")


@pytest.fixture(scope="module")
def plain(source, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("plain"), f"sendledger @ {source}")


@pytest.fixture(scope="module")
def url(full):
    with full.serving("dev") as served:
        yield served


def test_the_demo_runs(full):
    assert "delivered" in full.run("sendledger", "demo")


def test_the_local_stack_serves_its_page_and_its_api(url):
    assert "<html" in httpx.get(url, trust_env=False).text
    assert "/v1/messages" in httpx.get(f"{url}/v1/openapi.json", trust_env=False).json()["paths"]


def test_the_client_works_without_the_extra(plain, url):
    assert plain.run("python", "-c", CLIENT, url) == "accepted\n"


def test_the_commands_work_without_the_extra(plain, url):
    def sendledger(*arguments):
        return json.loads(plain.run("sendledger", "--json", "--url", url, *arguments))

    (plain.home / "people.csv").write_text("to,name\n+12025550143,Ada\n")
    (plain.home / "providers.json").write_text(
        json.dumps({"providers": {"infrai": {"api_key": "test"}}, "email": {"via": ["infrai"]}})
    )

    sendledger("templates", "push", "--name", "hello", "--text", "Hello {{ name }}")
    sendledger("send", "--csv", "people.csv", "--template", "hello")

    assert sendledger("status", "+12025550143")["template"]["name"] == "hello"
    assert sendledger("configure", "providers.json", "--dry-run")["providers"] == ["infrai"]


def test_the_console_works_without_the_extra(plain, url):
    with plain.serving("--url", url, "console") as console:
        page = httpx.get(console, follow_redirects=True, trust_env=False)
        styles = httpx.get(httpx.URL(console).join("/console.css"), trust_env=False)
    assert page.status_code == 200
    assert "<html" in page.text
    assert styles.headers["Content-Type"].startswith("text/css")


def test_the_smtp_listener_works_without_the_extra(plain, url):
    with plain.start("sendledger", "--url", url, "smtp", "--port", "0") as server:
        try:
            port = int(re.search(r":(\d+) to ", server.stdout.readline())[1])
            assert Listener(port, []).offer(mail())[0] == 250
        finally:
            server.terminate()


@pytest.mark.parametrize("command", ["dev", "demo"])
def test_the_local_stack_asks_for_the_extra(plain, command):
    assert "`dev` extra" in plain.run("sendledger", command, exit_code=1)
