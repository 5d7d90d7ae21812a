"""SendGrid, with Email Logs. A message's first read begins with a search, and is logged as one."""

import json
import re
from datetime import datetime
from typing import Any, ClassVar

import httpx

from sendledger.providers.wire import REFERENCE_FIELD
from sendledger_contract.addresses import format_mailbox
from sendledger_local.simulator.records import Call, Copy, Draft, Receipt, ReceiptKind
from sendledger_local.simulator.service import Query, Refusal, Service, View, attachment, timestamp

_SUFFIX = ".recvd-5f7c9d-1-67A0B1C2-3.0"
# The message's status, then the event's own fields.
_EVENTS: dict[str, tuple[str, dict[str, str]]] = {
    "pending": ("processed", {"event": "processed"}),
    "delivered": ("delivered", {"event": "delivered", "ip": "192.0.2.1", "response": "250 OK"}),
    "hard_bounce": ("bounced", {"event": "bounce", "type": "bounce", "status": "5.1.1"}),
    "soft_bounce": ("blocked", {"event": "bounce", "type": "blocked", "status": "4.2.2"}),
    "unclassified_bounce": (
        "blocked",
        {"event": "bounce", "type": "blocked", "status": "550", "bounce_classification": "Unclassified"},
    ),
    "delayed": ("deferred", {"event": "deferred", "response": "451 Try again later", "attempt": "1"}),
    "complained": ("delivered", {"event": "spamreport"}),
    "failed": ("dropped", {"event": "dropped", "reason": "Spam Content"}),
    "blocked": ("dropped", {"event": "dropped", "reason": "Bounced Address"}),
}
# What puts an address on each list. Blocks stop no mail, so the simulator keeps none.
_LISTS: dict[str, ReceiptKind] = {
    "bounces": "hard_bounce",
    "blocks": "soft_bounce",
    "invalid_emails": "failed",
    "spam_reports": "complained",
    "global": "blocked",
}
_REFUSALS: dict[Refusal, tuple[int, str]] = {
    "error": (500, "internal server error"),
    "rate_limit": (429, "too many requests"),
    "revoked_key": (401, "The authorization grant is invalid, expired, or revoked"),
    "no_credit": (401, "Maximum credits exceeded"),
    "no_plan": (403, "access forbidden"),
    "refuse": (400, "{to} is not a valid address"),
}


class SendGrid(Service):
    credentials: ClassVar = {"api_key": "SG.simulated"}
    refuses_suppressed = False
    in_feed = ("hard_bounce", "complained")
    # SendGrid defers while it still tries, so a block is its last word. It does not report auto-replies.
    stand_ins: ClassVar = {
        "soft_then_delivered": "delayed",
        "soft_then_hard": "hard_bounce",
        "auto_reply": "delivered",
    }

    def understand(self, request: httpx.Request, path: str) -> Draft | Query | None:
        match request.method, path.split("/")[1:]:
            case "POST", ["v3", "mail", "send"]:
                return _draft(json.loads(request.content))
            case "POST", ["v3", "logs"]:
                body = json.loads(request.content)
                terms = _terms(body.get("query", ""))
                return Query("search", lambda view: _search(view, terms, body["limit"]), to=terms.get("="))
            case "GET", ["v3", "logs", full_id]:
                return Query("read", lambda view: _details(view, full_id), [full_id])
            case "GET", ["v3", "suppression", "bounces" | "spam_reports" as name]:
                return Query("feed", lambda view: _feed(view, name, request.url.params))
            case "GET", ["v3", "scopes"]:
                return Query("account", lambda view: httpx.Response(200, json={"scopes": ["mail.send"]}))
            case "GET" | "DELETE", (
                ["v3", "suppression", name, first, *rest] | ["v3", "asm", "suppressions", name, first, *rest]
            ):
                address, kind = "/".join([first, *rest]).lower(), _LISTS[name]
                answer = _listed if request.method == "GET" else _lift
                return Query("lift", lambda view: answer(view, address, kind), to=address)
        return None

    def new_ids(self, draft: Draft, digits: str) -> tuple[str, ...]:
        return (digits[:22],)

    def aliases(self, copy: Copy) -> tuple[str, ...]:
        return (copy.ids[0] + _SUFFIX,)

    def accepted(self, copy: Copy) -> httpx.Response:
        return httpx.Response(202, headers={"X-Message-Id": copy.ids[0]})

    def refusal(self, why: Refusal, call: Call) -> httpx.Response:
        status, message = _REFUSALS[why]
        return _error(status, message.format(to=call.to))


