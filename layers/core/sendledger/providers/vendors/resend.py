"""Resend: email. A read gives only the latest event, with no time and no kind of bounce."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from email.utils import parseaddr

from sendledger.message.copies import Report, ReportKind
from sendledger.message.times import DAY, HOUR
from sendledger.providers.answers import (
    NOT_A_BOUNCE,
    Candidate,
    FeedRow,
    LiftResult,
    Listed,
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
    ProviderError,
    SearchQuery,
)
from sendledger.providers.http import NoAnswer, NotSent, Session
from sendledger.providers.scrub import without_content
from sendledger.providers.vendors.limits import RESEND_FORBIDS, has_forbidden_file, non_ascii_field
from sendledger.providers.vendors.search import (
    CLOCK_SLACK,
    has_passed,
    is_near,
    reaches_back_to,
    with_references,
)
from sendledger.providers.vendors.wire import (
    REFERENCE_FIELD,
    ROLES,
    Api,
    Json,
    Reply,
    about,
    all_dropped,
    bare_addresses,
    bearer,
    encoded,
    format_time,
    joined,
    parse_time,
    present,
    segment,
    sender_fault,
    spellings,
)
from sendledger_contract.addresses import Addressee, format_mailbox
from sendledger_contract.content import Attachment, Content
from sendledger_contract.media_types import type_by_name

_PAGE = 100
_MAX_PAGES = 10
_MAX_LOOKUPS = 10  # For more addresses than this, the newest pages of the suppression list are read instead.
_MAX_CONTENT_ID = 127
_HARD_BOUNCES = "bounced_permanent"
# What a count above zero reports, of nobody in particular.
_COUNTED: dict[str, tuple[ReportKind, str]] = {
    "delivered": ("delivered", "delivered"),
    "complained": ("complained", "complained"),
    "suppressed": ("blocked", "suppressed"),
    _HARD_BOUNCES: ("hard_bounce", "bounced"),
    "bounced_transient": ("soft_bounce", "bounced"),
    "bounced_undetermined": ("soft_bounce", "bounced"),
}
_METRICS_LAG = HOUR  # Resend says 15 minutes.
_BEHIND = "Resend's metrics do not show this email yet."
_HAS_METRICS = "metrics"  # The handle of an email whose metrics we have been given.
# In the options of a send that leaves out a file's type where its name implies another.
_TYPES_OPTION = "types"
_ABOUT_SENDER = re.compile(
    r"invalid_from_address|`from`|domain is not verified|verify a domain|not authorized to send emails from"
)
_KINDS: dict[str, ReportKind] = {
    **dict.fromkeys(("delivered", "opened", "clicked"), "delivered"),
    **dict.fromkeys(("failed", "canceled"), "failed"),
    "bounced": "soft_bounce",  # Unless Resend's own list shows that it was hard.
    "complained": "complained",
    "suppressed": "blocked",
}
# Why an address is on Resend's list, and that email's last event. A `manual` entry is about no email.
_ORIGINS: dict[str, tuple[ReportKind, str]] = {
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
        max_email_bytes=40_000_000,
        drops_whole=True,
        sink="delivered@resend.dev",
        email_price_usd=0.0004,
    )

    @property
    def _api(self) -> Api:
        return Api(self.base_url, bearer(self.config.api_key), _explain)

    def wire_options(self) -> dict[str, str]:
        return {_TYPES_OPTION: "by_name"}

    def cannot_carry(self, to: str, content: Content, others: Sequence[Addressee] = ()) -> str | None:
        long_id = any(len(file.content_id or "") > _MAX_CONTENT_ID for file in content.attachments)
        if long_id or has_forbidden_file(content, RESEND_FORBIDS):
            return "attachments"
        return non_ascii_field(to, content, others)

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
        last = Report(_KINDS.get(word, "pending"), word, raw=without_content(reply.body))
        several, query = bool(query.others), _as_shown(query, reply)
        if several and word not in ("queued", "scheduled", "sent", "failed", "canceled"):
            return [self._poll_several(http, query, last)]
        if word not in ("bounced", "complained"):
            return [PollResult("found", (last,))]
        try:
            listed, is_whole = self._listed_for(http, query, reply)
        except (ProviderError, NotSent, NoAnswer) as error:
            if word == "bounced":  # Only those reads can tell whether it was hard.
                raise
            return [PollResult("failed", (last,), detail=str(error))]
        if word == "bounced" and "hard_bounce" in listed:
            last = replace(last, kind="hard_bounce")
        hidden = [replace(last, kind=kind, word=name) for kind, name in _ORIGINS.values() if kind in listed]
        reports = (*(one for one in hidden if one.kind != last.kind), last)
        return [PollResult("found", reports) if is_whole else PollResult("failed", reports, detail=_BEHIND)]

    def _listed_for(self, http: Session, query: PollQuery, email: Reply) -> tuple[set[ReportKind], bool]:
        """Why this email put its recipient on Resend's list. A full mailbox is `bounced`, and does not.

        Also whether that is all. Metrics that are behind the list may yet show a second cause.
        """
        spelled = spellings(*query.addresses)
        entry = next(filter(None, (self._entry(http, each) for each in spelled)), None)
        if entry is None and email.body["last_event"] == "bounced":
            return set(), True  # It is read again, unlike a complaint, in case the list is behind.
        # An address has one entry, which may be about another email. The metrics are for each email.
        counts = self._totals(http, query, [_HARD_BOUNCES, "complained"])
        kinds = {_COUNTED[name][0] for name in +(counts or Counter[str]())}
        if entry is None:
            return kinds, True
        is_behind = counts is not None and not kinds and entry.get("source_id") == query.ids[0]
        is_ours = entry.get("source_id") in (None, query.ids[0])
        if entry["origin"] == "bounce" and (
            is_ours or (counts is None and email.body["last_event"] == "bounced")
        ):
            kinds.add("hard_bounce")
        return kinds, not is_behind

    def _poll_several(self, http: Session, query: PollQuery, last: Report) -> PollResult:
        """The last event names nobody, and hides the others. The metrics show those, and the list names."""
        counts = self._totals(http, query, [*_COUNTED, "sent"])
        if counts is None and query.handle == _HAS_METRICS:
            raise ProviderError("Resend withheld the email's metrics")
        is_unsent = last.kind == "blocked" and counts is not None and set(+counts) <= {"suppressed"}
        if counts is not None:
            if is_unsent and not counts["suppressed"] and http.now < query.sent_at + _METRICS_LAG:
                return PollResult("found", (replace(last, kind="pending"),), _HAS_METRICS)
            del counts["sent"]
        said = {_COUNTED[name] for name in +(counts or Counter[str]())}
        if last.kind != "soft_bounce":
            said.add((last.kind, last.word))
        elif ("soft_bounce", "bounced") not in said:
            said.add(_COUNTED[_HARD_BOUNCES])  # For all we know it was hard, and the list may name it.
        # A delivery that names nobody will count for everyone, so it waits while somebody has no receipt.
        if counts is not None and counts.total() - counts["complained"] <= len(query.others):
            said = {(kind, word) for kind, word in said if kind != "delivered"}
        events = [replace(last, kind=kind, word=word) for kind, word in sorted(said)]
        if any(event.kind not in ("pending", "delivered") for event in events) or counts is None:
            some_blocked = any(event.kind == "blocked" for event in events)
            shown = ((_shown_by(entry, query, some_blocked), entry) for entry in self._entries(http, query))
            events += [about(event, entry["email"]) for event, entry in shown if event]
        if is_unsent and counts and counts["suppressed"]:
            return PollResult("found", all_dropped(events, query, http.now), _HAS_METRICS)
        handle = None if counts is None else _HAS_METRICS
        return PollResult("found", tuple(events) or (replace(last, kind="pending"),), handle)

    def _entries(self, http: Session, query: PollQuery) -> list[Json]:
        """The recipients' entries on Resend's list. Of many, only recent ones."""
        wanted = spellings(*query.addresses)
        if len(wanted) <= _MAX_LOOKUPS:
            entries = list(filter(None, (self._entry(http, address) for address in wanted)))
        else:
            entries = self._recent_entries(http, query.sent_at - CLOCK_SLACK)
        ours = (
            one for one in entries if one["email"].lower() in wanted or one.get("source_id") == query.ids[0]
        )
        return list({one["email"].lower(): one for one in ours}.values())

    def _recent_entries(self, http: Session, since: float) -> list[Json]:
        entries: list[Json] = []
        for _ in range(_MAX_PAGES):
            params = present({"limit": _PAGE, "after": entries and entries[-1]["id"]})
            if _is_withheld(reply := self._api.get(http, "/suppressions", params)):
                break
            entries += (page := reply.need("data"))
            times = [parse_time(entry.get("created_at")) or http.now for entry in page]
            if not (page and reply.body.get("has_more")) or reaches_back_to(times, since):
                break
        return entries

    def _entry(self, http: Session, address: str) -> Json | None:
        if _is_withheld(reply := self._api.get(http, f"/suppressions/{segment(address)}")):
            return None
        reply.need("origin")
        return reply.body

    def _totals(self, http: Session, query: PollQuery, metrics: Sequence[str]) -> Counter[str] | None:
        start = format_time(query.sent_at - DAY)
        params = {"email_id": query.ids[0], "metrics": ",".join(metrics), "start_date": start}
        if _is_withheld(reply := self._api.get(http, "/emails/metrics", params)):
            return None
        return Counter({name: int(reply.need("totals").get(name) or 0) for name in metrics})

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
                if query.is_for(bare_addresses(email["to"])) and is_near(created_at, query):
                    rows.append(Candidate((after,), created_at))
            whole = not reply.body.get("has_more", len(emails) >= _PAGE) or has_passed(pages, query)
        return with_references(query, rows, whole, lambda row: self._reference(http, row.ids[0]))

    def sweep(self, http: Session, span: Span) -> Page[Listed]:
        emails, following = self._page(http, "/emails", span.page)
        return Page([_listed(email) for email in emails], following)

    def feed_names(self) -> tuple[str, ...]:
        return ("suppressions",)

    def feed(self, http: Session, name: str, span: Span) -> Page[FeedRow]:
        entries, following = self._page(http, "/suppressions", span.page)
        times = [parse_time(entry.get("created_at")) or span.until for entry in entries]
        dated = zip(entries, times, strict=True)
        found = [_feed_row(entry, at) for entry, at in dated if at >= span.since]
        return Page(found, None if reaches_back_to(times, span.since) else following)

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
        paths = [f"/suppressions/{segment(each)}" for each in query.every_spelling]
        if query.only_bounce:
            entries = (self._api.get(http, path) for path in paths)
            if any(not _not_found(entry) and entry.need("origin") != "bounce" for entry in entries):
                return NOT_A_BOUNCE
        replies = [self._api.delete(http, path) for path in paths]
        deleted = [reply.need("deleted") for reply in replies if not _not_found(reply)]
        return LiftResult("not_listed" if not deleted else "lifted" if all(deleted) else "refused")

    def check(self, http: Session, senders: Sequence[str]) -> list[Check]:
        reply = self._api.get(http, "/emails", {"limit": 1})
        if reply.body.get("name") == "restricted_api_key":
            fix = "Use a key with full access: a sending key cannot read what became of a message."
            return [Check("credentials", False, reply.detail, fix)]
        _unless_key_is_bad(reply).need("data")
        if any(parseaddr(one)[1].endswith("@resend.dev") for one in senders):
            fix = "Verify a domain of your own at Resend, and set `from` to an address there."
            return [KEY_WORKS, Check("sender", False, "Resend's test domain reaches only yourself.", fix)]
        return [KEY_WORKS]

    def _get(self, http: Session, path: str, params: Json | None = None) -> Reply:
        return _unless_key_is_bad(self._api.get(http, path, params))


def _payload(envelope: Envelope) -> Json:
    content = envelope.content
    reply_to = [format_mailbox(*each) for each in content.reply_mailboxes]
    return present(
        {
            "from": envelope.sender,
            **{role: [one.mailbox for one in envelope.addressed(role)] for role in ROLES},
            "subject": content.subject,
            "text": content.text,
            "html": content.html,
            "reply_to": reply_to if len(reply_to) > 1 else content.reply_to,
            "headers": content.headers,
            "attachments": [_attachment(file, envelope.options) for file in content.attachments],
            "tags": [{"name": REFERENCE_FIELD, "value": envelope.reference}],
        }
    )


def _attachment(file: Attachment, options: dict[str, str]) -> Json:
    fields = {"filename": file.filename, "content": encoded(file.data), "content_type": file.content_type}
    # Resend silently drops an email in which a file's type and name disagree. Given no type, it goes by name.
    if _TYPES_OPTION in options and type_by_name(file.filename) not in (None, file.media_type):
        del fields["content_type"]
    return fields | present({"content_id": file.content_id})


def _as_shown(query: PollQuery, email: Reply) -> PollQuery:
    """The email shows whom it really went to, and an erased address, which the list finds only by name."""
    if query.to and not (query.others and "to" in email.body):
        return query
    email.need("to")
    first, *others = (parseaddr(one)[1] for role in ROLES for one in email.body.get(role) or ())
    return replace(query, to=first, others=tuple(others))


def _shown_by(entry: Json, query: PollQuery, some_blocked: bool) -> Report | None:
    """What an address's entry on the suppression list shows to have become of this email there."""
    at = parse_time(entry.get("created_at"))
    if entry.get("source_id") == query.ids[0] and entry["origin"] in _ORIGINS:
        return Report(*_ORIGINS[entry["origin"]], at, entry)
    if some_blocked and at is not None and at <= (query.accepted_at or query.sent_at):
        return Report("blocked", "suppressed", raw=entry)
    return None


