"""Postmark."""

import json
from datetime import datetime
from typing import Any, ClassVar
from uuid import UUID
from zoneinfo import ZoneInfo

import httpx

from sendledger.providers.wire import REFERENCE_FIELD
from sendledger_local.simulator.records import Call, Copy, Draft, Receipt
from sendledger_local.simulator.service import Query, Refusal, Service, View, addressee, attachment, timestamp

_DEFAULT_STREAM = "outbound"
_EASTERN = ZoneInfo("America/New_York")  # Of the dates in a query.
_EVENT_TYPES = {"delivered": "Delivered", "complained": "SubscriptionChanged", "pending": "Transient"}
# A delay and an auto-reply are filed as bounces too.
_BOUNCE_TYPES = {
    "delayed": "Transient",
    "auto_reply": "AutoResponder",
    "unclassified_bounce": "Unknown",
    "hard_bounce": "HardBounce",
    "soft_bounce": "SoftBounce",
    "complained": "SpamComplaint",
    "failed": "DMARCPolicy",
    "blocked": "ManuallyDeactivated",
}
_SUPPRESSION_REASONS = {"hard_bounce": "HardBounce", "complained": "SpamComplaint"}
_REFUSALS: dict[Refusal, tuple[int, int, str]] = {
    "error": (500, 101, "Internal server error"),
    "rate_limit": (429, 429, "Rate limit exceeded"),
    "revoked_key": (401, 10, "The server token is not valid"),
    "no_credit": (422, 405, "Not allowed to send: the account has run out of credits"),
    "no_plan": (401, 10, "This token may not read messages"),
    "refuse": (422, 300, "Invalid 'To' address: '{to}'"),
    "suppressed": (422, 406, "Found inactive addresses: {to}"),
}


class Postmark(Service):
    credentials: ClassVar = {"api_key": "postmark-simulated"}
    credential_header = "X-Postmark-Server-Token"
    in_feed = ("hard_bounce", "soft_bounce", "unclassified_bounce", "complained", "failed", "blocked")

    def understand(self, request: httpx.Request, path: str) -> Draft | Query | None:
        params = request.url.params
        match request.method, path.split("/")[1:]:
            case "POST", ["email"]:
                return _draft(json.loads(request.content))
            case "GET", ["messages", "outbound"]:
                return Query(
                    "search", lambda view: _search(view, params), [params[f"metadata_{REFERENCE_FIELD}"]]
                )
            case "GET", ["messages", "outbound", message_id, "details"]:
                return Query("read", lambda view: _details(view, message_id), [message_id])
            case "GET", ["bounces", bounce_id]:
                return Query("read", lambda view: _one_bounce(view, bounce_id), [bounce_id])
            case "GET", ["bounces"] if "messageID" not in params:
                if int(params["count"]) > 500 or int(params["count"]) + int(params["offset"]) > 10_000:
                    raise ValueError("At most 500 at once, and 10,000 in all")
                return Query("feed", lambda view: _feed(view, params))
            case "GET", ["bounces"]:
                return Query("read", lambda view: _bounce_list(view, params), [params["messageID"]])
            case "GET", ["message-streams", stream]:
                return Query("account", lambda view: httpx.Response(200, json={"ID": stream}))
            case "GET", ["server"]:
                return Query(
                    "account", lambda view: httpx.Response(200, json={"ID": 1, "DeliveryType": "Live"})
                )
            case "GET", ["message-streams", stream, "suppressions", "dump"]:
                address = params["EmailAddress"].lower()
                return Query("lift", lambda view: _suppressions(view, stream, address), to=address)
            case "POST", ["message-streams", stream, "suppressions", "delete"]:
                address = json.loads(request.content)["Suppressions"][0]["EmailAddress"].lower()
                return Query("lift", lambda view: _lift(view, stream, address), to=address)
        return None

    def new_ids(self, draft: Draft, digits: str) -> tuple[str, ...]:
        return (str(UUID(digits)),)

    def aliases(self, copy: Copy) -> tuple[str, ...]:
        return *(str(_bounce_id(copy, receipt)) for receipt in copy.receipts), copy.reference or ""

    def accepted(self, copy: Copy) -> httpx.Response:
        receipt = {"To": copy.to, "SubmittedAt": timestamp(copy.accepted_at), "MessageID": copy.ids[0]}
        return httpx.Response(200, json=receipt | {"ErrorCode": 0, "Message": "OK"})

    def refusal(self, why: Refusal, call: Call) -> httpx.Response:
        status, code, message = _REFUSALS[why]
        return _error(status, code, message.format(to=call.to))


def _draft(body: dict[str, Any]) -> Draft:
    files = body.get("Attachments", ())
    return Draft(
        **addressee(body["To"]),
        sender=body["From"],
        subject=body.get("Subject"),
        text=body.get("TextBody"),
        html=body.get("HtmlBody"),
        reply_to=body.get("ReplyTo"),
        headers={header["Name"]: header["Value"] for header in body.get("Headers", ())},
        attachments=tuple(attachment(f["Name"], f["ContentType"], f["Content"]) for f in files),
        reference=body["Metadata"][REFERENCE_FIELD],
        stream=body.get("MessageStream", _DEFAULT_STREAM),
    )


