"""How a request proves who sent it."""

import re
from collections.abc import Callable

import httpx

from sendledger_client.errors import ConfigurationError
from sendledger_client.stack import Stack, aws_errors
from sendledger_client.urls import is_local_stack

Authorize = Callable[[httpx.Request], None]


def choose_auth(url: httpx.URL, key: str | None, stack: Stack) -> Authorize:
    if key:
        return _bearer(key)
    if is_local_stack(url):
        return lambda request: None
    return _sigv4(url, stack)


def _bearer(key: str) -> Authorize:
    if not re.fullmatch(r"[!-~]+", key):
        raise ConfigurationError("An API key is one word of ASCII text. This one holds something else.")
    return lambda request: request.headers.update({"Authorization": f"Bearer {key}"})


def _sigv4(url: httpx.URL, stack: Stack) -> Authorize:
    named = re.search(r"\.execute-api\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$", url.host)
    with aws_errors("sign the request"):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import NoCredentialsError, NoRegionError

        credentials = stack.session.get_credentials()
        region = named[1] if named else stack.session.region_name
        if credentials is None:
            raise NoCredentialsError
        if not region:
            raise NoRegionError

    def sign(request: httpx.Request) -> None:
        # The URL is signed as it goes on the wire, already percent-encoded.
        signed = AWSRequest(request.method, str(request.url), data=request.content)
        signed.headers["Host"] = request.headers["Host"]
        with aws_errors("sign the request"):
            SigV4Auth(credentials.get_frozen_credentials(), "execute-api", region).add_auth(signed)
        request.headers.update(dict(signed.headers.items()))

    return sign
