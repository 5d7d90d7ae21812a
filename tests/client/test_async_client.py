"""`AsyncClient` over real HTTP, against the real handlers."""

import asyncio
import threading
import time
from datetime import datetime

import httpx
import pytest

from sendledger_client import ApiError, AsyncClient, Client, NoAnswer, WaitTimeout
from sendledger_local.loopback import LoopbackServer
from tests.client.test_connection import DEPLOYED, SECRET, expected_signature
from tests.support.faults import wait_for
from tests.support.lossy import lossy_api
from tests.support.service import ADA, BOB, at, email

PATIENCE = 30


def run(url, story, **options):
    async def main():
        async with AsyncClient(url, **options) as client:
            return await story(client)

    return asyncio.run(main())


def test_it_sends_waits_and_is_refused(service):
    async def story(client):
        message = await client.send(**email())
        with pytest.raises(WaitTimeout):
            await client.wait(message.id, timeout=0.3)
        waiting = asyncio.create_task(client.wait(message.id, timeout=PATIENCE))
        await asyncio.to_thread(service.advance, 60)
        assert (await waiting).state == "delivered"
        with pytest.raises(ApiError, match="Not an email address"):
            await client.send(**email("nobody"))

    run(service.url, story)
    assert len(service.copies()) == 1


def test_lists_run_over_pages(service, monkeypatch):
    monkeypatch.setattr("sendledger_client.routes._LARGEST_PAGE", 2)

    async def story(client):
        await client.send_batch([email(BOB, send_at=datetime.fromisoformat(at(3600)))] * 5)
        return [{each.id async for each in client.messages(to=BOB, limit=limit)} for limit in (None, 3)]

    assert [len(ids) for ids in run(service.url, story)] == [5, 3]


def test_events_history_and_filters_read_as_they_do_in_the_blocking_client(service):
    service.send(email(tags={"kind": "welcome"}))
    service.send(email(BOB))
    service.suppress("gone@example.com")
    service.advance(600)
    lists = {
        "events": {},
        "event_pages": {"limit": 1},
        "audit": {"action": "suppress"},
        "messages": {"state": ["delivered", "bounced"], "tag": "kind=welcome"},
        "suppressions": {"address": "gone@example.com"},
    }

    async def story(client):
        return {
            name: [each async for each in getattr(client, name)(**given)] for name, given in lists.items()
        }

    found = run(service.url, story)
    with Client(service.url) as client:
        assert found == {name: list(getattr(client, name)(**given)) for name, given in lists.items()}
    assert all(found.values())
    assert [message.to for message in found["messages"]] == [ADA]


def test_following_events_lets_the_loop_do_other_work(service):
    async def story(client):
        async def first_event():
            async for page in client.event_pages(follow=True, interval=0.05):
                if page.items:
                    return page.items[0]
            return None

        following = asyncio.create_task(first_event())
        message = await client.send(**email())
        await asyncio.to_thread(service.advance, 600)
        assert (await asyncio.wait_for(following, PATIENCE)).detail.message_id == message.id

    run(service.url, story)


@pytest.mark.parametrize("loss", ["hang up", "silence"])
@pytest.mark.parametrize("batch", [False, True])
def test_a_send_whose_answer_is_lost_goes_once(service, loss, batch):
    finished = threading.Event()

    def loses(request):
        proxy.loses = lambda request: False
        finished.wait(PATIENCE if loss == "silence" else 0)
        return True

    async def story(client):
        return (await client.send_batch([email()])).items[0] if batch else await client.send(**email())

    with lossy_api(service) as proxy:
        proxy.loses = loses
        message = run(proxy.url, story, timeout=3)
        finished.set()
    service.advance(60)
    assert wait_for(lambda: proxy.lost) == 1
    assert [each["id"] for each in service.items(to=ADA)] == [message.id]
    assert len(service.copies()) == 1


def test_sends_run_side_by_side():
    together = threading.Barrier(40, timeout=PATIENCE)  # More than the loop has threads.

    def answer_when_all_are_here(*_):
        together.wait()
        return 200, {}, b'{"email": false, "sms": false}'

    with LoopbackServer(answer_when_all_are_here) as server:
        answers = run(
            server.url, lambda client: asyncio.gather(*(client.pauses() for _ in range(40))), retries=0
        )
    assert len(answers) == 40


def test_one_client_serves_one_event_loop_after_another(service):
    client = AsyncClient(service.url, retries=0)
    assert [asyncio.run(client.send(**email())).state for _ in range(3)] == ["accepted"] * 3


def test_a_pause_before_a_retry_can_be_cancelled():
    async def story(client):
        began = time.monotonic()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.health(), 1)
        assert time.monotonic() - began < 10

    with LoopbackServer(lambda *_: (429, {"Retry-After": "20"}, b"")) as server:
        run(server.url, story, retries=1)


def test_the_loop_runs_while_the_stack_is_found_and_the_request_is_signed(emulator, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    seen, steps = [], []

    def answer(request):
        seen.append(request)
        return httpx.Response(503)

    async def story(client):
        loop = asyncio.get_running_loop()

        def needing_the_loop(name, step):
            def slowly(*arguments, **options):
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(5)
                steps.append(name)
                return step(*arguments, **options)

            return slowly

        credentials = client.stack.session.get_credentials()
        credentials.get_frozen_credentials = needing_the_loop("renew", credentials.get_frozen_credentials)
        client.stack.api_url = needing_the_loop("find", lambda for_keys: DEPLOYED)
        with pytest.raises(NoAnswer):
            await client.suppress("zoe+a/b@example.com", reason="asked")

    run(None, story, stack="production", retries=1, transport=httpx.MockTransport(answer))
    assert steps == ["find", "renew", "renew"]
    for request in seen:
        assert request.headers["Authorization"].endswith(expected_signature(request, "eu-west-1"))


def test_a_blocking_list_begun_inside_an_event_loop_outlives_it(service):
    with Client(service.url) as client:
        client.send_batch([email()] * 3)

        async def begin():
            messages = client.messages()
            return next(messages), messages

        _, rest = asyncio.run(begin())
        assert len(list(rest)) == 2
