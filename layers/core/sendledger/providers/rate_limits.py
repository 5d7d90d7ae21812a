"""Reading a provider's rate-limit headers."""

import re

import httpx

from sendledger.domain.rate_limit import Feedback

_NUMBER = re.compile(r"\s*(\d{1,12}(?:\.\d+)?)\s*(?:[,;]|$)")
_WINDOW = re.compile(r";\s*w=([1-9]\d{0,8})")


def _number(response: httpx.Response, name: str) -> float | None:
    found = _NUMBER.match(response.headers.get(name, ""))
    return float(found[1]) if found else None


def feedback_in(response: httpx.Response, retry_after: float | None, now: float) -> Feedback:
    """Resend's headers are those of the IETF draft, and SendGrid's begin with `X-`."""
    refused = response.status_code == httpx.codes.TOO_MANY_REQUESTS
    rate, wait = _number(response, "RateLimit-Limit"), None
    if rate and (window := _WINDOW.search(response.headers.get("RateLimit-Policy", ""))):
        rate /= int(window[1])
    if rate and _number(response, "RateLimit-Remaining") == 0:
        wait = _number(response, "RateLimit-Reset")
    # These do not say how long their window is, so they give no rate.
    elif _number(response, "X-RateLimit-Remaining") == 0 and (at := _number(response, "X-RateLimit-Reset")):
        wait = max(0.0, at - now)
    return Feedback(refused, rate, retry_after if refused and retry_after is not None else wait)
