"""The pages that a recipient sees. They run no script, load nothing and show no address."""

import base64
import hashlib
from html import escape
from typing import Any

_STYLE = """
:root { color-scheme: light dark; }
body { font: 1.125rem/1.5 system-ui, sans-serif; max-width: 30rem; margin: 15vh auto 0; padding: 0 1.25rem; }
h1 { font-size: 1.6rem; line-height: 1.25; }
h1, p { overflow-wrap: anywhere; }
button { font: inherit; min-height: 3rem; padding: 0 1.5rem; border-radius: .5rem; cursor: pointer;
  border: 1px solid #1f5fd0; background: #1f5fd0; color: #fff; }
button[value=undo] { background: none; color: inherit; border-color: gray; }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
UNDO = "undo"


def _page(status: int, title: str, words: str, form: str = "") -> dict[str, Any]:
    body = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{_STYLE}</style>
</head>
<body>
<main>
<h1>{title}</h1>
<p>{words}</p>
{form}
</main>
</body>
</html>
"""
    return {"statusCode": status, "headers": _HEADERS, "body": body}


def _form(action: str, label: str) -> str:
    return f'<form method="post"><button name="action" value="{action}">{label}</button></form>'


def _emails(topic: str) -> str:
    return f"<strong>{escape(topic)}</strong> emails"


def asking(topic: str) -> dict[str, Any]:
    return _page(200, "Unsubscribe", f"Stop getting {_emails(topic)}?", _form("unsubscribe", "Unsubscribe"))


def unsubscribed(topic: str, *, may_undo: bool) -> dict[str, Any]:
    words = f"You will get no more {_emails(topic)}. Other emails, such as password resets, will still come."
    way_back = _form(UNDO, "Undo") if may_undo else "<p>To get them again, ask the sender.</p>"
    return _page(200, "You are unsubscribed", words, way_back)


def undone(topic: str) -> dict[str, Any]:
    words = f"You are no longer unsubscribed from {_emails(topic)}."
    return _page(200, "You are subscribed again", words, _form("unsubscribe", "Unsubscribe"))


def not_valid() -> dict[str, Any]:
    words = "Nothing was changed. The link may have been cut short: open it from the email again."
    return _page(404, "This link is not valid", words)


def failed() -> dict[str, Any]:
    return _page(503, "That did not work", "Something went wrong on our side. Please try again in a moment.")