def _listed(email: Json) -> Listed:
    word = email.get("last_event") or "unknown"
    event = Report(_KINDS.get(word, "pending"), word, raw=without_content(email))
    return Listed(email["id"], parse_time(email.get("created_at")), event)


def _feed_row(entry: Json, at: float) -> FeedRow:
    if entry["origin"] not in _ORIGINS:
        return FeedRow(at, Report("pending", entry["origin"]), "", entry["email"], by_address=True)
    event, email_id = Report(*_ORIGINS[entry["origin"]], at, entry), entry.get("source_id") or ""
    return FeedRow(at, event, email_id, entry["email"], by_address=True, conclusive=bool(email_id))


def _explain(body: Json) -> str:
    return joined(body.get("name"), body.get("message"))


def _not_found(reply: Reply) -> bool:
    """An unknown route is `not_found` too."""
    return reply.status == 404 and reply.body.get("name") == "not_found" and "endpoint" not in reply.words


def _is_withheld(reply: Reply) -> bool:
    """There is no such entry, or the account has no access to this list. A 401 is about the key itself."""
    return reply.refused and reply.status not in (401, 429)


def _blames_key(reply: Reply) -> bool:
    """A bad key can come back as a 400 `validation_error`."""
    return reply.refused and "API key" in reply.words


def _unless_key_is_bad(reply: Reply) -> Reply:
    if _blames_key(reply):
        raise reply.error(account=True)
    return reply
