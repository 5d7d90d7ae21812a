"""The endpoint that `--events-url` names."""

import base64
import os
import secrets

import httpx

from sendledger.events.post_rules import Endpoint
from sendledger_contract.hosts import is_loopback
from sendledger_local.errors import StartError


def local_endpoint(typed: str) -> Endpoint:
    """Its signing secret is new each time, unless the environment gives it."""
    try:
        url = httpx.URL(typed.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if not (url.host and (url.scheme == "https" or (url.scheme == "http" and is_loopback(url)))):
        raise StartError("--events-url takes an https:// URL, or an http:// one on 127.0.0.1 or localhost.")
    signing = os.environ.get("SENDLEDGER_EVENTS_SIGNING_SECRET", "").strip() or (
        "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
    )
    endpoint = Endpoint(str(url), (signing,))
    try:
        endpoint.headers("", b"", 0)
    except ValueError:
        raise StartError("SENDLEDGER_EVENTS_SIGNING_SECRET takes whsec_ and then base64.") from None
    return endpoint
