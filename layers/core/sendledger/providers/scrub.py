"""Takes credentials, addresses and a message's own words out of what a provider says about it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from sendledger.providers.answers import PollResult
from sendledger_contract.content import Content

MAX_DETAIL = 300
_HIDDEN = "[hidden]"
_ADDRESS = re.compile(r"[^\s<>\"'(),;:]{1,64}(?:@|%40)[^\s<>\"'(),;:]+|\+\d[\d ().-]{5,}\d|\d{9,}")
# A clicked link comes from the body, and may be a password reset.
_CONTENT_FIELD = re.compile(
    r"(?i)^(subject|body|text|html|content|(text|html|message)_?body|attachments|url|link)$"
)
_RUN = 3  # This many of the message's words in a row are a quotation.


def _without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, _HIDDEN)
    return text


def scrub_detail(detail: str, secrets: Iterable[str], content: Content | None = None) -> str:
    text = _without_secrets(detail, secrets)[: MAX_DETAIL * 4].encode(errors="replace").decode()
    text = _ADDRESS.sub(_HIDDEN, text)
    if content:
        text = _without_quotations(text, content)
    return " ".join(text.split())[:MAX_DETAIL]


def _without_quotations(text: str, content: Content) -> str:
    """Providers quote in part, so whole words are matched: runs of them, and any that looks like a code."""
    parts = (content.to_name, content.subject, content.text, content.html, *content.headers.values())
    sources = [" ".join(re.findall(r"\w+", part)) for part in parts if part]
    said = f" {' | '.join(sources)} "
    found = list(re.finditer(r"\w+", text))
    words = [match[0] for match in found]
    quoted: set[int] = set()
    for start, word in enumerate(words):
        for length in range(1, _RUN + 1):
            run = " ".join(words[start : start + length])
            telling = length == _RUN and start + length <= len(words)
            code = length == 1 and len(word) >= 4 and not (word.isalpha() and len(word) < 16)
            if run in sources or ((telling or code) and f" {run} " in said):
                quoted.update(range(start, min(start + length, len(words))))
    for index in sorted(quoted, reverse=True):
        text = text[: found[index].start()] + _HIDDEN + text[found[index].end() :]
    return re.sub(r"\[hidden\](?:\W*\[hidden\])+", _HIDDEN, text)


def _scrub_words(text: str, secrets: list[str], content: Content | None, blind: bool) -> str:
    """Scrubs free text. A single word is a code, an id or a time, unless it is a link from the message."""
    if "://" not in text and not re.search(r"\s", text):
        return _without_secrets(text, secrets).encode(errors="replace").decode()
    return _HIDDEN if blind else re.sub(r"\S*://\S*", _HIDDEN, scrub_detail(text, secrets, content))


def _scrub_raw(value: Any, scrub: Callable[[str], str], depth: int = 0) -> Any:
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, dict | list) and depth > 6:
        return None
    if isinstance(value, list):
        return [_scrub_raw(item, scrub, depth + 1) for item in value]
    if isinstance(value, dict):
        return {scrub(key): _scrub_raw(item, scrub, depth + 1) for key, item in value.items()}
    return value


def without_content(value: Any) -> Any:
    """A provider's event without the subject and body that some echo."""
    if isinstance(value, dict):
        return {key: without_content(item) for key, item in value.items() if not _CONTENT_FIELD.match(key)}
    return [without_content(item) for item in value] if isinstance(value, list) else value


def scrub_refusal(detail: str, secrets: list[str], content: Content | None, *, blind: bool) -> str:
    """`blind` is for content that is not at hand to compare with: only the status and the code are kept."""
    return scrub_detail(detail.partition(":")[0] if blind else detail, secrets, content)


def scrub_poll(
    result: PollResult, secrets: list[str], content: Content | None, *, blind: bool, several: bool
) -> PollResult:
    """With `several` recipients no address is kept, since one person's event may list the others."""

    def scrub(text: str) -> str:
        if several and re.fullmatch(r"(\S*|.*<\S*)(@|%40).*", text[: MAX_DETAIL * 4], re.DOTALL):
            return _HIDDEN
        return _scrub_words(text, secrets, content, blind)

    reports = tuple(
        replace(
            report,
            word=scrub_detail(report.word, secrets),
            code=scrub_detail(scrub(str(report.code)), secrets),
            raw=_scrub_raw(without_content(report.raw), scrub),
        )
        for report in result.reports
    )
    return replace(
        result, reports=reports, detail=scrub_refusal(result.detail, secrets, content, blind=blind)
    )
