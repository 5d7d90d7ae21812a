"""Amazon SES v2: email. boto3 builds and signs each request, and our session carries it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from email.utils import formataddr, parseaddr
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, Self, cast

import boto3
import httpx
from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError, NoRegionError, ParamValidationError
from pydantic import Field, model_validator

from sendledger.domain.content import Content
from sendledger.domain.outcomes import EventKind, PollResult, ProviderEvent, SendResult
from sendledger.providers.base import (
    KEY_WORKS,
    Abilities,
    Adapter,
    Check,
    Credential,
    Envelope,
    PollQuery,
    ProviderConfig,
    ProviderError,
)
from sendledger.providers.http import Session
from sendledger.providers.wire import REFERENCE_FIELD, Json, Reply, joined, parse_time, present

_KINDS: dict[str, EventKind] = {
    **dict.fromkeys(("DELIVERY", "OPEN", "CLICK"), "delivered"),
    **dict.fromkeys(("REJECT", "RENDERING_FAILURE"), "failed"),
    "BOUNCE": "hard_bounce",
    "COMPLAINT": "complained",
}

# The session of the call under way in this thread, and the responses that it got.
_exchange: ContextVar[tuple[Session, list[httpx.Response]]] = ContextVar("exchange")


class SesConfig(ProviderConfig):
    region: str | None = Field(None, pattern=r"^[a-z0-9-]+$")  # The stack's, if left out.
    configuration_set: str | None = None
    access_key_id: Credential | None = None  # The function's role, if left out.
    secret_access_key: Credential | None = None

    @model_validator(mode="after")
    def _both_keys_or_neither(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("give both access_key_id and secret_access_key, or neither")
        return self


class Ses(Adapter[SesConfig]):
    config_model = SesConfig
    abilities = Abilities(
        channels=frozenset({"email"}),
        send_rate=10,
        read_rate=1,
        scarce_reads=True,
        features=frozenset({"reply_to", "headers", "attachments"}),
        email_price_usd=0.00017,  # With Virtual Deliverability Manager.
    )

    def cannot_carry(self, to: str, content: Content) -> str | None:
        headers = content.headers.items()
        fits = {
            "to": to.isascii(),
            "from": parseaddr(content.sender or "")[1].isascii(),
            "reply_to": parseaddr(content.reply_to or "")[1].isascii(),
            "headers": len(headers) <= 15
            and all(len(n) <= 126 and len(n + v) <= 996 and re.fullmatch("[ -~]+", v) for n, v in headers),
            "attachments": all(
                len(f.filename) <= 255 and len(f.content_type) <= 78 for f in content.attachments
            ),
        }
        return next((field for field, ok in fits.items() if not ok), None)

    def send(self, http: Session, envelope: Envelope) -> SendResult:
        try:
            reply = self._call(http, "send_email", _request(envelope, self.config.configuration_set))
        except ParamValidationError:
            return SendResult("permanent", detail="The message does not fit SES's API")
        except ProviderError as error:
            return SendResult("account", detail=str(error))
        if reply.ok:
            return reply.accepted(reply.body.get("MessageId"))
        if not reply.refused:
            return reply.result()
        if re.search(r"(?i)not verified|daily message quota", reply.words):
            return reply.result("account")
        if reply.words.startswith("Throttling"):
            return reply.result("retry")
        about_message = reply.words.startswith(("BadRequestException", "MessageRejected"))
        return reply.result("account" if reply.status == 400 and not about_message else None)

    def poll(self, http: Session, queries: Sequence[PollQuery]) -> list[PollResult]:
        (query,) = queries
        reply = self._call(http, "get_message_insights", {"MessageId": query.ids[0]})
        # With the feature off, SES answers NotFoundException for every id.
        if "Virtual Deliverability Manager" in reply.words:
            raise reply.error(account=True)
        if reply.status == 404 and reply.words.startswith("NotFoundException"):
            return [PollResult("not_found", detail=reply.detail)]
        if not reply.ok or not reply.body.keys() & {"Insights", "MessageId"}:
            # The request is only an id that SES gave us, so a bad one is about the account.
            raise reply.error(account=reply.words.startswith("BadRequestException"))
        insights = reply.body.get("Insights") or ()
        events = [_event(event) for insight in insights for event in insight.get("Events") or ()]
        return [PollResult("found", tuple(sorted(events, key=lambda event: event.at or 0)))]

    def check(self, http: Session) -> list[Check]:
        reply = self._call(http, "get_account", {})
        sending = reply.need("SendingEnabled")
        production = bool(reply.body.get("ProductionAccessEnabled"))
        insights = (reply.body.get("VdmAttributes") or {}).get("VdmEnabled") == "ENABLED"
        return [
            KEY_WORKS,
            Check.of(
                "sending",
                sending,
                f"Sending is {'on' if sending else 'paused'}.",
                "See the account's status in the SES console.",
            ),
            Check.of(
                "production access",
                production,
                "Granted." if production else "The sandbox reaches only verified addresses.",
                "Request production access in the SES console.",
            ),
            Check.of(
                "message insights",
                insights,
                f"Virtual Deliverability Manager is {'on' if insights else 'off'}.",
                "Turn it on in the SES console: no outcome can be read without it.",
            ),
        ]

    def _call(self, http: Session, operation: str, parameters: Json) -> Reply:
        responses: list[httpx.Response] = []
        token = _exchange.set((http, responses))
        try:
            with suppress(ClientError):  # An error is read from the response, as for any other provider.
                getattr(_client(self.config.region, self.config.base_url, *self.config.secrets), operation)(
                    **parameters
                )
        except (NoCredentialsError, NoRegionError) as error:
            raise ProviderError(str(error), account=True) from None
        finally:
            _exchange.reset(token)
        (response,) = responses
        error_type = response.headers.get("x-amzn-ErrorType", "").partition(":")[0]
        return Reply(
            http, response, lambda body: joined(error_type, body.get("message") or body.get("Message"))
        )


@lru_cache(maxsize=4)  # The document is parsed again every few minutes, and a client is slow to build.
def _client(
    region: str | None, base_url: str | None, key_id: str | None = None, secret: str | None = None
) -> Any:
    # By default botocore repeats a timed-out send. Keys of its own are for AWS, not for an emulator.
    options: Json = {"retries": {"total_max_attempts": 1}, "ignore_configured_endpoint_urls": bool(key_id)}
    session = boto3.Session(aws_access_key_id=key_id, aws_secret_access_key=secret, region_name=region)
    client: Any = session.client("sesv2", endpoint_url=base_url, config=Config(**options))
    client.meta.events.register("before-send", _through_session)
    return client


def _through_session(request: AWSPreparedRequest, **_: Any) -> AWSResponse:
    http, responses = _exchange.get()
    response = http.request(request.method, request.url, headers=dict(request.headers), content=request.body)
    responses.append(response)
    raw = SimpleNamespace(stream=lambda: [response.content])
    return AWSResponse(request.url, response.status_code, cast(Any, response.headers), raw)


def _request(envelope: Envelope, configuration_set: str | None) -> Json:
    content = envelope.content
    texts = present({"Text": content.text, "Html": content.html})
    message = {
        "Subject": {"Data": content.subject, "Charset": "UTF-8"},
        "Body": {part: {"Data": text, "Charset": "UTF-8"} for part, text in texts.items()},
        "Headers": [{"Name": name, "Value": value} for name, value in sorted(content.headers.items())],
        "Attachments": [
            {
                "FileName": file.filename,
                "RawContent": file.data,
                "ContentType": file.content_type,
                "ContentTransferEncoding": "BASE64",
            }
            for file in content.attachments
        ],
    }
    return present(
        {
            "FromEmailAddress": _ascii_mailbox(*parseaddr(envelope.sender or "")),
            "Destination": {"ToAddresses": [_ascii_mailbox(content.to_name, envelope.to)]},
            "ReplyToAddresses": content.reply_to and [_ascii_mailbox(*parseaddr(content.reply_to))],
            "Content": {"Simple": present(message)},
            "EmailTags": [{"Name": REFERENCE_FIELD, "Value": envelope.reference}],
            "ConfigurationSetName": configuration_set,
        }
    )


def _ascii_mailbox(name: str, address: str) -> str:
    """SES wants a display name MIME-encoded. An address that cannot be is left for SES to refuse."""
    return formataddr((name, address)) if address.isascii() else address


def _event(event: Json) -> ProviderEvent:
    kind = _KINDS.get(event["Type"], "pending")
    details = event.get("Details") or {}
    bounce, complaint = details.get("Bounce") or {}, details.get("Complaint") or {}
    subtype = bounce.get("BounceSubType") or complaint.get("ComplaintSubType") or ""
    if "suppress" in subtype.lower():
        kind = "blocked"
    elif bounce.get("BounceType") == "TRANSIENT":
        kind = "soft_bounce"
    at = event.get("Timestamp")
    return ProviderEvent(
        kind, event["Type"], at if isinstance(at, int | float) else parse_time(at), event, subtype
    )
