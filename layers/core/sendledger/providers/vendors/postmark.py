"""Postmark: email. Nearly every refusal is a 422, told apart by its `ErrorCode`."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import Field

from sendledger.message.copies import Report, ReportKind
from sendledger.message.times import HOUR
from sendledger.providers.answers import (
    NOT_A_BOUNCE,
    Candidate,
    FeedRow,
    LiftResult,
    Outcome,
    Page,
    PollResult,
    SearchResult,
    SendResult,
    Span,
)
from sendledger.providers.base import (
    KEY_WORKS,
    Abilities,
    Adapter,
    Check,
    Envelope,
    KeyConfig,
    LiftQuery,
    PollQuery,
    SearchQuery,
    probe_envelope,
)
from sendledger.providers.http import Session
from sendledger.providers.scrub import without_content
from sendledger.providers.vendors.limits import POSTMARK_FORBIDS, has_forbidden_file, non_ascii_field
from sendledger.providers.vendors.wire import (
    REFERENCE_FIELD,
    ROLES,
    Api,
    Json,
    Reply,
    about,
    encoded,
    joined,
    parse_time,
    present,
    segment,
    sender_fault,
    with_blocked,
)
from sendledger_contract.addresses import Addressee
from sendledger_contract.content import Attachment, Content

_DEFAULT_STREAM = "outbound"
_NOT_FOUND = 701
_NOT_APPROVED = 412
# Postmark's own, and only ever delayed. Unlike the sink, it is not named as open to an unapproved account.
_OUTSIDE_SINK = "transient@bounce-testing.postmarkapp.com"
_COMPLAINTS = " complaints"  # After the stream, in the name of its second feed.
_PAGE = 50
_MAX_SENDER = 255  # Characters, with the name.
_BOUNCE_PAGE = 500
_MOST_BOUNCES = 10_000  # That one query can page through.
_LATE = 6 * HOUR  # Reads this long after a send are few, so each can afford to ask for a complaint.
# Any other code is about the account or the stream. For None, the HTTP status and the words decide.
_OUTCOMES: dict[int, Outcome | None] = {
    **dict.fromkeys((300, 402, 403, 409), None),
    100: "retry",
    406: "suppressed",
    411: "declined",  # A type of file that Postmark forbids.
    429: "throttled",
}
_SENDER_CODES = (400, 401)
_ABOUT_SENDER = re.compile(r"(?i)sender signature|'From'")  # A bad sender can come as code 300 too.
_NOTICES = ("AutoResponder", "AddressChange", "ChallengeVerification", "Subscribe", "OpenRelayTest")
_POLICY_REFUSALS = ("Blocked", "DMARCPolicy", "SpamNotification", "VirusNotification")
_DELAYS = ("Transient", "DnsError")
# Any other type, such as `SoftBounce` or `Unknown`, is a soft bounce.
_BOUNCES: dict[str, ReportKind] = {
    **dict.fromkeys(("HardBounce", "BadEmailAddress"), "hard_bounce"),
    **dict.fromkeys(("ManuallyDeactivated", "Unsubscribe"), "blocked"),
    **dict.fromkeys((*_POLICY_REFUSALS, "SMTPApiError", "TemplateRenderingFailed"), "failed"),
    **dict.fromkeys(_NOTICES + _DELAYS, "pending"),
    "SpamComplaint": "complained",
}


class PostmarkConfig(KeyConfig):
    message_stream: str = Field(_DEFAULT_STREAM, min_length=1)


class Postmark(Adapter[PostmarkConfig]):
    config_model = PostmarkConfig
    default_url = "https://api.postmarkapp.com"
    abilities = Abilities(
        channels=frozenset({"email"}),
        send_rate=20,
        read_rate=10,
        searchable=frozenset({"email"}),
        features=frozenset({"reply_to", "headers", "attachments"}),
        max_email_bytes=10_000_000,
        sink="test@blackhole.postmarkapp.com",
        email_price_usd=0.0015,
    )

    @property
    def _api(self) -> Api:
        token = {"X-Postmark-Server-Token": self.config.api_key.get_secret_value()}
        return Api(self.base_url, token, _explain)

    def wire_options(self) -> dict[str, str]:
        return {"stream": self.config.message_stream}

    def cannot_carry(self, to: str, content: Content, others: Sequence[Addressee] = ()) -> str | None:
        if has_forbidden_file(content, POSTMARK_FORBIDS):
            return "attachments"
        return "from" if len(content.sender or "") > _MAX_SENDER else non_ascii_field(to, content, others)

    def send(self, http: Session, envelope: Envelope) -> SendResult:
        reply = self._api.post(http, "/email", _payload(envelope, self._stream(envelope.options)))
        # Even an acceptance may name recipients that it skips.
        return with_blocked(
            self._result(reply, envelope), reply.words.partition("nactive addresses")[2], envelope
        )

    def _result(self, reply: Reply, envelope: Envelope) -> SendResult:
        code = reply.body.get("ErrorCode")
        if reply.ok:  # During delays an acceptance has come with no `ErrorCode` at all.
            return reply.accepted(None if code else reply.body.get("MessageID"))
        if reply.status == 503 and code:  # A planned outage. A proxy's 503 has no such body.
            return reply.result("retry")
        if reply.status != 422 or not code:
            return reply.result()
        if code in _SENDER_CODES or (code == 300 and _ABOUT_SENDER.search(reply.words)):
            return reply.result(sender_fault(envelope))
        return reply.result(_OUTCOMES.get(code, "account"))

    def poll(self, http: Session, queries: Sequence[PollQuery]) -> list[PollResult]:
        (query,) = queries
        reply = self._details(http, query.ids[0])
        code = reply.body.get("ErrorCode")
        if (reply.status == 404 and code) or (reply.status == 422 and code == _NOT_FOUND):
            return [PollResult("not_found", detail=reply.detail)]
        status = reply.need("Status")
        listed = reply.body.get("MessageEvents") or []
        events = [
            about(self._event(http, one), one.get("Recipient") if query.others else None) for one in listed
        ]
        # A complaint has no event of its own. The suppression that it causes may show, but need not.
        hinted = any(event["Type"] == "SubscriptionChanged" for event in listed)
        hinted |= any(each.kind == "hard_bounce" for each in events)  # No later read will ask.
        if hinted or http.now - query.sent_at > _LATE:
            params = {
                "type": "SpamComplaint",
                "messageID": query.ids[0],
                "messagestream": reply.body.get("MessageStream") or self.config.message_stream,
                "count": 1 + len(query.others),
                "offset": 0,
            }
            complaints = self._api.get(http, "/bounces", params)
            if hinted or complaints.ok:  # A question asked on the off chance must not cost a receipt.
                rows = complaints.need("Bounces")
                events += (about(_bounce(row), row.get("Email") if query.others else None) for row in rows)
        events.sort(key=lambda event: event.at or 0)
        return [PollResult("found", tuple(events) or (Report("pending", status),))]

    def _stream(self, options: dict[str, str]) -> str:
        """The one that the message was sent to, even if the document has changed since."""
        return options.get("stream", self.config.message_stream)

    def _details(self, http: Session, message_id: str) -> Reply:
        return self._api.get(http, f"/messages/outbound/{segment(message_id)}/details")

    def _event(self, http: Session, event: Json) -> Report:
        word, at = event["Type"], parse_time(event.get("ReceivedAt"))
        if word == "Bounced" and (bounce_id := (event.get("Details") or {}).get("BounceID")):
            reply = self._api.get(http, f"/bounces/{segment(bounce_id)}")
            if not reply.ok or not reply.body.keys() & {"Type", "ID"}:
                raise reply.error()
            return _bounce(reply.body)
        if word == "LinkClicked":  # Even its summary quotes the link.
            event = {name: value for name, value in event.items() if name != "Details"}
        if word in ("Delivered", "Opened", "LinkClicked"):
            return Report("delivered", word, at, event)
        return Report("soft_bounce" if word == "Bounced" else "pending", word, at, event)

    def search(self, http: Session, query: SearchQuery) -> SearchResult:
        # No date filter: Postmark reads dates as US Eastern, and the reference is exact anyway.
        params = {
            f"metadata_{REFERENCE_FIELD}": query.reference,
            "messagestream": self._stream(query.options),
            "count": _PAGE,
            "offset": 0,
        }
        found: dict[str, Candidate] = {}
        whole = True
        # The plain list may leave out what is queued. Asked in this order, none slips between the two.
        for status in ({"status": "queued"}, {}):
            reply = self._api.get(http, "/messages/outbound", params | status)
            rows = reply.need("Messages")
            whole = whole and len(rows) < _PAGE and int(reply.body.get("TotalCount") or 0) <= len(rows)
            # The reference alone decides: Postmark may spell the recipient another way.
            for row in rows:
                message_id, metadata = row["MessageID"], row.get("Metadata") or {}
                if not (metadata or query.by_id):
                    metadata = self._details(http, message_id).need("Metadata")
                found[message_id] = Candidate(
                    (message_id,), parse_time(row.get("ReceivedAt")), metadata.get(REFERENCE_FIELD, "")
                )
        return SearchResult("complete" if whole else "cut_short", tuple(found.values()))

    def lift(self, http: Session, query: LiftQuery) -> LiftResult:
        path = f"/message-streams/{segment(self.config.message_stream)}/suppressions"
        # A deletion answers `Deleted` for an address that was never listed, so look first.
        dumps = (self._api.get(http, f"{path}/dump", {"EmailAddress": each}) for each in query.every_spelling)
        rows = (row for dump in dumps for row in dump.need("Suppressions"))
        listed = next((row for row in rows if row["EmailAddress"].lower() == query.to.lower()), None)
        if listed is None:
            return LiftResult("not_listed")
        if query.only_bounce and listed["SuppressionReason"] != "HardBounce":
            return NOT_A_BOUNCE
        wanted = {"Suppressions": [{"EmailAddress": listed["EmailAddress"]}]}
        (result,) = self._api.post(http, f"{path}/delete", wanted).need("Suppressions")
        if result["Status"] == "Deleted":
            return LiftResult("lifted")
        if listed["SuppressionReason"] == "SpamComplaint":
            return LiftResult("refused", "Only Postmark's support can lift a spam complaint.")
        return LiftResult("refused", result.get("Message") or "")

    def feed_names(self) -> tuple[str, ...]:
        # The plain list of bounces may leave complaints out.
        return self.config.message_stream, self.config.message_stream + _COMPLAINTS

    def feed(self, http: Session, name: str, span: Span) -> Page[FeedRow]:
        """A page's token is the start and end of the part of the span being read, and the offset in it."""
        last = math.ceil(span.until)
        start, end, offset = map(int, span.page.split()) if span.page else (int(span.since), last, 0)
        stream = name.removesuffix(_COMPLAINTS)
        params: Json = {"messagestream": stream, "fromdate": _eastern(start), "todate": _eastern(end)}
        params |= {} if stream == name else {"type": "SpamComplaint"}
        reply = self._api.get(http, "/bounces", params | {"count": _BOUNCE_PAGE, "offset": offset})
        bounces, total = reply.need("Bounces"), int(reply.need("TotalCount"))
        offset += len(bounces)
        if total > _MOST_BOUNCES and end - start > 1:
            return Page([], f"{start} {(start + end) // 2} 0")
        found = [_feed_row(bounce, span.until) for bounce in bounces if bounce.get("MessageID")]
        found = [one for one in found if one.report.kind != "pending"]
        if bounces and offset < min(total, _MOST_BOUNCES):
            return Page(found, f"{start} {end} {offset}")
        return Page(found, f"{end} {last} 0" if end < last else None)

    def check(self, http: Session, senders: Sequence[str]) -> list[Check]:
        reply = self._api.get(http, "/server")
        reply.need("ID")
        checks = [KEY_WORKS]
        if reply.body.get("DeliveryType") == "Sandbox":
            fix = "Use the token of a live server."
            checks.append(Check("server", False, "A sandbox server delivers nothing.", fix))
        if self.config.message_stream != _DEFAULT_STREAM:  # Every server has that one.
            stream = self._api.get(http, f"/message-streams/{segment(self.config.message_stream)}")
            fix = "Set `message_stream` to the ID of one of this server's streams."
            checks.append(Check.of("stream", stream.ok, "It exists." if stream.ok else stream.detail, fix))
        return checks + (self._check_approval(http, senders[0]) if senders else [])

    def _check_approval(self, http: Session, sender: str) -> list[Check]:
        """No read shows it. Any other refusal meets the send to the sink too, and is named there."""
        email = _payload(probe_envelope("email", _OUTSIDE_SINK, sender), self.config.message_stream)
        reply = self._api.post(http, "/email", email)
        if reply.body.get("ErrorCode") == _NOT_APPROVED:
            detail = "The account awaits approval, so it can write only to your own domains."
            return [Check("approval", False, detail, "Have its owner request approval in Postmark.")]
        return (
            [Check("approval", True, "It accepted a test to a domain that is not yours.")] if reply.ok else []
        )


