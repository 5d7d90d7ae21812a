"""A client goes on reading a stack that was upgraded after it. Nothing here needs more than the client."""

import json

import httpx
import pytest

from sendledger_client import ApiError, Client, Message, WaitTimeout
from sendledger_client.testing import Outbox
from sendledger_contract import responses
from tests.client.sample_requests import email


def answered_with(body, status=200):
    return Client(
        "http://127.0.0.1:8425", transport=httpx.MockTransport(lambda _: httpx.Response(status, json=body))
    )


def message(**changes):
    return json.loads(Outbox().send(**email()).model_dump_json()) | changes


def test_new_fields_codes_and_words_are_read():
    reason = {"code": "moon_phase", "detail": "", "hint": "Wait"}
    recipient = {"address": "ada", "role": "observer", "state": "opened", "device": "phone"}
    newer = message(channel="push", state="opened", reason=reason, recipients=[recipient], colour="red")
    sent = answered_with(newer).send(**email())
    assert (sent.channel, sent.state, sent.reason.code) == ("push", "opened", "moon_phase")
    assert Message.model_validate_json(sent.model_dump_json()).recipients[0].role == "observer"
    assert answered_with({"items": [newer], "replayed": [False]}).send_batch([email()]).items == [sent]


def test_a_new_refusal_keeps_its_code():
    problem = {"type": "about:blank", "title": "", "status": 422, "code": "new", "detail": "", "field": "to"}
    with pytest.raises(ApiError) as refusal:
        answered_with(problem | {"hint": "Retype it"}, 422).send(**email())
    assert refusal.value.code == "new"


def test_wait_knows_whether_a_new_state_is_an_end():
    assert (
        answered_with(message(state="opened", ended_at="2031-03-04T09:00:00Z")).wait("id").state == "opened"
    )
    with pytest.raises(WaitTimeout):
        answered_with(message(state="warming")).wait("id", timeout=0)


def closed_lists(schema):
    """The values of each `Literal` in a pydantic core schema that is not `Open`."""
    if isinstance(schema, list | tuple):
        return [found for each in schema for found in closed_lists(each)]
    if not isinstance(schema, dict) or schema.get("type") == "function-wrap":
        return []
    return [schema["expected"]] if schema.get("type") == "literal" else closed_lists(list(schema.values()))


def descendants(model):
    return [each for child in model.__subclasses__() for each in (child, *descendants(child))]


def test_no_answer_has_a_closed_list_of_words():
    closed = {}
    for model in descendants(responses.View):
        model.model_rebuild()
        closed[model.__name__] = closed_lists(model.__pydantic_core_schema__)
    assert "Message" in closed
    assert {name: words for name, words in closed.items() if words} == {}, "Wrap each in `Open[...]`."
