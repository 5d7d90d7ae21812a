"""Faults at the start that the user can mend, and the demo's verdict."""

import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sendledger.message.settings import Settings
from sendledger_local import demo, dev
from sendledger_local.errors import StartError


def refusal(**options):
    with pytest.raises(StartError) as raised, dev.running(Settings(), **options):
        pass
    return str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"{", "Invalid JSON"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"email": {"via": ["resend"]}}', "email.via"),
    ],
)
def test_a_bad_config_file_is_named_with_the_cause(tmp_path, content, cause):
    config = tmp_path / "providers.json"
    if content:
        config.write_bytes(content)
    assert str(config) in refusal(config=config)
    assert cause in refusal(config=config)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("SENDLEDGER_SEND_TIMEOUT_SECONDS", "soon")
    with pytest.raises(StartError, match="SENDLEDGER_SEND_TIMEOUT_SECONDS"):
        dev.serve(port=0)


def test_an_emulator_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        endpoint = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert f"http://{endpoint}" in refusal(aws_endpoint=f"http://{endpoint}")
        assert "http://" in refusal(aws_endpoint=endpoint)


def test_the_demo_fails_when_a_message_does_not_end_as_expected(monkeypatch, capsys):
    scene = demo.ACTS[0].scenes[1]
    monkeypatch.setattr(demo, "ACTS", [demo.Act([scene, replace(scene, ends="failed")], then_advance=30)])
    assert demo.run() == 1
    assert "did not end as expected" in capsys.readouterr().out
