"""SES's words for what became of a copy: as message insights, and as the events that it publishes."""

from dataclasses import dataclass
from typing import Any

from sendledger_local.simulator.records import Copy, Receipt, ReceiptKind, Recipient
from sendledger_local.simulator.service import timestamp

_BOUNCES: dict[ReceiptKind, tuple[str, str]] = {
    "hard_bounce": ("Permanent", "General"),
    "blocked": ("Permanent", "OnAccountSuppressionList"),
    "soft_bounce": ("Transient", "MailboxFull"),
    "auto_reply": ("Transient", "General"),
    "unclassified_bounce": ("Undetermined", "Undetermined"),
}
# Of the bounces that come with a mail server's report.
_STATUSES: dict[ReceiptKind, str] = {"hard_bounce": "5.1.1", "blocked": "5.1.1", "soft_bounce": "4.2.2"}
# Each kind's `eventType` and `detail-type`.
_NAMES: dict[ReceiptKind, tuple[str, str]] = {
    "pending": ("Send", "Email Sent"),
    "delayed": ("DeliveryDelay", "Email Delivery Delayed"),
    "delivered": ("Delivery", "Email Delivered"),
    "complained": ("Complaint", "Email Complaint Received"),
    "failed": ("Reject", "Email Rejected"),
    **dict.fromkeys(_BOUNCES, ("Bounce", "Email Bounced")),
}


@dataclass(frozen=True)
class SesEvent:
    """One event, as SES hands it to EventBridge. It holds the address and the subject."""

    copy: Copy
    recipient: Recipient  # For a send or a reject, which are about everybody, the first To.
    receipt: Receipt  # `pending` is "Email Sent".
    detail_type: str
    detail: dict[str, Any]


def published(copy: Copy) -> list[SesEvent]:
    """All that SES will publish about a copy, oldest first. Without a configuration set, that is nothing."""
    if copy.configuration_set is None:
        return []
    to = [one.typed for one in copy.recipients if one.role == "to"]
    tags = {"ses:configuration-set": copy.configuration_set, **copy.email_tags}
    mail = {
        "timestamp": timestamp(copy.accepted_at),
        "source": copy.sender,
        "messageId": copy.ids[0],
        "destination": [one.typed for one in copy.recipients],
        "headers": [{"name": "To", "value": ", ".join(to)}, {"name": "Subject", "value": copy.subject}],
        "commonHeaders": {"from": [copy.sender], "to": to, "subject": copy.subject},
        "tags": {name: [value] for name, value in tags.items()},
    }
    first, *others = copy.recipients
    happened = [(first, receipt) for receipt in (Receipt("pending", copy.accepted_at), *first.receipts)]
    happened += [(one, receipt) for one in others for receipt in one.receipts if receipt.kind != "failed"]
    events = []
    for one, receipt in sorted(happened, key=lambda pair: pair[1].at):
        event_type, detail_type = _NAMES[receipt.kind]
        detail = {"eventType": event_type, "mail": mail, **_particulars(receipt, one.typed)}
        events.append(SesEvent(copy, one, receipt, detail_type, detail))
    return events


def _particulars(receipt: Receipt, to: str) -> dict[str, Any]:
    at, recipients = {"timestamp": timestamp(receipt.at)}, [{"emailAddress": to}]
    match receipt.kind:
        case "pending":
            return {"send": {}}
        case "failed":
            return {"reject": {"reason": "Bad content"}}
        case "delayed":
            return {"deliveryDelay": {**at, "delayType": "MailboxFull", "delayedRecipients": recipients}}
        case "delivered":
            return {"delivery": {**at, "recipients": [to], "smtpResponse": f"250 2.0.0 OK for <{to}>"}}
        case "complained":
            feedback = {"complaintFeedbackType": "abuse", "complaintSubType": None}
            return {"complaint": {**at, **feedback, "complainedRecipients": recipients}}
    bounce = dict(zip(("bounceType", "bounceSubType"), _BOUNCES[receipt.kind], strict=True))
    if status := _STATUSES.get(receipt.kind):
        recipients[0] |= {"action": "failed", "status": status, "diagnosticCode": f"smtp; {status} <{to}>"}
    return {"bounce": {**at, **bounce, "bouncedRecipients": recipients}}


def insight(receipt: Receipt) -> dict[str, Any] | None:
    """None for a delay, which message insights do not show."""
    if receipt.kind == "delayed":
        return None
    event: dict[str, Any] = {"Type": _NAMES[receipt.kind][0].upper(), "Timestamp": receipt.at}
    if receipt.kind in _BOUNCES:
        bounce_type, subtype = _BOUNCES[receipt.kind]
        event["Details"] = {"Bounce": {"BounceType": bounce_type.upper(), "BounceSubType": subtype}}
    elif receipt.kind == "complained":
        event["Details"] = {"Complaint": {"ComplaintFeedbackType": "abuse"}}
    return event
