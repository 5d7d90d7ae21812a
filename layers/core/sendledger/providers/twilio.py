"""Twilio: SMS. It has no field for our reference, so a lost send is known only by its text and time."""

import re
from collections.abc import Sequence
from email.utils import parsedate_to_datetime

from pydantic import Field

from sendledger.domain.outcomes import (
    Candidate,
    EventKind,
    Outcome,
    PollResult,
    ProviderEvent,
    SearchResult,
    SendResult,
)
from sendledger.domain.scrub import without_content
from sendledger.providers.base import (
    KEY_WORKS,
    Abilities,
    Adapter,
    Check,
    Credential,
    Envelope,
    PollQuery,
    ProviderConfig,
    SearchQuery,
)
from sendledger.providers.http import Session
from sendledger.providers.search import is_near
from sendledger.providers.wire import Api, Json, basic, joined, link_params, present, segment

_MAX_PAGES = 5
_MAX_VALIDITY = 36_000
_NOT_FOUND = 20404
_OPTED_OUT = 21610
_TRIAL_PREFIX = "Sent from your Twilio trial account - "
_ACCOUNT_CODES = (10001, 20003, 20005, 20403, 21408, 21608, 30002, 63038)
_SENDER_CODES = (21212, 21603, 21606, 21659, 21660, 21701, 21703, 21704)
# Twilio says that codes change, so for any other the HTTP status decides.
_OUTCOMES: dict[object, Outcome] = {
    **dict.fromkeys(_ACCOUNT_CODES + _SENDER_CODES, "account"),
    _OPTED_OUT: "suppressed",
    21611: "retry",  # The sender's queue is full.
}
_KINDS: dict[str, EventKind] = {
    **dict.fromkeys(("delivered", "read"), "delivered"),
    **dict.fromkeys(("failed", "undelivered", "canceled", "partially_delivered"), "failed"),
}


class TwilioConfig(ProviderConfig):
    account_sid: str = Field(pattern=r"^[\w-]+$")
    auth_token: Credential  # Or the secret of the API key.
    api_key_sid: str | None = Field(None, pattern=r"^[\w-]+$")


class Twilio(Adapter[TwilioConfig]):
    config_model = TwilioConfig
    abilities = Abilities(
        channels=frozenset({"sms"}), send_rate=10, read_rate=10, searchable=frozenset({"sms"})
    )

    @property
    def _api(self) -> Api:
        config = self.config
        url = f"{config.base_url or 'https://api.twilio.com'}/2010-04-01/Accounts/{config.account_sid}"
        return Api(url, basic(config.api_key_sid or config.account_sid, config.auth_token), _explain)

    def send(self, http: Session, envelope: Envelope) -> SendResult:
        is_service = re.fullmatch(r"MG[0-9a-fA-F]{32}", envelope.sender or "")
        form = {
            "To": envelope.to,
            "MessagingServiceSid" if is_service else "From": envelope.sender,
            "Body": envelope.content.text,
            "ValidityPeriod": min(max(envelope.validity_seconds, 1), _MAX_VALIDITY),
        }
        reply = self._api.post_form(http, "/Messages.json", present(form))
        if reply.ok:
            return reply.accepted(reply.body.get("sid"))
        return reply.result(_OUTCOMES.get(reply.body.get("code")) if reply.refused else None)

    def poll(self, http: Session, queries: Sequence[PollQuery]) -> list[PollResult]:
        (query,) = queries
        reply = self._api.get(http, f"/Messages/{segment(query.ids[0])}.json")
        if reply.status == 404 and reply.body.get("code") == _NOT_FOUND:
            return [PollResult("not_found", detail=reply.detail)]
        word, code = reply.need("status"), reply.body.get("error_code")
        kind = "opted_out" if code == _OPTED_OUT else _KINDS.get(word, "pending")
        return [
            PollResult(
                "found", (ProviderEvent(kind, word, None, without_content(reply.body), str(code or "")),)
            )
        ]

    def search(self, http: Session, query: SearchQuery) -> SearchResult:
        # No date filter: it goes by `date_sent`, which is null while a message is queued.
        params: Json = {"To": query.to, "PageSize": 1000}
        found: list[Candidate] = []
        for _ in range(_MAX_PAGES):
            reply = self._api.get(http, "/Messages.json", params)
            rows = [row for row in reply.need("messages") if row["to"] == query.to]
            candidates = (_candidate(row) for row in rows if row.get("direction") != "inbound")
            found += [candidate for candidate in candidates if is_near(candidate.created_at, query)]
            if not reply.body.get("next_page_uri"):
                return SearchResult("complete", tuple(found))
            params = link_params(reply.body["next_page_uri"])
        return SearchResult("cut_short", tuple(found))

    def check(self, http: Session) -> list[Check]:
        self._api.get(http, "/Messages.json", {"PageSize": 1}).need("messages")
        return [KEY_WORKS]


def _explain(body: Json) -> str:
    return joined(body.get("code"), body.get("message") or body.get("detail"))


def _candidate(row: Json) -> Candidate:
    created_at = parsedate_to_datetime(row["date_created"]).timestamp() if row.get("date_created") else None
    # A redacted body is empty, which must not read as another text.
    return Candidate(
        (row["sid"],), created_at, text=(row.get("body") or "").removeprefix(_TRIAL_PREFIX) or None
    )
