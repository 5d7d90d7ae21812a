"""A provider refuses a key that comes again with other bytes, so an upgrade must not change a send's."""

import json
from pathlib import Path

import pytest

from sendledger_contract.content import Attachment, Content
from tests.providers.rig import Rig

# What 0.1.0's adapters made of the content below, and the options that it stored with the send.
RELEASED = json.loads(Path(__file__).with_name("sent-by-0.1.0.json").read_text())
ONLY_AT = {"resend": {"reply_to": '"Help, Désk" <help@example.com>', "headers": {"Message-ID": "<1@shop>"}}}


@pytest.mark.parametrize("name", ["resend", "infrai"])
@pytest.mark.parametrize("untracked", [False, True])
def test_a_replay_of_the_last_releases_send_is_the_same_bytes(name, untracked):
    file = Attachment("a.txt", "text/csv", 4, "Zoë".encode())
    content = Content("Zoë", subject="S", html="<p>Hi</p>", attachments=(file,), **ONLY_AT.get(name, {}))
    rig = Rig(f"{name}:email")
    rig.send(content=content, options=RELEASED[name]["options"], untracked=untracked)
    assert rig.sim.calls[0].raw.decode() == RELEASED[name]["body"]
