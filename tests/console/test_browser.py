"""The console in headless Chromium. Screenshots are left in pytest's temporary folder."""

import socket

import pytest
from playwright.sync_api import expect

from sendledger_local.loopback import LoopbackServer
from tests.support.service import ADA, email

pytestmark = pytest.mark.browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1240, "height": 800}) as context:
        yield context.new_page()


def test_did_ada_get_her_email(page, console, service, tmp_path):
    service.send(email(html="<h1>Hello Ada</h1>"))
    service.advance(60)
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(console)
    expect(page.get_by_role("img", name="Outcomes by day").locator("rect.delivered")).to_be_visible()
    expect(page.get_by_role("img", name="Time to verdict").locator("rect")).to_be_visible()
    page.screenshot(path=tmp_path / "overview.png")
    page.get_by_label("Search messages").fill("ADA@example.com")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("ADA@example.com")
    page.get_by_role("link", name=ADA).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{ADA} delivered")
    expect(page.locator(".timeline")).to_contain_text("accepted")
    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Hello Ada")
    page.locator("iframe").scroll_into_view_if_needed()  # Chromium paints a sandboxed frame only in view.
    page.screenshot(path=tmp_path / "message.png")
    assert all(url.startswith(console) for url in requested)
    assert not [error for error in errors if "sandboxed" not in error]


def test_a_message_with_no_verdict_is_resent_from_needs_attention(page, console, service):
    message = service.send(email("noreceipt@example.com"))
    service.advance(7 * 3600)
    page.goto(console)
    page.get_by_role("link", name="Needs attention").click()
    page.locator("#unknown").get_by_role("button", name="Resend").click()
    expect(page.get_by_role("link", name=message["id"])).to_be_visible()
    assert len(service.copies("noreceipt@example.com")) == 2


def test_the_local_stack_serves_the_console_with_its_inbox(page, service):
    service.send(email(text="<b>Plain</b>", html="<p>Rich</p>"))
    page.goto(service.url)
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("pre")).to_have_text("<b>Plain</b>")
    expect(page.frame_locator("iframe").locator("p")).to_have_text("Rich")
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/messages", "/inbox"):
        page.goto(service.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path


def test_a_preview_runs_no_script_and_opens_no_connection(page, console, service):
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        remote = f"http://127.0.0.1:{tracker.getsockname()[1]}"
        html = f"""<meta http-equiv="refresh" content="0;url={remote}/refresh">
            <link rel="preconnect" href="{remote}"><LINK rel="stylesheet" href="{remote}/css">
            <style>@import "{remote}/import"; body {{ background: url({remote}/background) }}</style>
            <p id="words" style="color: rgb(255, 0, 0)">Untouched</p>
            <script>words.textContent = "Ran"</script>
            <img src="{remote}/pixel" onerror="words.textContent = 'Ran'"><video src="{remote}/video"></video>
            <a href="{remote}/link">Link</a><object data="{remote}/object"></object>
            <iframe srcdoc="&lt;link rel=preconnect href={remote}&gt;"></iframe>"""
        path = f"{console}/messages/{service.send(email(html=html))['id']}"
        page.goto(f"{path}/html")
        expect(page.locator("#words")).to_have_text("Untouched")
        page.goto(path)
        preview = page.frame_locator("iframe")
        expect(preview.locator("#words")).to_have_text("Untouched")
        expect(preview.locator("#words")).to_have_css("color", "rgb(255, 0, 0)")
        preview.get_by_text("Link").click()
        tracker.settimeout(1)
        with pytest.raises(TimeoutError):
            tracker.accept()


def test_a_page_from_another_origin_cannot_use_the_console(page, console, service):
    html = (
        f'<form method="post" action="{console}/suppressions"><input name="address" value="{ADA}"><button>Go'
    )
    with LoopbackServer(lambda *_: (200, {"Content-Type": "text/html"}, html.encode())) as other:
        page.goto(other.url)
        with page.expect_response(f"{console}/suppressions") as answer:
            page.get_by_role("button").click()
        assert answer.value.status == 403
    assert not service.is_suppressed(ADA)