def _payload(envelope: Envelope, stream: str) -> Json:
    content = envelope.content
    return present(
        {
            "From": envelope.sender,
            **{role.title(): ", ".join(one.mailbox for one in envelope.addressed(role)) for role in ROLES},
            "Subject": content.subject,
            "TextBody": content.text,
            "HtmlBody": content.html,
            "ReplyTo": content.reply_to,
            "Headers": [{"Name": name, "Value": value} for name, value in sorted(content.headers.items())],
            "Attachments": [_attachment(file) for file in content.attachments],
            "Metadata": {REFERENCE_FIELD: envelope.reference},
            "MessageStream": stream,
        }
    ) | ({"TrackLinks": "None", "TrackOpens": False} if envelope.untracked else {})


def _attachment(file: Attachment) -> Json:
    inline = {"ContentID": f"cid:{file.content_id}"} if file.content_id else {}
    return {"Name": file.filename, "Content": encoded(file.data), "ContentType": file.content_type, **inline}


def _explain(body: Json) -> str:
    return joined(body.get("ErrorCode"), body.get("Message"))


def _bounce(bounce: Json) -> Report:
    word = bounce.get("Type") or "Bounced"
    kind = _BOUNCES.get(word, "soft_bounce")
    if bounce.get("Inactive"):  # Postmark has put the address on its own list.
        if kind == "failed":
            kind = "blocked"
        elif kind == "soft_bounce" or word in _DELAYS:
            kind = "hard_bounce"
    at = parse_time(bounce.get("BouncedAt"))
    return Report(kind, word, at, without_content(bounce), str(bounce.get("TypeCode") or ""))


def _feed_row(bounce: Json, latest: float) -> FeedRow:
    # Whether a bounce that leaves the address alive stands depends on the message's other events.
    event = _bounce(bounce)
    conclusive = event.kind in ("hard_bounce", "complained", "blocked")
    return FeedRow(
        event.at or latest, event, bounce["MessageID"], bounce.get("Email") or "", conclusive=conclusive
    )


def _eastern(seconds: int) -> str:
    """Postmark reads a date in a query as US Eastern time."""
    return datetime.fromtimestamp(seconds, ZoneInfo("America/New_York")).strftime("%Y-%m-%dT%H:%M:%S")
