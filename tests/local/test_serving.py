"""The local server: its guards, its own routes, and its likeness to API Gateway."""

import json

import httpx
import pytest

from tests.support.service import ADA, body, email, running_service


@pytest.fixture(scope="module")
def shared(emulator, renderer):
    with running_service(emulator, renderer) as service:
        yield service


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},  # Another port is another origin.
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
    ],
    ids=str,
)
def test_other_web_origins_are_refused_by_the_stack_and_by_its_emulator(shared, emulator, headers):
    for path in ("/", "/v1/messages", "/_dev/inbox", emulator):
        assert shared.http.get(path, headers=headers).status_code == 403
    assert shared.post(email(), **headers).status_code == 403
    assert not shared.items()


LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


def test_a_link_from_another_site_opens_a_page_and_nothing_else(shared, emulator):
    assert shared.http.get("/messages", headers=LINK).status_code == 200
    for path in ("/v1/messages", "/resend/emails", "/_dev/inbox", emulator):
        assert shared.http.get(path, headers=LINK).status_code == 403, path
    for change in ({"Sec-Fetch-Dest": "iframe"}, {"Sec-Purpose": "prefetch"}, {"Host": "other.example"}):
        assert shared.http.get("/messages", headers=LINK | change).status_code == 403, change
    assert shared.http.post("/messages", headers=LINK).json()["code"] == "foreign_origin"


def test_its_own_pages_are_let_in_under_either_name(shared):
    for url in map(httpx.URL, (shared.url, shared.url.replace("127.0.0.1", "localhost"))):
        headers = {"Host": url.netloc.decode(), "Origin": str(url), "Sec-Fetch-Site": "same-origin"}
        assert shared.http.get("/v1/messages", headers=headers).status_code == 200


@pytest.mark.parametrize("route", ["GET /v1/nothing", "PATCH /v1/messages", "GET /v1/messages/", "GET /v1"])
def test_an_unknown_route_gets_problem_details(shared, route):
    reply = shared.http.request(*route.split())
    assert body(reply, 404)["code"] == "route_not_found"
    assert reply.headers["Content-Type"] == "application/problem+json"


def test_what_api_gateway_took_for_an_unknown_route_reaches_no_operation(shared):
    event = shared.stack.gateway.event("$default", "GET", "/v1/messages", {}, b"")
    assert shared.stack.routes["$default"].invoke(event)["statusCode"] == 404


def test_a_request_too_large_for_lambda_never_reaches_the_function(shared):
    reply = shared.post(email(text="x" * 6 * 1024 * 1024))
    assert body(reply, 413) == {"message": "Request Entity Too Large"}


@pytest.mark.parametrize(
    "content",
    [
        "",
        "{}",
        '{"seconds": -1}',
        '{"seconds": "1"}',
        '{"seconds": NaN}',
        '{"seconds": 1e99}',
        '{"seconds": 1, "drian": false}',
    ],
)
def test_a_bad_advance_leaves_the_clock_alone(shared, content):
    before = shared.clock.now()
    assert shared.http.post("/_dev/advance", content=content).is_client_error
    assert shared.clock.now() == before


def test_a_chunked_request_is_read_whole_and_shows_in_the_inbox(service):
    content = json.dumps(email()).encode()
    sent = body(service.http.post("/v1/messages", content=iter([content[:9], content[9:]])), 202)
    [item] = service.items("/_dev/inbox")
    assert (item["to"], item["subject"], item["text"]) == (ADA, "Welcome", "Hello there")
    assert item["provider_message_id"] == sent["provider_message_id"]


def test_a_function_that_raises_is_a_500_with_its_traceback_in_the_log(service):
    service.may_crash = True
    service.stack.functions["AdminFunction"].handler = lambda event, context: 1 / 0
    assert body(service.http.get("/v1/messages"), 500) == {"message": "Internal Server Error"}
    assert "ZeroDivisionError" in service.log.getvalue()


def test_the_console_is_at_the_root(shared):
    page = shared.http.get("/", follow_redirects=True)
    assert (page.status_code, page.headers["Content-Type"].split(";")[0]) == (200, "text/html")
