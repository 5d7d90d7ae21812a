"""A batch whose renders take longer than the function may run."""

from collections import Counter
from contextlib import closing

import pytest

from sendledger.templates.engine.renderer import Renderer
from tests.support.service import body, email, running_service

TIMEOUT = 29


class SlowRenderer(Renderer):
    """Each render moves the stack's clock, as if it had taken nearly all the time that one may."""

    clock = None

    def _started(self):
        if self.clock:
            self.clock.move_to(self.clock.now() + 1.9)
        return super()._started()


@pytest.fixture
def service(emulator):
    with closing(SlowRenderer()) as renderer, running_service(emulator, renderer) as service:
        service.put_template("digest", subject="News", text="Hello {{ number }}")
        loop = "{% for a in range(n | default(0)) %}{% for b in range(100000) %}{% endfor %}{% endfor %}"
        service.put_template("endless", subject="News", text=loop + "Hello")
        renderer.clock = service.clock
        yield service


def post(service, items):
    began = service.clock.now()
    headers = {"Idempotency-Key": "digest"}
    answer = body(service.http.post("/v1/messages/batch", json={"messages": items}, headers=headers), 202)
    assert service.clock.now() - began < TIMEOUT - 2
    return [item.get("code", "recorded") for item in answer["items"]], answer["replayed"]


def test_it_answers_in_time_and_each_repeat_carries_on(service):
    items = [email(f"reader{n}@example.com", template="digest", variables={"number": n}) for n in range(100)]
    recorded = 0
    while recorded < 100:
        codes, replayed = post(service, items)
        assert set(codes) <= {"recorded", "unavailable"}
        assert sum(replayed) == recorded
        assert codes.count("recorded") >= min(100, recorded + 10)
        recorded = codes.count("recorded")
    service.advance(0)
    assert Counter(copy.to for copy in service.simulator.inbox) == Counter(item["to"] for item in items)


def test_a_repeat_gets_past_the_items_that_were_too_costly(service):
    service.stack.functions["SendFunction"].timeout_seconds = 9  # Time for one render.
    costly = [email(template="endless", variables={"n": 100_000 - n}) for n in range(2)]
    assert sorted(post(service, costly)[0]) == ["template_too_costly", "unavailable"]
    assert post(service, costly)[0] == ["template_too_costly"] * 2


def test_a_known_key_with_other_content_is_still_a_conflict(service):
    post(service, [email(template="digest", variables={"number": 1})])
    assert post(service, [email(template="digest", variables={"number": 2})])[0] == ["idempotency_conflict"]
