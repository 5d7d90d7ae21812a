"""Installs `sendledger-client` alone, beside other packages and beside `sendledger`, and runs it there."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.package.installation import GIT_URL, ROOT, Installation

pytestmark = pytest.mark.package

CLIENT = ROOT / "clients/python"
PROJECT = tomllib.loads((CLIENT / "pyproject.toml").read_text())["project"]
DECLARED = [
    *PROJECT["dependencies"],
    *(each for extra in PROJECT["optional-dependencies"].values() for each in extra),
]
WITHOUT_AWS = """
from sendledger_client import Client, ConfigurationError
import httpx
nowhere = httpx.MockTransport(lambda request: httpx.Response(418))
for client in (Client(transport=nowhere), Client("https://api.example.com", transport=nowhere)):
    try:
        client.health()
    except ConfigurationError as error:
        print(error)
"""
WHICH_COPY = "import sendledger_client.testing as module; print(module.__file__)"
TYPED = """
from sendledger_client import AsyncClient, Client
reveal_type(Client().send(channel="sms", to="+12025550142").attempts)
reveal_type(next(Client().messages()).id)
async def main() -> None:
    reveal_type((await AsyncClient().get("id")).sensitive)
Client().send(channel="sms", to="+12025550142", txet="Hi")
"""


@pytest.fixture
def check(service):
    """Calls a stack from the installation, and runs there those of the client's tests that need no stack."""

    def check(installed, *, signing=True):
        installed.pip("check")
        application = Path(__file__).with_name("application.py")
        assert installed.run("python", application, service.url) == "not_cancellable\n"
        installed.pip("install", "pytest")
        shutil.copytree(ROOT / "tests/client", installed.home / "tests/client")
        names = ["both_clients", "newer_stack", "outbox", *(["connection"] if signing else [])]
        files = [f"tests/client/test_{name}.py" for name in names]
        installed.run("python", "-m", "pytest", "--quiet", "--import-mode=importlib", *files)

    return check


def assert_typed(installed):
    python = installed.home / "venv/bin/python"
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "-c", TYPED]
    said = subprocess.run(command, cwd=installed.home, capture_output=True, text=True).stdout
    assert re.findall(r'Revealed type is "(?:builtins\.)?(.*)"', said) == ["int", "str", "bool"], said
    assert 'Unexpected keyword argument "txet"' in said
    assert "Found 1 error" in said


def test_by_path_it_is_light_typed_and_names_the_extra_that_it_lacks(tmp_path, check):
    installed = Installation(tmp_path)
    empty = installed.megabytes()
    installed.pip("install", CLIENT)
    count, size = len(installed.versions()), installed.megabytes() - empty
    print(f"{count} packages, {size:.0f} MB")
    assert count <= 13
    assert size < 20
    assert installed.run("python", "-c", WITHOUT_AWS).count("sendledger-client[aws]") == 2
    assert_typed(installed)
    check(installed, signing=False)


def test_by_git_url_with_its_extra(tmp_path, check):
    check(Installation(tmp_path, f"sendledger-client[aws] @ {GIT_URL}#subdirectory=clients/python"))


@pytest.mark.parametrize("neighbour", ["aioboto3", "boto3==1.35", "httpx<0.28"])
def test_beside_an_applications_packages_it_changes_none_of_them(tmp_path, check, neighbour):
    installed = Installation(tmp_path, neighbour)
    before = installed.versions()
    installed.pip("install", f"{CLIENT}[aws]")
    assert before.items() <= installed.versions().items()
    installed.run("python", "-c", f"import {Requirement(neighbour).name}, sendledger_client")
    check(installed)


def test_at_the_lowest_versions_that_it_declares(tmp_path, check):
    lowest = [each.partition(",")[0].replace(">=", "==") for each in DECLARED]
    assert all("==" in each for each in lowest)
    check(Installation(tmp_path, f"{CLIENT}[aws,testing]", *lowest))


def test_the_full_wheel_needs_no_package_of_ours(wheel):
    with zipfile.ZipFile(wheel) as files:
        [metadata] = [files.read(name).decode() for name in files.namelist() if name.endswith("/METADATA")]
    needed = re.findall(r"(?m)^Requires-Dist: (.*)", metadata)
    assert needed
    assert not [each for each in needed if "sendledger" in each]


def test_either_distribution_can_be_removed_or_replaced_beside_the_other(tmp_path, wheel, service):
    installed = Installation(tmp_path, ROOT)

    def uses_the_bundled_copy():
        return "bundled" in Path(installed.run("python", "-c", WHICH_COPY)).parts

    def check_the_command():
        installed.run("sendledger", "--url", service.url, "list")

    assert uses_the_bundled_copy()
    assert_typed(installed)
    installed.pip("install", CLIENT)
    assert not uses_the_bundled_copy()

    # As if it were of another version, with none of the models that the command needs.
    [models] = tmp_path.glob("venv/lib/*/site-packages/sendledger_contract/responses.py")
    models.write_text("")
    check_the_command()

    installed.pip("uninstall", "--yes", "sendledger-client")
    assert uses_the_bundled_copy()
    check_the_command()

    installed.pip("install", CLIENT)
    installed.pip("install", "--force-reinstall", "--no-deps", wheel)
    installed.pip("uninstall", "--yes", "sendledger")
    assert not uses_the_bundled_copy()


def test_the_full_wheel_gives_the_client_in_a_folder_as_for_lambda(tmp_path, wheel):
    installed = Installation(tmp_path, *PROJECT["dependencies"])
    installed.pip("install", "--no-deps", "--target", tmp_path, wheel)
    assert installed.run("python", "-c", WHICH_COPY).startswith(str(tmp_path / "sendledger_cli"))
