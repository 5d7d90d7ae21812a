"""One method for each route of the API."""

import os
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, Self, TypeVar, Unpack

import httpx

from sendledger.api.responses import (
    Batch,
    DrainRun,
    Erasure,
    Health,
    Imported,
    Message,
    MessageContent,
    Page,
    Pauses,
    Preview,
    Rebuilt,
    Removal,
    Suppression,
    SuppressionPage,
    Template,
    TemplateSummary,
    UsageRow,
)
from sendledger.domain.states import END_STATES, Channel, State
from sendledger_client.auth import choose_auth
from sendledger_client.connection import Connection
from sendledger_client.errors import ConfigurationError, WaitTimeout
from sendledger_client.fields import BatchMessage, IdempotencyKey, MessageFields, to_request
from sendledger_client.stack import DEFAULT_STACK, Stack
from sendledger_client.urls import address_query, base_url, path_segment, query_string

Item = TypeVar("Item")

_LARGEST_PAGE = 100


class Client:
    """Safe to share between threads. The stack and the credentials are looked up by the first call.

    With neither `url` nor `stack`, it uses SENDLEDGER_URL, else the stack named `sendledger`.
    With no `key` and no SENDLEDGER_API_KEY, it signs requests with your AWS credentials.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        stack: str | None = None,
        key: str | None = None,
        region: str | None = None,
        profile: str | None = None,
        timeout: float = 35,  # Longer than API Gateway waits, so its answer is heard.
        retries: int = 4,
        busy_retries: int | None = None,  # After a 429 or a 5xx. Else `retries`.
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        url = url or (None if stack else os.environ.get("SENDLEDGER_URL"))
        self.stack = Stack(stack or DEFAULT_STACK, region=region, profile=profile)
        self.uses_stack = bool(stack) or not url
        self._url = base_url(url) if url else None
        self._key = (key or os.environ.get("SENDLEDGER_API_KEY", "")).strip()
        self._http_options = (timeout, retries, retries if busy_retries is None else busy_retries, transport)
        self._connection: Connection | None = None
        self._lock = threading.Lock()

    @property
    def _api(self) -> Connection:
        with self._lock:
            if self._connection is None:
                url = self._url or base_url(self.stack.api_url(for_keys=bool(self._key)))
                authorize = choose_auth(url, self._key, self.stack)
                self._connection = Connection(url, authorize, *self._http_options)
            return self._connection

    @property
    def url(self) -> str:
        return self._api.url

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Messages

    def send(
        self,
        *,
        idempotency_key: IdempotencyKey | None = None,
        respond_async: bool = False,
        **fields: Unpack[MessageFields],
    ) -> Message:
        """Records the message and tries it once. Check `state`: a recorded message may be `rejected`."""
        headers = {"Prefer": "respond-async"} if respond_async else {}
        return self._create("/v1/messages", to_request(fields), idempotency_key, headers)

    def send_batch(self, messages: Sequence[BatchMessage]) -> Batch:
        """Records up to 100 messages. Each item of the answer is a `Message` or a `Problem`."""
        bodies = [
            to_request(each) | {"idempotency_key": _key(each.get("idempotency_key"))} for each in messages
        ]
        keys = tuple(body["idempotency_key"] for body in bodies)
        return self._api.read(Batch, "POST", "/v1/messages/batch", {"messages": bodies}, keys=keys)

    def resend(self, message_id: str, *, idempotency_key: IdempotencyKey | None = None) -> Message:
        return self._create(f"{_message(message_id)}/resend", None, idempotency_key, {})

    def get(self, message_id: str) -> Message:
        return self._api.read(Message, "GET", _message(message_id))

    def content(self, message_id: str) -> MessageContent:
        return self._api.read(MessageContent, "GET", f"{_message(message_id)}/content")

    def cancel(self, message_id: str) -> Message:
        return self._api.read(Message, "POST", f"{_message(message_id)}/cancel")

    def wait(self, message_id: str, *, timeout: float = 300, interval: float = 2) -> Message:
        """The message once it is in an end state, or `WaitTimeout`."""
        deadline = time.monotonic() + timeout
        pause = min(0.2, interval)
        while (message := self.get(message_id)).state not in END_STATES:
            left = deadline - time.monotonic()
            if left <= 0:
                raise WaitTimeout(message)
            time.sleep(min(pause, left))
            pause = min(pause * 2, interval)
        return message

    def messages(
        self,
        *,
        to: str | None = None,
        state: State | None = None,
        provider_message_id: str | None = None,
        idempotency_key: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
    ) -> Iterator[Message]:
        """Newest first."""
        filters = {
            "to": to,
            "state": state,
            "provider_message_id": provider_message_id,
            "idempotency_key": idempotency_key,
            "since": since,
        }
        return self._items(Page[Message], "/v1/messages", limit, filters)

    # Suppressions and erasure

    def suppress(
        self,
        address: str,
        *,
        reason: str | None = None,
        created_at: datetime | None = None,
        topic: str | None = None,
    ) -> Suppression:
        """With `topic`, unsubscribes the address from that alone."""
        body = {"reason": reason, "created_at": created_at and created_at.isoformat()}
        return self._api.read(Suppression, "PUT", _suppression(address, topic), to_request(body))

    def unsuppress(self, address: str, *, topic: str | None = None) -> None:
        """Lifts the unsubscribe from `topic` or, with none, every entry but unsubscribes."""
        self._api.call("DELETE", _suppression(address, topic))

    def unsuppress_at_providers(self, address: str) -> Removal:
        """As `unsuppress`, and from each provider's own list too. Says what happened at each."""
        return self._api.read(
            Removal, "DELETE", f"/v1/suppressions{address_query(address, providers='true')}"
        )

    def suppress_many(self, entries: Sequence[Mapping[str, Any]]) -> list[Suppression]:
        """Up to 100, each with an `address` and any of the options of `suppress`."""
        return self._api.read(Imported, "POST", "/v1/suppressions", {"entries": list(entries)}).items

    def suppression(self, address: str, *, topic: str | None = None) -> Suppression | None:
        """The entry about `topic` or, with none, the widest that is not an unsubscribe."""
        entries = self.suppressions(address=address, topic=topic)
        return next((entry for entry in entries if topic or entry.kind != "unsubscribe"), None)

    def suppressions(
        self, *, address: str | None = None, topic: str | None = None, limit: int | None = None
    ) -> Iterator[Suppression]:
        """Every entry that has an address, or those of one address, or those about one topic."""
        if address is not None:
            return iter(self._api.read(SuppressionPage, "GET", _suppression(address, topic)).items[:limit])
        return self._items(SuppressionPage, "/v1/suppressions", limit, {"topic": topic})

    def suppression_pages(self, *, topic: str | None = None) -> Iterator[SuppressionPage]:
        """The whole list. Each page also counts, in `without_address`, the entries that it cannot show."""
        cursor = None
        while True:
            query = query_string({"topic": topic, "limit": _LARGEST_PAGE, "cursor": cursor})
            page = self._api.read(SuppressionPage, "GET", f"/v1/suppressions{query}")
            yield page
            if not (cursor := page.next_cursor):
                return

    def erase(self, address: str) -> Erasure:
        return self._api.read(Erasure, "DELETE", f"/v1/recipients{address_query(address)}")

    # Templates

    def put_template(
        self,
        name: str,
        *,
        channel: Channel,
        subject: str | None = None,
        text: str | None = None,
        html: str | None = None,
    ) -> Template:
        body = {"channel": channel, "subject": subject, "text": text, "html": html}
        return self._api.read(Template, "PUT", _template(name), to_request(body))

    def template(self, name: str, *, version: int | None = None, locale: str | None = None) -> Template:
        """With `locale`, the translation that a message in that locale would get."""
        query = query_string({"version": version, "locale": locale})
        return self._api.read(Template, "GET", _template(name) + query)

    def delete_template(self, name: str) -> None:
        self._api.call("DELETE", _template(name))

    def templates(self, *, limit: int | None = None) -> Iterator[TemplateSummary]:
        return self._items(Page[TemplateSummary], "/v1/templates", limit, {})

    def preview(
        self,
        name: str,
        variables: dict[str, Any] | None = None,
        *,
        version: int | None = None,
        to: str | None = None,
        locale: str | None = None,
        timezone: str | None = None,
        provider: str | None = None,
        topic: str | None = None,
    ) -> Preview:
        """With `to`, that recipient is also checked as a send would check it."""
        body = {"variables": variables, "template_version": version, "to": to}
        body |= {"locale": locale, "timezone": timezone, "provider": provider, "topic": topic}
        return self._api.read(Preview, "POST", f"{_template(name)}/preview", to_request(body))

    # Running the stack

    def drain(self) -> None:
        self._api.call("POST", "/v1/drain")

    def runs(self, *, limit: int | None = None) -> Iterator[DrainRun]:
        return self._items(Page[DrainRun], "/v1/drain/runs", limit, {})

    def usage(
        self, by: str = "day", *, since: date | None = None, until: date | None = None
    ) -> Iterator[UsageRow]:
        """`by` is `day`, `channel`, `provider` or `tag:<name>`."""
        return self._items(Page[UsageRow], "/v1/usage", None, {"by": by, "since": since, "until": until})

    def pauses(self) -> Pauses:
        return self._api.read(Pauses, "GET", "/v1/pauses")

    def pause(self, channel: Channel | Literal["all"] = "all") -> Pauses:
        return self._api.read(Pauses, "PUT", f"/v1/pauses/{path_segment(channel)}")

    def resume(self, channel: Channel | Literal["all"] = "all") -> Pauses:
        return self._api.read(Pauses, "DELETE", f"/v1/pauses/{path_segment(channel)}")

    def health(self) -> Health:
        return self._api.read(Health, "GET", "/v1/health")

    def rebuild(self, provider: str = "infrai") -> Iterator[Rebuilt]:
        """Restores one page of the provider's archive for each item that is taken."""
        cursor = None
        while True:
            page = self._api.read(Rebuilt, "POST", "/v1/rebuild", {"provider": provider, "cursor": cursor})
            yield page
            if not (cursor := page.next_cursor):
                return

    def _create(
        self, target: str, body: Any, given: IdempotencyKey | None, headers: dict[str, str]
    ) -> Message:
        key = _key(given)
        if not key or key != key.strip() or not (key.isascii() and key.isprintable()):
            raise ConfigurationError("An idempotency key is printable ASCII, with no space around it.")
        return self._api.read(Message, "POST", target, body, headers | {"Idempotency-Key": key}, (key,))

    def _items(
        self, model: type[Page[Item]], path: str, limit: int | None, filters: Mapping[str, object]
    ) -> Iterator[Item]:
        cursor, left = None, limit
        while left is None or left > 0:
            paging = {"limit": min(left or _LARGEST_PAGE, _LARGEST_PAGE), "cursor": cursor}
            page = self._api.read(model, "GET", path + query_string({**filters, **paging}))
            yield from page.items[:left]
            left = None if left is None else left - len(page.items)
            if not (cursor := page.next_cursor):
                return


def _key(given: IdempotencyKey | None) -> str:
    if not isinstance(given, IdempotencyKey | None):
        raise ConfigurationError(f"An idempotency key is a str, an int or a UUID, not {given!r}.")
    return str(uuid.uuid4() if given is None else given)


def _message(message_id: str) -> str:
    return f"/v1/messages/{path_segment(message_id)}"


def _suppression(address: str, topic: str | None) -> str:
    return f"/v1/suppressions{address_query(address, topic=topic)}"


def _template(name: str) -> str:
    return f"/v1/templates/{path_segment(name)}"
