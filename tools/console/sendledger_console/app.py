"""Which page answers a request, and whether this role and this form may ask for it."""

import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import parse_qsl, unquote

from sendledger_client import Client, SendledgerError
from sendledger_console import replies
from sendledger_console.failures import REFUSED, Failure, failure_of
from sendledger_console.pages import (
    attention,
    history,
    inbox,
    message,
    messages,
    overview,
    pauses,
    person,
    rehearsal,
    resend,
    runs,
    send_anyway,
    suppressions,
)
from sendledger_console.replies import Reply
from sendledger_console.visit import Faults, Inbox, Site, Visit

_ROLES_SECONDS = 60
_ID = "([^/]+)"
# Each page, with the role that it needs. The API checks the role again.
_ROUTES: dict[str, tuple[Callable[..., Reply], str | None]] = {
    "GET /": (overview.show, "support"),
    "GET /timing/([0-9])": (overview.show_timing, "support"),
    "GET /messages": (messages.show, "support"),
    f"GET /messages/{_ID}": (message.show, None),
    f"POST /messages/{_ID}/cancel": (message.cancel, "sender"),
    f"POST /messages/{_ID}/cancel-fallback": (message.cancel_fallback, "sender"),
    f"GET /messages/{_ID}/send-anyway": (send_anyway.confirm, "admin"),
    f"POST /messages/{_ID}/send-anyway": (send_anyway.send, "admin"),
    f"POST /messages/{_ID}/reveal": (message.reveal, "admin"),
    f"GET /messages/{_ID}/resend": (resend.confirm, "admin"),
    f"POST /messages/{_ID}/resend": (resend.resend, "admin"),
    f"POST /messages/{_ID}/dismiss": (attention.dismiss, "admin"),
    f"POST /messages/{_ID}/undismiss": (attention.undismiss, "admin"),
    "GET /attention": (attention.show, "support"),
    "GET /person": (person.show, "support"),
    "GET /suppressions": (suppressions.show, "support"),
    "GET /suppressions/add": (suppressions.ask_what_to_add, "admin"),
    "POST /suppressions/add": (suppressions.add, "admin"),
    "GET /suppressions/remove": (suppressions.confirm_removal, "admin"),
    "POST /suppressions/remove": (suppressions.remove, "admin"),
    "GET /history": (history.show, "support"),
    "GET /pauses": (pauses.show, "support"),
    "POST /pauses": (pauses.pause, "admin"),
    "POST /pauses/resume": (pauses.resume, "admin"),
    "GET /rehearsal": (rehearsal.show, None),
    "POST /rehearsal": (rehearsal.switch, None),
    "GET /runs": (runs.show, "support"),
    "GET /inbox(?:/([0-9]{1,9}))?": (inbox.show, None),
}
_STALE_FORM = "That form is from before the console was last started, so nothing was done. Open it again."


class Console:
    """Serve it with `LoopbackServer`, which refuses other hosts and origins."""

    def __init__(
        self,
        client: Client,
        inbox: Inbox | None = None,
        global_options: Sequence[str] | None = None,
        *,
        faults: Faults | None = None,
    ) -> None:
        options = global_options or ("--url", client.url)
        self._site = Site(client, options, inbox, faults, secrets.token_urlsafe())
        self._roles: frozenset[str] = frozenset()
        self._roles_until = 0.0

    def handle(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Reply:
        path, _, query = target.partition("?")
        if path == "/console.css":
            return replies.stylesheet()
        fields = dict(parse_qsl(body.decode(errors="replace") if method == "POST" else query))
        visit = Visit(self._site, path, fields, _came_from(headers))
        try:
            visit.roles = self._current_roles()
            return self._route(visit, "GET" if method == "HEAD" else method)
        except SendledgerError as error:
            again = visit.with_fields() if method == "GET" else None
            return visit.error_page(failure_of(error), again)

    def _route(self, visit: Visit, method: str) -> Reply:
        token = visit.field("token").encode()
        if method == "POST" and not secrets.compare_digest(token, self._site.token.encode()):
            return visit.error_page(Failure(403, _STALE_FORM))
        if not visit.roles:
            return visit.error_page(REFUSED)
        for pattern, (page, role) in _ROUTES.items():
            if found := re.fullmatch(pattern, f"{method} {visit.path}"):
                if role and role not in visit.roles:
                    return visit.error_page(
                        Failure(403, f"That needs the {role} role, which you do not have.")
                    )
                return page(visit, *(part and unquote(part) for part in found.groups()))
        return visit.error_page(Failure(404, "There is no such page."))

    def _current_roles(self) -> frozenset[str]:
        if not self._roles or time.monotonic() > self._roles_until:
            self._roles = self._site.client.roles()
            self._roles_until = time.monotonic() + _ROLES_SECONDS
        return self._roles


def _came_from(headers: Mapping[str, str]) -> str | None:
    referer = headers.get("referer", "")
    return referer if referer.startswith(f"http://{headers.get('host')}/") else None
