import functools

import pytest

from tests.cli.command import sendledger


@pytest.fixture
def run(service):
    """The command, pointed at the `service` fixture."""
    return functools.partial(sendledger, SENDLEDGER_URL=service.url)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def send(service, run, saved):
    """`send --csv`, with this as the file."""
    service.put_template(
        "bill", subject="Bill for {{ first_name }}", text="{{ first_name }} owes {{ amount }}"
    )

    def send(content, *options, template="bill", code=0):
        return run("send", "--csv", saved(content), "--template", template, "--json", *options, code=code)

    return send


@pytest.fixture
def texts(service):
    """The text of every message that a provider has accepted."""

    def received():
        service.advance(0)
        return sorted(copy.text for copy in service.simulator.inbox)

    return received