def _draft(body: dict[str, Any]) -> Draft:
    (personal,) = body["personalizations"]
    (to,) = personal["to"]
    bodies = {part["type"]: part["value"] for part in body["content"]}
    return Draft(
        channel="email",
        to=to["email"].lower(),
        to_name=to.get("name", ""),
        sender=_mailbox(body["from"]),
        subject=body["subject"],
        text=bodies.get("text/plain"),
        html=bodies.get("text/html"),
        reply_to=_mailbox(body["reply_to"]) if "reply_to" in body else None,
        headers=body.get("headers", {}),
        attachments=tuple(
            attachment(f["filename"], f["type"], f["content"]) for f in body.get("attachments", ())
        ),
        reference=personal["custom_args"][REFERENCE_FIELD],
    )


def _mailbox(named: dict[str, str]) -> str:
    return format_mailbox(named.get("name", ""), named["email"])


def _error(status: int, message: str) -> httpx.Response:
    return httpx.Response(status, json={"errors": [{"message": message}]})


def _listed(view: View, address: str, kind: ReceiptKind) -> httpx.Response:
    rows = [
        {"created": int(each.at), "email": address} for each in view.listings(address) if each.kind == kind
    ]
    if kind == _LISTS["global"]:
        return httpx.Response(200, json={"recipient_email": address} if rows else {})
    return httpx.Response(200, json=rows)


def _lift(view: View, address: str, kind: ReceiptKind) -> httpx.Response:
    return httpx.Response(204) if view.lift(address, kind=kind) else _error(404, "Email does not exist")


def _terms(query: str) -> dict[str, str]:
    """Each term's value by its operator, for the terms that we simulate."""
    terms = {}
    for term in filter(None, query.split(" AND ")):
        known = re.fullmatch(
            r"""to_email (=) '([^']*)'|sg_message_id_created_at ([<>]=) TIMESTAMP "(.*)\"""", term
        )
        if not known:
            raise ValueError(term)
        terms[known[1] or known[3]] = known[2] or known[4]
    return terms


def _row(view: View, copy: Copy) -> dict[str, Any]:
    return {
        "sg_message_id": copy.ids[0] + _SUFFIX,
        "from_email": copy.sender,
        "to_email": copy.to,
        "subject": copy.subject,
        "status": _EVENTS[view.latest(copy, or_delay=True).kind][0],
    }


def _search(view: View, terms: dict[str, str], limit: int) -> httpx.Response:
    since = datetime.fromisoformat(terms[">="]).timestamp() if ">=" in terms else 0
    until = datetime.fromisoformat(terms["<="]).timestamp() if "<=" in terms else view.now
    copies = [copy for copy in view.listed(terms.get("=")) if since <= copy.accepted_at <= until][:limit]
    rows = [_row(view, copy) | {"sg_message_id_created_at": timestamp(copy.accepted_at)} for copy in copies]
    return httpx.Response(200, json={"messages": rows})


def _feed(view: View, name: str, params: httpx.QueryParams) -> httpx.Response:
    bounces = name == "bounces"
    more = {"reason": "550 5.1.1 No such user", "status": "5.1.1"} if bounces else {"ip": "192.0.2.1"}
    rows = [
        {"created": int(listing.at), "email": address, **more}
        for address, listing in view.feed_listings("hard_bounce" if bounces else "complained")
        if int(params["start_time"]) <= int(listing.at) <= int(params["end_time"])
    ]
    return httpx.Response(200, json=rows[int(params["offset"]) :][: int(params["limit"])])


def _details(view: View, full_id: str) -> httpx.Response:
    copy = view.find(full_id)
    if not copy or not full_id.endswith(_SUFFIX):
        return _error(404, "not found")
    more = {
        "api_key_id": "simulated",
        "client_ip": "192.0.2.2",
        "custom_args": {REFERENCE_FIELD: copy.reference},
        "events": [_event(copy, receipt) for receipt in view.history(copy)],
    }
    return httpx.Response(200, json=_row(view, copy) | more)


def _event(copy: Copy, receipt: Receipt) -> dict[str, Any]:
    smtp = {} if receipt.kind == "complained" else {"smtp-id": f"<{copy.ids[0]}@example.net>"}
    return {
        **_EVENTS[receipt.kind][1],
        **smtp,
        "email": copy.to,
        "sg_message_id": copy.ids[0] + _SUFFIX,
        "sg_event_id": f"{copy.ids[0]}-{receipt.kind}",
        "timestamp": int(receipt.at),
    }