def _error(status: int, code: int, message: str) -> httpx.Response:
    return httpx.Response(status, json={"ErrorCode": code, "Message": message})


def _suppressions(view: View, stream: str, address: str) -> httpx.Response:
    rows = [
        {
            "EmailAddress": address,
            "SuppressionReason": _SUPPRESSION_REASONS.get(listing.kind, "ManualSuppression"),
            "Origin": "Recipient" if listing.kind in _SUPPRESSION_REASONS else "Customer",
            "CreatedAt": timestamp(listing.at),
        }
        for listing in view.listings(address, stream)[-1:]
    ]
    return httpx.Response(200, json={"Suppressions": rows})


def _lift(view: View, stream: str, address: str) -> httpx.Response:
    result = {"EmailAddress": address, "Status": "Deleted", "Message": None}  # Even if it was not listed.
    if any(listing.kind == "complained" for listing in view.listings(address, stream)):
        result |= {"Status": "Failed", "Message": "You may not change this suppression."}
    else:
        view.lift(address, stream)
    return httpx.Response(200, json={"Suppressions": [result]})


def _bounce_id(copy: Copy, receipt: Receipt) -> int:
    return int(copy.ids[0][-12:], 16) * 10 + copy.receipts.index(receipt)


def _in_stream(copy: Copy | None, params: httpx.QueryParams) -> bool:
    """A list reads one stream."""
    return copy is not None and copy.stream == params.get("messagestream", _DEFAULT_STREAM)


def _row(copy: Copy) -> dict[str, Any]:
    return {
        "MessageID": copy.ids[0],
        "Recipients": [copy.to],
        "ReceivedAt": timestamp(copy.accepted_at),
        "Subject": copy.subject,
        "Status": "Sent",
        "MessageStream": copy.stream,
        "Metadata": {REFERENCE_FIELD: copy.reference},
    }


def _search(view: View, params: httpx.QueryParams) -> httpx.Response:
    reference = params[f"metadata_{REFERENCE_FIELD}"]
    latest = None if params.get("status") == "queued" else view.find(reference)
    copies = view.listed(latest.to) if latest else []
    rows = [_row(copy) for copy in copies if copy.reference == reference and _in_stream(copy, params)]
    return httpx.Response(200, json={"TotalCount": len(rows), "Messages": rows[: int(params["count"])]})


def _details(view: View, message_id: str) -> httpx.Response:
    if not (copy := view.find(message_id)):
        return _error(422, 701, "This message was not found.")
    # Acceptance is a status here, not an event.
    events = [
        _event(copy, receipt)
        for receipt in view.history(copy)
        if receipt != Receipt("pending", copy.accepted_at)
    ]
    return httpx.Response(200, json=_row(copy) | {"TextBody": copy.text, "MessageEvents": events})


def _event(copy: Copy, receipt: Receipt) -> dict[str, Any]:
    word = _EVENT_TYPES.get(receipt.kind, "Bounced")
    details = {"BounceID": str(_bounce_id(copy, receipt))} if word == "Bounced" else {}
    return {"Recipient": copy.to, "Type": word, "ReceivedAt": timestamp(receipt.at), "Details": details}


def _bounces(view: View, key: str) -> list[dict[str, Any]]:
    if not (copy := view.find(key)):
        return []
    return [
        {
            "ID": _bounce_id(copy, receipt),
            "Type": _BOUNCE_TYPES[receipt.kind],
            "MessageID": copy.ids[0],
            "Email": copy.to,
            "BouncedAt": timestamp(receipt.at),
            "Inactive": receipt.kind in ("hard_bounce", "complained", "blocked"),
            "Subject": copy.subject,
            "Content": copy.text,
        }
        for receipt in view.history(copy)
        if receipt.kind in _BOUNCE_TYPES
    ]


def _one_bounce(view: View, bounce_id: str) -> httpx.Response:
    found = [bounce for bounce in _bounces(view, bounce_id) if str(bounce["ID"]) == bounce_id]
    return httpx.Response(200, json=found[0]) if found else _error(422, 1001, "The bounce was not found.")


def _bounce_list(view: View, params: httpx.QueryParams) -> httpx.Response:
    message_id = params["messageID"]
    bounces = _bounces(view, message_id) if _in_stream(view.find(message_id), params) else []
    found = [bounce for bounce in bounces if bounce["Type"] == params.get("type")]
    return httpx.Response(200, json={"TotalCount": len(found), "Bounces": found})


def _feed(view: View, params: httpx.QueryParams) -> httpx.Response:
    start, end = (
        datetime.fromisoformat(params[name]).replace(tzinfo=_EASTERN).timestamp()
        for name in ("fromdate", "todate")
    )
    copies = (
        copy for copy in view.archive.copies if copy.fate.kind != "delivered" and _in_stream(copy, params)
    )
    bounces = [bounce for copy in copies for bounce in _bounces(view, copy.ids[0])]
    dated = [(datetime.fromisoformat(bounce["BouncedAt"]).timestamp(), bounce) for bounce in bounces]
    dated.sort(key=lambda pair: -pair[0])
    found = [bounce for at, bounce in dated if start <= at <= end and view.in_feed(at)]
    page = found[int(params["offset"]) :][: int(params["count"])]
    return httpx.Response(200, json={"TotalCount": len(found), "Bounces": page})
