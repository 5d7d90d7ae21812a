"""Messages in the states that the console's tests need."""

import base64

from tests.support.service import body, email

SILENT, DEAD, ANGRY = "noreceipt@example.com", "bounce@example.com", "complain@example.com"
DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
LOGO = {"filename": "logo.png", "content": DOT, "content_id": "logo"}
TERMS = {"filename": "terms.txt", "content": base64.b64encode(b"The terms").decode()}


def settled(service, request, key=None):
    message = service.send(request, key)
    service.advance(60)
    return message


def unknown(service, *addresses):
    """A message to each, for which no receipt came."""
    messages = [service.send(email(to)) for to in addresses or [SILENT]]
    service.advance(7 * 3600, drain=False)
    service.advance(0)
    return messages


def scheduled(service, addresses, **fields):
    requests = [email(to, send_at="2031-03-20T09:00:00Z", **fields) for to in addresses]
    return body(service.http.post("/v1/messages/batch", json={"messages": requests}), 202)["items"]


def suppress(service, address, reason, topic=None):
    query = {"address": address} | ({"topic": topic} if topic else {})
    body(service.http.put("/v1/suppressions", params=query, json={"reason": reason}))
