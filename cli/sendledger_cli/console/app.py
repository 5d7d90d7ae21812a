"""The console's routes. It knows the stack only through the client, and so has just the user's own rights."""

import re
import secrets
import uuid
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from sendledger_cli.console import charts, web
from sendledger_cli.search import find_messages
from sendledger_cli.tones import tone
from sendledger_client import ApiError, Client, NoAnswer, SendledgerError
from sendledger_contract.states import STATES, State
from sendledger_local.loopback import Reply

Fields = dict[str, str]  # A query, or a form.

_SHOWN = 100
_TIMED = 300
_IN_DOUBT: tuple[State, ...] = tuple(state for state in STATES if tone(state) == "doubt")


class Console:
    """Serve it with `LoopbackServer`, which refuses other hosts and origins."""

    def __init__(self, client: Client, inbox: Callable[[], list[dict[str, Any]]] | None = None) -> None:
        self._client = client
        self._inbox = inbox
        self._token = secrets.token_urlsafe()  # In every form, so that only our own pages can act.
        self._pages = web.Pages(
            token=self._token, has_inbox=inbox is not None, client=client, new_key=uuid.uuid4
        )
        self._routes: dict[str, Callable[..., Reply]] = {
            "GET /": self._overview,
            r"GET /console\.css": lambda _: web.stylesheet(),
            "GET /messages": self._messages,
            "GET /messages/([^/]+)": self._message,
            "GET /messages/([^/]+)/html": self._message_html,
            "POST /messages/([^/]+)/resend": self._resend,
            "POST /messages/([^/]+)/cancel": self._cancel,
            "GET /attention": self._attention,
            "GET /suppressions": self._suppressions,
            "POST /suppressions": self._suppress,
            "POST /suppressions/remove": self._unsuppress,
            "GET /runs": self._runs,
            "GET /inbox(?:/([0-9]{1,9})(/html)?)?": self._received,
        }

    def handle(self, method: str, path_and_query: str, headers: Mapping[str, str], body: bytes) -> Reply:
        path, _, query = path_and_query.partition("?")
        fields = dict(parse_qsl(body.decode(errors="replace") if method == "POST" else query))
        for pattern, answer in self._routes.items():
            if found := re.fullmatch(pattern, f"{'GET' if method == 'HEAD' else method} {path}"):
                token = fields.get("token", "").encode()
                if method == "POST" and not secrets.compare_digest(token, self._token.encode()):
                    return self._error(
                        403, "This form is out of date. Go back, reload the page and try again."
                    )
                try:
                    return answer(fields, *(part and unquote(part) for part in found.groups()))
                except ApiError as error:
                    return self._error(error.status, error.problem.detail)
                except SendledgerError as error:
                    return self._error(502 if isinstance(error, NoAnswer) else 400, str(error))
        return self._error(404, "There is no such page.")

    def _error(self, status: int, detail: str) -> Reply:
        return self._pages.render("error", status, detail=detail)

    def _overview(self, _: Fields) -> Reply:
        usage = list(self._client.usage())
        latest = list(self._client.messages(limit=_TIMED))
        seconds = charts.seconds_to_verdict(latest)
        return self._pages.render(
            "overview",
            totals=charts.outcomes(usage),
            days=charts.outcomes_by_day(usage),
            timings=charts.histogram(seconds) if seconds else [],
            timed=len(seconds),
            median=charts.median_label(seconds),
            messages=latest[:8],
            paused=[channel for channel, paused in self._client.pauses() if paused],
        )

    def _messages(self, fields: Fields) -> Reply:
        query = fields.get("q", "").strip()
        state = next((each for each in STATES if each == fields.get("state")), None)
        if query:
            found = find_messages(self._client, query, _SHOWN)
        else:
            found = list(self._client.messages(state=state, limit=_SHOWN))
        return self._pages.render(
            "messages", messages=found, query=query, state=state, states=STATES, most=_SHOWN
        )

    def _message(self, _: Fields, message_id: str) -> Reply:
        message = self._client.get(message_id)
        try:
            content, withheld = self._client.content(message_id), None
        except ApiError as error:
            content, withheld = None, error.problem.detail
        return self._pages.render("message", message=message, content=content, withheld=withheld)

    def _message_html(self, _: Fields, message_id: str) -> Reply:
        return web.preview(self._client.content(message_id).html or "")

    def _resend(self, fields: Fields, message_id: str) -> Reply:
        # The form carries the key, so a double click or a reload is one resend.
        return web.redirect(
            web.message_path(self._client.resend(message_id, idempotency_key=fields.get("key")).id)
        )

    def _cancel(self, _: Fields, message_id: str) -> Reply:
        return web.redirect(web.message_path(self._client.cancel(message_id).id))

    def _attention(self, _: Fields) -> Reply:
        groups = {state: list(self._client.messages(state=state, limit=_SHOWN)) for state in _IN_DOUBT}
        return self._pages.render("attention", groups=groups, most=_SHOWN)

    def _suppressions(self, fields: Fields) -> Reply:
        address = fields.get("address", "").strip()
        entries = list(self._client.suppressions(address=address or None, limit=_SHOWN))
        return self._pages.render("suppressions", entries=entries, address=address, most=_SHOWN)

    def _suppress(self, fields: Fields) -> Reply:
        entry = self._client.suppress(
            fields.get("address", ""), reason=fields.get("reason", "").strip() or None
        )
        return web.redirect("/suppressions?" + urlencode({"address": entry.address}))

    def _unsuppress(self, fields: Fields) -> Reply:
        self._client.unsuppress(fields.get("address", ""), topic=fields.get("topic"))
        return web.redirect("/suppressions?" + urlencode({"address": fields["address"]}))

    def _runs(self, _: Fields) -> Reply:
        return self._pages.render("runs", runs=list(self._client.runs(limit=_SHOWN)))

    def _received(self, _: Fields, number: str | None, html: str | None) -> Reply:
        if self._inbox is None:
            return self._error(404, "Only the local stack's simulator has an inbox.")
        copies = dict(enumerate(self._inbox(), 1))
        chosen = int(number) if number else len(copies)
        if number and chosen not in copies:
            return self._error(404, "The inbox has no such message.")
        if html:
            return web.preview(copies[chosen].get("html") or "")
        newest = list(reversed(copies.items()))[:_SHOWN]
        return self._pages.render("inbox", copies=newest, chosen=chosen, copy=copies.get(chosen))
