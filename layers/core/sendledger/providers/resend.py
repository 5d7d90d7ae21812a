"""Resend: email. A read gives only the latest event, with no time and no kind of bounce."""

import re
from collections.abc import Sequence

from sendledger.domain.feed_cursor import Span
from sendledger.domain.outcomes import (
    BadNews,
    Candidate,
    EventKind,
    LiftResult,
    Listed,
    Page,
    PollResult,
    ProviderEvent,
    SearchResult,
    SendResult,
)
from sendledger.domain.scrub import without_content
from sendledger.domain.times import DAY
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
)
from sendledger.providers.http import Session
from sendledger.providers.search import has_passed, is_near, reaches_back_to, with_references
from sendledger.providers.wire import (
    REFERENCE_FIELD,
    Api,
    Json,
    Reply,
    bare_addresses,
    bearer,
    encoded,
    format_time,
    joined,
    parse_time,
    present,
    segment,
    sender_fault,
)
from sendledger_contract.addresses import format_mailbox

_PAGE = 100
_MAX_PAGES = 10
_HARD_BOUNCES = "bounced_permanent"
_ABOUT_SENDER = re.compile(
    r"invalid_from_address|`from`|domain is not verified|verify a domain|not authorized to send emails from"
)
_KINDS: dict[str, EventKind] = {
    **dict.fromkeys(("delivered", "opened", "clicked"), "delivered"),
    **dict.fromkeys(("failed", "canceled"), "failed"),
    "bounced": "soft_bounce",  # Unless Resend's own list shows that it was hard.
    "complained": "complained",
    "suppressed": "blocked",
}
# Why an address is on Resend's list, and that email's last event. A `manual` entry is about no email.
_ORIGINS: dict[str, tuple[EventKind, str]] = {
    "bounce": ("hard_bounce", "bounced"),
    "complaint": ("complained", "complained"),
}


