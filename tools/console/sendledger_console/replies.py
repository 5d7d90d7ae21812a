"""HTTP replies, with the headers that keep other people's text harmless."""

from collections.abc import Mapping
from importlib.resources import files

Reply = tuple[int, Mapping[str, str], bytes]  # The status, the headers and the body.

_POLICY = (
    "default-src 'none'; style-src {styles}; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_STYLESHEETS = ("base", "parts", "pages")


def _reply(status: int, kind: str, body: str, more: Mapping[str, str]) -> Reply:
    headers = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",  # A site that links here keeps no hold on the window.
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "X-DNS-Prefetch-Control": "off",
    }
    return status, {**headers, **more}, body.encode(errors="replace")


def page(status: int, html: str, *, has_preview: bool) -> Reply:
    """A preview's frame inherits the page's policy, and an email's styles are inline."""
    styles = "'self' 'unsafe-inline'" if has_preview else "'self'"
    return _reply(status, "text/html", html, {"Content-Security-Policy": _POLICY.format(styles=styles)})


def redirect(location: str) -> Reply:
    return _reply(303, "text/plain", "", {"Location": location})


def stylesheet() -> Reply:
    folder = files(__package__) / "styles"
    css = "\n".join((folder / f"{name}.css").read_text("utf-8") for name in _STYLESHEETS)
    return _reply(200, "text/css", css, {})
