"""Fixtures for tests on the real stack. `tests.support.service.Service` lists what a test can do with one.

service         A stack with a fresh table, a frozen clock and a simulated Infrai, served over HTTP.
start_service   Makes one to order: `start_service(email=["postmark", "resend"], max_attempts=2)`.
emulator        The URL of the one emulator that they all share.
node            Runs an ES module that may import the packages in tests/node: `node(script, URL=service.url)`.
browser         Headless Chromium, for tests marked `browser`.

A service's calls to DynamoDB go by boto3 only where that matters: see `tests.support.quick_aws`.
"""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack

import pytest

from sendledger_local.collector import collect_seldom
from sendledger_local.emulator import embedded_emulator
from sendledger_local.isolation import isolate_environment

pytest.register_assert_rewrite("tests.support")


def pytest_configure(config):
    collect_seldom()
    if sys.dont_write_bytecode:
        # Each worker and each command under test would compile all that it imports. They share this instead.
        compiled = tempfile.TemporaryDirectory(prefix="sendledger-bytecode-")
        config.add_cleanup(compiled.cleanup)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = compiled.name


def pytest_collection_finish():
    collect_seldom()


@pytest.fixture(scope="session")
def emulator():
    isolate_environment()
    with embedded_emulator() as url:
        yield url


@pytest.fixture(scope="session")
def renderer():
    """Shared, because each one starts a process."""
    from sendledger.templates.engine.renderer import Renderer

    shared = Renderer()
    yield shared
    shared.close()


@pytest.fixture
def start_service(emulator, renderer):
    """Takes the options of `tests.support.service.running_service`."""
    from tests.support.service import running_service

    with ExitStack() as services:
        yield lambda **options: services.enter_context(running_service(emulator, renderer, **options))


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def node():
    from tests.support.node import output_of_script

    return output_of_script


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "These tests need Chromium on PATH. On Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
