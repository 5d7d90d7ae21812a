"""Which requests are for Resend's API. It imports little, as the send function loads it at every start."""

from collections.abc import Callable
from functools import cache

from sendledger.runtime.invocation import Handler

# The SDKs for Rust and .NET drop the path of their base URL, and Go's does unless it ends in a slash.
PREFIXES = ("/resend", "")


def is_for_resend(path: str) -> bool:
    """Includes `/resendemails`, which Ruby's SDK asks for when its base URL lacks the last slash."""
    return path.startswith(("/resend", "/emails"))


def beside_resend(own: Handler, build_resend: Callable[[], Handler]) -> Handler:
    """One handler for both APIs. Resend's is built by its first request."""
    resend = cache(build_resend)
    return lambda event, context: (resend() if is_for_resend(event["rawPath"]) else own)(event, context)
