"""One TLS context for each CA bundle. Parsing a bundle takes as long as several sends."""

import os
import ssl
import threading
from functools import cache
from typing import Any

from botocore.httpsession import get_cert_path

_lock = threading.Lock()


class _Loaded(ssl.SSLContext):
    def load_verify_locations(self, *_: Any, **__: Any) -> None:
        """urllib3 asks for the same bundle again at each new connection."""


@cache
def _load(bundle: str) -> ssl.SSLContext:
    context = _Loaded(ssl.PROTOCOL_TLS_CLIENT)  # Checks the chain and the host name.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    ssl.SSLContext.load_verify_locations(context, bundle)
    return context


def tls_context(bundle: str | None = None) -> ssl.SSLContext:
    with _lock:
        return _load(bundle or os.environ.get("SSL_CERT_FILE") or get_cert_path(True))  # certifi's


def share_tls_context(client: Any) -> None:
    """For a boto3 client that has made no call yet. botocore has no public way to be given a context."""
    session = client._endpoint.http_session
    if client.meta.endpoint_url.startswith("https:") and session._verify:
        session._manager.connection_pool_kw["ssl_context"] = tls_context(get_cert_path(session._verify))
