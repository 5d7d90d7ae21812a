"""Work that the last release leaves behind, and what this tree must make of it."""

import base64
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sendledger.store.table import FORMAT
from tests.support import release
from tests.support.service import body, email, sms

PROVIDERS = {"email": ["infrai", "postmark"], "sms": ["infrai", "twilio"]}
BOUNCED, ERASED, BLOCKED = "bounce@example.com", "bounce+erased@example.com", "blocked@example.com"
FALLBACK_NUMBER = "+12025550160"
TERMS = {"filename": "terms.txt", "content": base64.b64encode(b"The terms").decode()}
KEYED_REQUEST = email("keyed@example.com", metadata={"total": 19.99}, tags={"kind": "receipt"})
KEY = {"Idempotency-Key": "order-17"}


@dataclass(frozen=True)
class Open:
    """A message that the release leaves unfinished."""

    request: dict
    left_in: str
    ends: str = "delivered"
    fault: str | None = None  # What its first send call meets.
    headers: dict | None = None


def _open_messages(now):
    soon = (now + timedelta(seconds=45)).isoformat()
    scheduled = {"template": "welcome", "variables": {"name": "Ada"}, "attachments": [TERMS], "send_at": soon}
    # No provider fails twice in a row, so none is taken to be down.
    return [
        Open(email("scheduled@example.com", **scheduled), "queued"),
        Open(email("async@example.com"), "queued", headers={"Prefer": "respond-async"}),
        Open(email("retried@example.com", provider="infrai"), "queued", fault="rate_limit"),
        Open(email("accepted@example.com"), "accepted"),
        # A replay under the key settles these two.
        Open(email("taken@example.com", provider="infrai"), "unresolved", fault="drop_after"),
        Open(sms("+12025550161"), "accepted"),
        Open(email("not-taken@example.com", provider="infrai"), "unresolved", fault="drop_before"),
        Open(email("bounce+fallback@example.com", fallback=sms(FALLBACK_NUMBER)), "accepted", "bounced"),
        # A search finds these two.
        Open(email("searched@example.com", provider="postmark"), "unresolved", fault="drop_after"),
        Open(sms("+12025550162", provider="twilio"), "unresolved", fault="drop_after"),
    ]


class Upgrade:
    """Call the steps in order. `until(probe)` lets the drain work until `probe` gives a true result."""

    def __init__(self, simulator):
        self._simulator = simulator
        self._ended = {}  # By id: as the release last showed it.
        self._open = {}  # By id.

    def leave_work(self, api, until):
        """On the release, whose drain must run only inside `until`. 0.1.0 takes an address only in a path."""
        for text in ("First {{ name }}", "Second {{ name }}"):
            body(api.put("/v1/templates/welcome", json={"channel": "email", "subject": "Hi", "text": text}))
        body(api.put(f"/v1/suppressions/{BLOCKED}", json={"reason": "asked"}))
        self._keyed, bounced, erased = ids = [
            _send(api, KEYED_REQUEST, KEY)["id"],
            _send(api, email(BOUNCED))["id"],
            _send(api, email(ERASED))["id"],
        ]
        until(lambda: [_get(api, id)["state"] for id in ids] == ["delivered", "bounced", "bounced"])
        assert body(api.delete(f"/v1/recipients/{ERASED}"))["erased"] == 1
        self._erased = erased
        self._ended = {id: _get(api, id) for id in (self._keyed, bounced)}
        self._suppressions = body(api.get("/v1/suppressions"))["items"]

        latest = _send(api, email(BLOCKED))
        self._ended[latest["id"]] = _get(api, latest["id"])
        for message in _open_messages(datetime.fromisoformat(latest["created_at"])):
            if message.fault:
                self._simulator.fail_next(message.fault, to=message.request["to"])
            self._open[_send(api, message.request, message.headers)["id"]] = message

    def check_untouched(self, api):
        """On this tree, before its drain has run."""
        assert self._states(api) == {each.request["to"]: each.left_in for each in self._open.values()}
        assert self._simulator.copies(FALLBACK_NUMBER) == []
        for id, before in self._ended.items():
            assert _still_holds(before, _get(api, id)), before
        assert _still_holds(self._suppressions, body(api.get("/v1/suppressions"))["items"])

    def check_finishes(self, api, until):
        """On this tree."""
        ends = {each.request["to"]: each.ends for each in self._open.values()}
        try:
            until(lambda: self._states(api) == ends)
        finally:
            assert self._states(api) == ends  # Says which of them did not.
        [primary] = (_get(api, id) for id, each in self._open.items() if "fallback" in each.request)
        until(lambda: api.get(f"/v1/messages/{primary['fallback_id']}").json().get("state") == "delivered")

        assert _send(api, KEYED_REQUEST, KEY)["id"] == self._keyed
        assert [_send(api, email(to))["state"] for to in (BOUNCED, ERASED, BLOCKED)] == ["suppressed"] * 3
        assert "erased@" not in api.get(f"/v1/messages/{self._erased}").text
        _send(api, email("new@example.com", template="welcome", variables={"name": "Bob"}))

        everyone = [*ends, FALLBACK_NUMBER, KEYED_REQUEST["to"], BOUNCED, ERASED, "new@example.com"]
        assert Counter(copy.to for copy in self._simulator.inbox) == dict.fromkeys(everyone, 1)
        [scheduled], [new] = map(self._simulator.copies, ("scheduled@example.com", "new@example.com"))
        assert (scheduled.text, scheduled.attachments[0].data) == ("Second Ada", b"The terms")
        assert new.text == "Second Bob"
        # Each message is counted once, whichever version read its change from the stream.
        recorded = len(body(api.get("/v1/messages"))["items"])
        until(lambda: sum(row["total"] for row in body(api.get("/v1/usage"))["items"]) == recorded)

    def check_writer(self, dynamodb, table, *, released):
        """That the open messages were last written by the version that the test meant to run."""
        keys = [{"pk": {"S": f"MSG#{id}"}, "sk": {"S": "RECORD"}} for id in self._open]
        formats = {dynamodb.get_item(TableName=table, Key=key)["Item"]["format"]["N"] for key in keys}
        assert formats == {str(release.FORMAT if released else FORMAT)}

    def _states(self, api):
        return {each.request["to"]: _get(api, id)["state"] for id, each in self._open.items()}


def _send(api, request, headers=None):
    return body(api.post("/v1/messages", json=request, headers=headers), 202)


def _get(api, id):
    return body(api.get(f"/v1/messages/{id}"))


def _still_holds(before, after):
    """An answer may have gained fields."""
    if isinstance(before, dict):
        return all(name in after and _still_holds(value, after[name]) for name, value in before.items())
    if isinstance(before, list):
        return len(before) == len(after) and all(map(_still_holds, before, after))
    return before == after
