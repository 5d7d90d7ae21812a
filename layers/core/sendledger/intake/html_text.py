"""The text part of an email that was given only HTML. Import it only when needed: it is slow to load."""

import re

from inscriptis.css_profiles import STRICT_CSS_PROFILE
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from sendledger_contract.content import MAX_BODY_BYTES

_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_PAGE_END = re.compile(r"(?i)</(body|html)\s*>")  # Mail programs show a footer that was added after it.
_RENAMED = {
    # In an email, tables are layout. Set out in columns, they would make very long lines.
    **dict.fromkeys(("table", "tr"), "div"),
    **dict.fromkeys(("td", "th"), "span"),
    # The library does not know that these begin a line, and would run their words together.
    **dict.fromkeys(("center", "section", "hr", "caption", "dl", "dt", "dd"), "div"),
    **dict.fromkeys(("form", "fieldset", "legend", "details", "summary"), "div"),
}
_CONFIG = ParserConfig(STRICT_CSS_PROFILE, display_images=True)


def text_of(html: str) -> str | None:
    """None if it shows no text, cannot be read whole, or gives too much."""
    parser = HTMLParser(encoding="utf-8")
    page = document_fromstring(f"<html>{_PAGE_END.sub('', html)}".encode(), parser)
    if parser.error_log.filter_from_fatals():
        return None
    try:
        for element in list(page.iter("*")):
            _simplify(element)
        for element in page.iter():
            _escape_again(element)
        lines = [line.rstrip() for line in Inscriptis(page, _CONFIG).get_text().split("\n")]
    except ValueError:  # Such as for a list item's `value`. The email can go without a text part.
        return None
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
    return text if 0 < len(text.encode()) <= MAX_BODY_BYTES else None


def _simplify(element: HtmlElement) -> None:
    if _HIDDEN.search(element.attrib.pop("style", "")):  # Other styles would turn into runs of spaces.
        element.set("style", "display:none")
    elif element.tag == "a":
        url = re.sub(r"[\x00-\x1f]", "", element.get("href", "")).strip().replace(" ", "%20")
        label = element.text_content().strip()
        if url and not url.startswith("#") and url not in (label, f"mailto:{label}", f"tel:{label}"):
            # Between spaces, so that no bracket or full stop is taken for a part of it.
            _append(element, f" ( {url} )")
    elif element.tag in ("td", "th"):
        _append(element, " ")
    if element.tag in _RENAMED:
        element.tag = _RENAMED[element.tag]


def _escape_again(element: HtmlElement) -> None:
    """Inscriptis unescapes what the parser already has, which would turn a URL's `&copy=1` into `©=1`."""
    if element.text and "&" in element.text:
        element.text = element.text.replace("&", "&amp;")
    if element.tail and "&" in element.tail:
        element.tail = element.tail.replace("&", "&amp;")


def _append(element: HtmlElement, text: str) -> None:
    span = element.makeelement("span")
    span.text = text
    element.append(span)
