"""Amazon SES v2. Signatures are not checked."""

import json
from typing import Any, ClassVar
from uuid import UUID

import httpx

from sendledger_contract.addresses import format_mailbox
from sendledger_local.simulator.records import Call, Copy, Draft
from sendledger_local.simulator.service import (
    Query,
    Refusal,
    Service,
    View,
    addressee,
    attachment,
    split_mailbox,
)
from sendledger_local.simulator.services.ses_events import insight

_REFUSALS: dict[Refusal, tuple[int, str, str]] = {
    "error": (500, "InternalFailure", "An internal error occurred"),
    "rate_limit": (429, "TooManyRequestsException", "Maximum sending rate exceeded."),
    "revoked_key": (403, "UnrecognizedClientException", "The security token is invalid."),
    "no_credit": (429, "TooManyRequestsException", "Daily message quota exceeded."),
    "no_plan": (
        404,
        "NotFoundException",
        "To use this feature you must enable Virtual Deliverability Manager",
    ),
    "refuse": (400, "BadRequestException", "Illegal address: {to}"),
}


class Ses(Service):
    credentials: ClassVar = {
        "region": "us-east-1",
        "access_key_id": "SIMULATEDKEYID",
        "secret_access_key": "simulated-secret",
    }
    refuses_suppressed = False

    def understand(self, request: httpx.Request, path: str) -> Draft | Query | None:
        match request.method, path.split("/")[1:]:
            case "POST", ["v2", "email", "outbound-emails"]:
                return _draft(json.loads(request.content))
            case "GET", ["v2", "email", "insights", message_id, ""]:
                return Query("read", lambda view: _insights(view, message_id), [message_id])
            case "GET", ["v2", "email", "account"]:
                return Query("account", _account)
            case "DELETE", ["v2", "email", "suppression", "addresses", *parts]:
                address = "/".join(parts)
                return Query("lift", lambda view: _lift(view, address), to=address.lower())
        return None

    def new_ids(self, draft: Draft, digits: str) -> tuple[str, ...]:
        return (f"0100{digits[:12]}-{UUID(digits)}-000000",)

    def accepted(self, copy: Copy) -> httpx.Response:
        return httpx.Response(200, json={"MessageId": copy.ids[0]})

    def refusal(self, why: Refusal, call: Call) -> httpx.Response:
        status, name, message = _REFUSALS[why]
        return _error(status, name, message.format(to=call.to))


def _draft(body: dict[str, Any]) -> Draft:
    message = body["Content"]["Simple"]
    files = message.get("Attachments", ())
    return Draft(
        **addressee(body["Destination"]["ToAddresses"][0]),
        sender=format_mailbox(*split_mailbox(body["FromEmailAddress"])),
        subject=message["Subject"]["Data"],
        text=message["Body"].get("Text", {}).get("Data"),
        html=message["Body"].get("Html", {}).get("Data"),
        reply_to=next(
            (format_mailbox(*split_mailbox(each)) for each in body.get("ReplyToAddresses", ())), None
        ),
        headers={header["Name"]: header["Value"] for header in message.get("Headers", ())},
        attachments=tuple(attachment(f["FileName"], f["ContentType"], f["RawContent"]) for f in files),
        reference=body["EmailTags"][0]["Value"],
        configuration_set=body.get("ConfigurationSetName"),
    )


def _error(status: int, name: str, message: str) -> httpx.Response:
    return httpx.Response(status, headers={"x-amzn-ErrorType": name}, json={"message": message})


def _lift(view: View, address: str) -> httpx.Response:
    if not view.lift(address):
        return _error(404, "NotFoundException", f"Email address {address} is not on your suppression list.")
    return httpx.Response(200, json={})


def _account(view: View) -> httpx.Response:
    vdm = {"VdmEnabled": "ENABLED" if view.ses_insights else "DISABLED"}
    return httpx.Response(
        200, json={"SendingEnabled": True, "ProductionAccessEnabled": True, "VdmAttributes": vdm}
    )


def _insights(view: View, message_id: str) -> httpx.Response:
    if not view.ses_insights:
        return _error(*_REFUSALS["no_plan"])
    if not (copy := view.find(message_id)):
        return _error(404, "NotFoundException", "No such message")
    events = [event for event in map(insight, view.history(copy)) if event]
    insights = [{"Destination": copy.to, "Isp": "UNKNOWN_ISP", "Events": events}]
    return httpx.Response(200, json={"MessageId": message_id, "Subject": copy.subject, "Insights": insights})
