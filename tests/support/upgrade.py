"""Work that a release leaves behind, and what this tree must make of it, as the API shows both."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from sendledger.store.table import FORMAT
from sendledger_contract.states import END_STATES, STATES
from tests.support import upgrade_cases as cases
from tests.support.faults import PATIENCE_SECONDS, wait_for
from tests.support.service import body, email
from tests.support.upgrade_cases import BLOCKED, HOUR, KEY, at

PROVIDERS = {"email": ["infrai", "postmark", "resend"], "sms": ["infrai", "twilio"]}
# What must not change in a message that has ended, unless it has news.
_SETTLED = ("to", "state", "reason", "provider", "provider_message_id", "attempts", "ended_at", "fallback_id")


class Upgrade:
    """Call the steps in order. Those that take `wait` need a clock that can be moved, and may be left out.

    `until(probe)` lets the drain work until `probe` gives a true result. `wait(seconds)` moves the clock, and
    then lets the drain do what is due. The release's drain must run at no other time.
    """

    def __init__(self, simulator, release):
        self._simulator = simulator
        self._release = release
        self._cases = {}  # By message id.
        self._answers = {}  # By path: what the release last said.

    # On the release. The oldest takes an address only in a path.

    def set_up(self, api):
        for text in ("First {{ name }}", "Second {{ name }}"):
            body(api.put("/v1/templates/welcome", json={"channel": "email", "subject": "Hi", "text": text}))
        body(api.put(f"/v1/suppressions/{BLOCKED}", json={"reason": "asked"}))

    def leave_history(self, api, wait):
        self._leave(api, cases.hours_old(self._now()), lambda _: (wait(30), wait(6 * HOUR)))
        self._leave(api, cases.minutes_old(), lambda _: wait(30))
        for id, case in self._cases.items():
            if case.to.startswith("parked"):  # Its next read is the last one.
                next_read = datetime.fromisoformat(_get(api, id)["next_action_at"])
                assert (next_read - self._now()).total_seconds() > 5 * HOUR

    def leave_work(self, api, until):
        self._leave(api, cases.ended(), until)
        self._leave(api, cases.just_sent(self._now()))
        paths = [f"/v1/messages/{id}{part}" for id in self._cases for part in ("", "/content")]
        self._note(api, [*paths, "/v1/suppressions", "/v1/templates/welcome"])

    def die_while_sending(self, api, kill):
        """`kill` must end the release's process."""
        dying, held, dead = self._possible(cases.in_flight()), [], threading.Event()
        self._simulator.before_reply = lambda call: (held.append(call), dead.wait(PATIENCE_SECONDS))
        with ThreadPoolExecutor(len(dying)) as pool:
            try:
                for case in dying:
                    self._arrange(case)
                    pool.submit(api.post, "/v1/messages", json=case.request)
                wait_for(lambda: len(held) == len(dying))
                ids = {message["to"]: message["id"] for message in _listed(api, state="sending")}
                self._cases |= {ids[case.to]: case for case in dying}
                self._note(api, [f"/v1/messages/{id}" for id in ids.values()])
                kill()
            finally:
                dead.set()
        for id, case in self._cases.items():
            assert case.erase or _states(self._before(id)) == case.left, case.to
        assert {self._before(id)["state"] for id in self._cases} == set(STATES)

    # On this tree

    def check_untouched(self, api):
        """Before its drain has run."""
        for path, (status, before) in self._answers.items():
            answer = api.get(path)
            assert answer.status_code == status, answer.text
            assert status != 200 or _as_far_as_in(before, answer.json()) == before
        for state in STATES:
            wanted = {id for id in self._cases if self._before(id)["state"] == state}
            assert wanted <= {message["id"] for message in _listed(api, state=state)}, state
        fallbacks = [case.request["fallback"]["to"] for case in self._with_fallback().values()]
        assert [copy for to in fallbacks for copy in self._simulator.copies(to)] == []

    def check_finishes(self, api, until):
        self._reach(api, {id: case.soon for id, case in self._cases.items()}, until)
        for id in self._with_fallback():
            until(lambda id=id: _get(api, id)["fallback_id"])
            path = f"/v1/messages/{_get(api, id)['fallback_id']}"
            until(lambda path=path: api.get(path).json().get("state") == "delivered")

        [(id, keyed)] = [(id, case) for id, case in self._cases.items() if case.headers == KEY]
        assert _send(api, keyed.request, KEY)["id"] == id
        for to in (at("bounce"), at("bounce+erased"), BLOCKED):
            assert _send(api, email(to))["state"] == "suppressed"
        _send(api, email(at("new"), template="welcome", variables={"name": "Bob"}))
        [scheduled], [new] = map(self._simulator.copies, (at("scheduled"), at("new")))
        assert (scheduled.text, scheduled.attachments[0].data) == ("Second Ada", b"The terms")
        assert new.text == "Second Bob"
        # Each message is counted once, whichever version read its change from the stream.
        recorded = len(_listed(api))
        until(lambda: sum(row["total"] for row in body(api.get("/v1/usage"))["items"]) == recorded)

    def check_days_later(self, api, wait):
        for seconds in (900, 900, 1800, 60, 6 * HOUR, 18 * HOUR, 49 * HOUR):
            wait(seconds)
        self._reach(api, {id: case.last for id, case in self._cases.items()})
        assert [each for each in _listed(api) if each["state"] not in END_STATES] == []

    def check_no_harm(self, api):
        """One copy each, only the right people blocked, and nothing erased or ended come back."""
        reached = [at("new"), *(to for case in self._cases.values() for to in case.reached)]
        copies = Counter(to for copy in self._simulator.inbox for to in copy.addresses)
        assert copies == dict.fromkeys(reached, 1)
        blocked = {BLOCKED, *(to for case in self._cases.values() for to in case.suppresses)}
        assert {entry["address"] for entry in body(api.get("/v1/suppressions"))["items"]} == blocked
        for id, case in self._cases.items():
            now = api.get(f"/v1/messages/{id}")
            assert not case.erase or case.erase not in now.text
            if case.left == case.last:
                before = {name: self._before(id)[name] for name in _SETTLED}
                assert _as_far_as_in(before, now.json()) == before

    def check_writer(self, dynamodb, table, *, released):
        """That the open messages were last written by the version that the test meant to run."""
        moving = [id for id, case in self._cases.items() if case.left != case.soon]
        keys = [{"pk": {"S": f"MSG#{id}"}, "sk": {"S": "RECORD"}} for id in moving]
        formats = {dynamodb.get_item(TableName=table, Key=key)["Item"]["format"]["N"] for key in keys}
        assert formats == {str(self._release.format if released else FORMAT)}

    def _leave(self, api, given, until=None):
        sent = {}
        for case in self._possible(given):
            self._arrange(case)
            id = _send(api, case.request, case.headers)["id"]
            sent[id] = case
            if case.cancel:
                body(api.post(f"/v1/messages/{id}/cancel"), 200 if case.left == "cancelled" else 409)
        self._reach(api, {id: case.left for id, case in sent.items()}, until, sent)
        for case in sent.values():
            if case.erase:
                assert body(api.delete(f"/v1/recipients/{case.erase}"))["erased"] == 1
            if case.lift:
                api.delete(f"/v1/suppressions/{case.lift}").raise_for_status()
        self._cases |= sent

    def _possible(self, given):
        return [case for case in given if case.since_format <= self._release.format]

    def _arrange(self, case):
        if case.fault:
            self._simulator.fail_next(case.fault, to=case.to)
        if case.lost:
            self._simulator.fail_next("not_found", to=case.to, times=None)
        for to, fate in case.fates.items():
            self._simulator.set_fate(fate.kind, to=to, after=fate.after, then_after=fate.then_after)

    def _reach(self, api, wanted, until=None, known=None):
        """`wanted` is the states, by id."""
        names = {id: (known or self._cases)[id].to for id in wanted}

        def wrong():
            found = {message["id"]: _states(message) for message in _listed(api)}
            return {names[id]: (found.get(id), wanted[id]) for id in wanted if found.get(id) != wanted[id]}

        try:
            if until:
                until(lambda: not wrong())
        finally:
            assert wrong() == {}  # What each is, and what it should be.

    def _note(self, api, paths):
        for path in paths:
            answer = api.get(path)
            self._answers[path] = answer.status_code, answer.json()

    def _before(self, id):
        return self._answers[f"/v1/messages/{id}"][1]

    def _with_fallback(self):
        return {id: case for id, case in self._cases.items() if "fallback" in case.request}

    def _now(self):
        return datetime.fromtimestamp(self._simulator.clock.now(), UTC)


def _send(api, request, headers=None):
    return body(api.post("/v1/messages", json=request, headers=headers), 202)


def _get(api, id):
    return body(api.get(f"/v1/messages/{id}"))


def _listed(api, **query):
    page = body(api.get("/v1/messages", params=query))
    later = page["next_cursor"] and _listed(api, **query | {"cursor": page["next_cursor"]})
    return page["items"] + (later or [])


def _states(message):
    """Each recipient's. The oldest release has no `recipients`."""
    states = [one["state"] for one in message.get("recipients", ())] or [message["state"]]
    assert states[0] == message["state"]
    return " ".join(states)


def _as_far_as_in(before, after):
    """`after`, less the fields that an answer has gained since `before`."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {name: _as_far_as_in(value, after[name]) for name, value in before.items() if name in after}
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return list(map(_as_far_as_in, before, after))
    return after
