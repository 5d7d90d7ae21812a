"""Pages, redirects and previews, with the headers that keep other people's text harmless."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from sendledger_cli.console.charts import TONE_NAMES, span
from sendledger_cli.output import when
from sendledger_cli.tones import tone
from sendledger_contract.states import END_STATES
from sendledger_local.loopback import Reply

_PAGE_POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; frame-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_PREVIEW_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)
# No policy stops <link rel=preconnect>, whether it stands in the email or in a frame inside it.
_CONNECTING_TAG = re.compile(r"<(?=(link|i?frame|meta)\b)", re.IGNORECASE)
# Chromium connects to a link's host on a click, even where it then blocks the visit.
_LINK_TARGET = re.compile(r"\bhref(?=\s*=)", re.IGNORECASE)


def _reply(status: int, kind: str, body: str, more: Mapping[str, str] | None = None) -> Reply:
    headers = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Content-Security-Policy": _PAGE_POLICY,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "X-DNS-Prefetch-Control": "off",
    }
    return status, headers | dict(more or {}), body.encode(errors="replace")


def redirect(location: str) -> Reply:
    return _reply(303, "text/plain", "", {"Location": location})


def message_path(message_id: str) -> str:
    return f"/messages/{quote(message_id, safe='')}"


def preview(html: str) -> Reply:
    inert = _LINK_TARGET.sub("href=# data-href", _CONNECTING_TAG.sub("<inert-", html))
    return _reply(200, "text/html", inert, {"Content-Security-Policy": _PREVIEW_POLICY})


def stylesheet() -> Reply:
    return _reply(200, "text/css", (files(__package__) / "pages" / "console.css").read_text("utf-8"))


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


class Pages:
    def __init__(self, **shared: object) -> None:
        self._jinja = Environment(
            loader=PackageLoader(__package__, "pages"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: "" if value is None else value,
        )
        self._jinja.filters.update(
            when=when, tone=tone, span=span, message_path=message_path, as_json=_as_json
        )
        self._jinja.globals.update(shared, END_STATES=END_STATES, TONE_NAMES=TONE_NAMES)

    def render(self, name: str, status: int = 200, **values: object) -> Reply:
        return _reply(status, "text/html", self._jinja.get_template(f"{name}.html").render(values, page=name))