class Resend(Adapter[KeyConfig]):
    config_model = KeyConfig
    default_url = "https://api.resend.com"
    abilities = Abilities(
        channels=frozenset({"email"}),
        send_rate=5,  # Until an answer's headers give the team's own limit.
        read_rate=5,
        reads_share_send_rate=True,
        idempotency_window=DAY,
        searchable=frozenset({"email"}),
        sweeps=frozenset({"email"}),
        features=frozenset({"reply_to", "headers", "attachments"}),
        email_price_usd=0.0004,
    )

    @property
    def _api(self) -> Api:
        return Api(self.base_url, bearer(self.config.api_key), _explain)

    def send(self, http: Session, envelope: Envelope) -> SendResult:
        key = {"Idempotency-Key": envelope.idempotency_key}
        reply = self._api.post(http, "/emails", _payload(envelope), key)
        if reply.ok:
            return reply.accepted(reply.body.get("id"))
        if reply.refused and _ABOUT_SENDER.search(reply.words):
            return reply.result(sender_fault(envelope))
        if reply.refused and (_blames_key(reply) or "quota_exceeded" in reply.words):
            return reply.result("account")
        if reply.refused and reply.body.get("name") == "security_error":  # About this request alone.
            return reply.result("declined")
        # Both kinds of 409 stay in doubt: the key's first request is still running, or had other bytes.
        return reply.result()

    def poll(self, http: Session, queries: Sequence[PollQuery]) -> list[PollResult]:
        (query,) = queries
        reply = self._get(http, f"/emails/{segment(query.ids[0])}")
        if _not_found(reply):
            return [PollResult("not_found", detail=reply.detail)]
        word = reply.need("last_event")
        kind = _KINDS.get(word, "pending")
        if word == "bounced" and self._was_hard(http, query, query.to or bare_addresses(reply.need("to"))[0]):
            kind = "hard_bounce"
        return [PollResult("found", (ProviderEvent(kind, word, raw=without_content(reply.body)),))]

    def _was_hard(self, http: Session, query: PollQuery, address: str) -> bool:
        """A full mailbox is `bounced` too, but only a hard bounce puts the address on Resend's list."""
        reply = self._api.get(http, f"/suppressions/{segment(address)}")
        if reply.refused and reply.status != 429:
            return False  # Not listed, or the account has no access to the list.
        listed_as_dead = bool(reply.need("origin") == "bounce")
        if listed_as_dead and reply.body.get("source_id") in (None, query.ids[0]):
            return True
        # An address has one entry, and this one is about another email. The metrics are for each email.
        params = {
            "email_id": query.ids[0],
            "metrics": _HARD_BOUNCES,
            "start_date": format_time(query.sent_at - DAY),
        }
        metrics = self._api.get(http, "/emails/metrics", params)
        if metrics.refused and metrics.status != 429:
            return listed_as_dead
        return bool(metrics.need("totals").get(_HARD_BOUNCES))

    def search(self, http: Session, query: SearchQuery) -> SearchResult:
        rows: list[Candidate] = []
        pages: list[list[float]] = []
        after, whole = None, False
        while not whole and len(pages) < _MAX_PAGES:
            reply = self._get(http, "/emails", present({"limit": _PAGE, "after": after}))
            pages.append([])
            for email in (emails := reply.need("data")):
                after, created_at = email["id"], parse_time(email.get("created_at"))
                pages[-1] += [created_at] if created_at else []
                if query.to.lower() in bare_addresses(email["to"]) and is_near(created_at, query):
                    rows.append(Candidate((after,), created_at))
            whole = not reply.body.get("has_more", len(emails) >= _PAGE) or has_passed(pages, query)
        return with_references(query, rows, whole, lambda row: self._reference(http, row.ids[0]))

    def sweep(self, http: Session, span: Span) -> Page[Listed]:
        emails, following = self._page(http, "/emails", span.page)
        return Page([_listed(email) for email in emails], following)

    def feed_names(self) -> tuple[str, ...]:
        return ("suppressions",)

    def feed(self, http: Session, name: str, span: Span) -> Page[BadNews]:
        entries, following = self._page(http, "/suppressions", span.page)
        times = [parse_time(entry.get("created_at")) or span.until for entry in entries]
        dated = zip(entries, times, strict=True)
        news = [_news(entry, at) for entry, at in dated if at >= span.since and entry["origin"] in _ORIGINS]
        return Page(news, None if reaches_back_to(times, span.since) else following)

    def _page(self, http: Session, path: str, after: str | None) -> tuple[list[Json], str | None]:
        """Neither list can be asked for a span of time."""
        reply = self._get(http, path, present({"limit": _PAGE, "after": after}))
        rows = reply.need("data")
        return rows, rows[-1]["id"] if rows and reply.body.get("has_more", len(rows) >= _PAGE) else None

    def _reference(self, http: Session, email_id: str) -> str | None:
        reply = self._get(http, f"/emails/{segment(email_id)}")
        reply.need("id")
        if "tags" not in reply.body:  # Resend's SDK has the field; its spec does not.
            return None
        return next((tag["value"] for tag in reply.body["tags"] or () if tag["name"] == REFERENCE_FIELD), "")

    def lift(self, http: Session, query: LiftQuery) -> LiftResult:
        reply = self._api.delete(http, f"/suppressions/{segment(query.to)}")
        if _not_found(reply):
            return LiftResult("not_listed")
        return LiftResult("lifted" if reply.need("deleted") else "refused")

    def check(self, http: Session) -> list[Check]:
        reply = self._api.get(http, "/emails", {"limit": 1})
        if reply.body.get("name") == "restricted_api_key":
            fix = "Use a key with full access: a sending key cannot read what became of a message."
            return [Check("credentials", False, reply.detail, fix)]
        _unless_key_is_bad(reply).need("data")
        return [KEY_WORKS]

    def _get(self, http: Session, path: str, params: Json | None = None) -> Reply:
        return _unless_key_is_bad(self._api.get(http, path, params))


def _payload(envelope: Envelope) -> Json:
    content = envelope.content
    return present(
        {
            "from": envelope.sender,
            "to": [format_mailbox(content.to_name, envelope.to)],
            "subject": content.subject,
            "text": content.text,
            "html": content.html,
            "reply_to": content.reply_to,
            "headers": content.headers,
            "attachments": [
                {"filename": file.filename, "content": encoded(file.data), "content_type": file.content_type}
                for file in content.attachments
            ],
            "tags": [{"name": REFERENCE_FIELD, "value": envelope.reference}],
        }
    )


def _listed(email: Json) -> Listed:
    word = email.get("last_event") or "unknown"
    event = ProviderEvent(_KINDS.get(word, "pending"), word, raw=without_content(email))
    return Listed(email["id"], parse_time(email.get("created_at")), event)


def _news(entry: Json, at: float) -> BadNews:
    event, email_id = ProviderEvent(*_ORIGINS[entry["origin"]], at, entry), entry.get("source_id") or ""
    return BadNews(at, event, email_id, entry["email"], by_address=True, conclusive=bool(email_id))


def _explain(body: Json) -> str:
    return joined(body.get("name"), body.get("message"))


def _not_found(reply: Reply) -> bool:
    """An unknown route is `not_found` too."""
    return reply.status == 404 and reply.body.get("name") == "not_found" and "endpoint" not in reply.words


def _blames_key(reply: Reply) -> bool:
    """A bad key can come back as a 400 `validation_error`."""
    return reply.refused and "API key" in reply.words


def _unless_key_is_bad(reply: Reply) -> Reply:
    if _blames_key(reply):
        raise reply.error(account=True)
    return reply
