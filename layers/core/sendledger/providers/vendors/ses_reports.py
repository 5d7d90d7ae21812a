"""What SES says became of a message: in pushed events, message insights and its suppression list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sendledger.message.copies import Report, ReportKind
from sendledger.providers.answers import FeedRow
from sendledger.providers.base import PollQuery
from sendledger.providers.vendors.wire import REFERENCE_FIELD, Json, about, parse_time

# In the options of a send whose events come to this stack. Its value is the configuration set.
EVENTS_OPTION = "events"
# On an email with several recipients, whose events `SesRecipientRule` then brings with their addresses.
SEVERAL_TAG = "sendledger_several"

_KINDS: dict[str, ReportKind] = {
    **dict.fromkeys(("DELIVERY", "OPEN", "CLICK"), "delivered"),
    **dict.fromkeys(("REJECT", "RENDERING_FAILURE"), "failed"),
    "COMPLAINT": "complained",
}
# Pushed events spell these otherwise than message insights do.
_WORDS = {"DeliveryDelay": "DELIVERY_DELAY", "Rendering Failure": "RENDERING_FAILURE"}
_TIMES = ("complained_at", "bounced_at", "delayed_at", "delivered_at")


@dataclass(frozen=True)
class SesNotice:
    reference: str
    provider_id: str  # Of the copy that it is about.
    sent_at: float | None  # When SES took that copy.
    report: Report


def is_pushed(body: Json) -> bool:
    return "ses_event" in body


def from_queue(body: Json) -> SesNotice:
    """`body` is what the input transformer of `SesEventRule`, in template.yaml, makes of an event."""
    raw = {
        name: value for name, value in body.items() if isinstance(value, str) and value not in ("", "null")
    }
    [reference], provider_id = body["references"], raw.pop("message_id")
    sent_at = parse_time(raw.pop("sent_at", None))
    word = _WORDS.get(raw["ses_event"]) or raw["ses_event"].upper()
    subtype = raw.get("bounce_subtype") or raw.get("complaint_subtype") or ""
    kind = _kind(word, raw.get("bounce_type") or raw.get("complaint_type") or "", subtype)
    if kind == "bounce_or_auto_reply" and "bounce_status" not in raw:
        kind = "pending"  # A mail server's bounce has a status code, and an auto-reply has none.
    at = next((parse_time(raw[name]) for name in _TIMES if name in raw), sent_at)
    return SesNotice(reference, provider_id, sent_at, Report(kind, word, at, raw, subtype))


def names_recipients(invocation: Json) -> bool:
    return "eventType" in invocation


def from_detail(detail: Json) -> list[SesNotice]:
    """One for each recipient that SES's own event names. As in the queue, none holds any of its free text."""
    mail, bounce, complaint = detail["mail"], detail.get("bounce") or {}, detail.get("complaint") or {}
    delivery = detail.get("delivery") or {}
    body = {
        "ses_event": detail["eventType"],
        "references": mail["tags"][REFERENCE_FIELD],
        "message_id": mail["messageId"],
        "sent_at": mail.get("timestamp"),
        "delivered_at": delivery.get("timestamp"),
        "bounced_at": bounce.get("timestamp"),
        "bounce_type": bounce.get("bounceType"),
        "bounce_subtype": bounce.get("bounceSubType"),
        "complained_at": complaint.get("timestamp"),
        "complaint_type": complaint.get("complaintFeedbackType"),
        "complaint_subtype": complaint.get("complaintSubType"),
    }
    named = [{"emailAddress": address} for address in delivery.get("recipients", ())]
    named += bounce.get("bouncedRecipients", ())
    # Where a mailbox provider hides who complained, SES lists every recipient that it serves.
    if len(complained := complaint.get("complainedRecipients", ())) == 1:
        named += complained
    each = ((from_queue(body | {"bounce_status": one.get("status")}), one["emailAddress"]) for one in named)
    return [replace(pushed, report=about(pushed.report, address)) for pushed, address in each]


def from_insights(event: Json) -> Report:
    details = event.get("Details") or {}
    bounce, complaint = details.get("Bounce") or {}, details.get("Complaint") or {}
    subtype = bounce.get("BounceSubType") or complaint.get("ComplaintSubType") or ""
    kind = _kind(
        event["Type"], bounce.get("BounceType") or complaint.get("ComplaintFeedbackType") or "", subtype
    )
    return Report(kind, event["Type"], _time(event.get("Timestamp")), event, subtype)


def from_suppression_list(entry: Json, query: PollQuery, enforced: Sequence[str]) -> Report | None:
    """What became of this email at the entry's address. SES blocks mail for the `enforced` reasons."""
    word, at = entry["Reason"], _time(entry["LastUpdateTime"])
    if (entry.get("Attributes") or {}).get("MessageId") == query.ids[0]:
        report = Report("complained" if word == "COMPLAINT" else "hard_bounce", word, at, entry)
    elif word in enforced and at is not None and at <= query.sent_at:
        report = Report("blocked", "BOUNCE", None, entry, "OnAccountSuppressionList")
    else:
        return None
    return about(report, entry["EmailAddress"])


def from_suppression_row(row: Json, now: float) -> FeedRow:
    """A row of the list names an address, and no message."""
    word = row["Reason"]
    report = Report("complained" if word == "COMPLAINT" else "hard_bounce", word)
    return FeedRow(_time(row["LastUpdateTime"]) or now, report, to=row["EmailAddress"], by_address=True)


def _time(value: object) -> float | None:
    return value if isinstance(value, int | float) else parse_time(value)


def _kind(word: str, type: str, subtype: str) -> ReportKind:
    """`type` and `subtype` are the bounce's or the complaint's."""
    if "suppress" in subtype.lower():
        return "blocked"
    match word, type.lower(), subtype.lower():
        case "BOUNCE", "permanent", _:
            return "hard_bounce"
        case "BOUNCE", "transient", "general":  # Also how SES reports an out-of-office reply.
            return "bounce_or_auto_reply"
        case "BOUNCE", _, _:
            return "soft_bounce"
        case "COMPLAINT", "not-spam", _:  # The person moved it out of their spam folder.
            return "pending"
    return _KINDS.get(word, "pending")
