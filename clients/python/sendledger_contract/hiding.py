"""What is taken out of content before anyone reads it: tokens in links, and one-time codes.

Nothing marks a secret, so this goes by shape and errs towards hiding. A body may be 1 MiB of anything,
so no pattern here may scan the same text again from each place in it.
"""

import html
import re
from dataclasses import replace

from sendledger_contract.content import Attachment, Content

HIDDEN = "[hidden]"
_TAG_WAS_HERE = "\0"

# From a link's host to its end. It may lack a scheme, as in a text, or be cut off from its start by a space.
_LINK = re.compile(
    r"""(?: (?P<scheme>(?i:https?)?://)(?P<host>[^\s/?#<>",\0\u2e80-\uffff]*+)  # No space in Chinese.
          | \.[a-zA-Z]{2,24}+(?::\d{1,5}+)?(?=[/?#]\S)
          | (?=[?&][\w-]{1,40}+=)
        )(?P<rest>[^\s<>"\0]*+)""",
    re.VERBOSE,
)
_AFTER_LINK = ".,;:!?)]'*"
_LEADS_TO_TOKEN = re.compile(
    "activat|auth|code|confirm|invit|key|log-?in|magic|otp|password|recover|reset|sign-?in|token|unlock|verif"
)
_HARMLESS_PARAMETER = re.compile(r"utm_\w+|lang|locale|page")
_PLAIN_WORD = re.compile(r"[a-z]{1,15}|v?[0-9]{1,3}")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|^[^aeiouy]{4}$|^[a-f]{7,}$|q[^u]")
_FILE_ENDING = re.compile(r"\.(html?|php|aspx?|pdf|png|jpe?g|gif|svg|css)$")

_GAP = r"[\s\0\u200b-\u200d\u2060\u2010-\u2015·•-]"
_WORD = re.compile(r"[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+")
# 123 456, or a box for each character.
_GROUPS = re.compile(
    rf"(?<![A-Za-z0-9])(?<!\d[.,:/])[A-Z\d]{{1,4}}+(?:{_GAP}++[A-Z\d]{{1,4}}+(?![A-Za-z0-9]|[.,:/]\d))++"
    r"(?![A-Za-z0-9])"
)
_DIGITS = re.compile(r"\d{4,}+")
_NAMED_CODE = re.compile(
    r"((?:code|pin|otp|password|token)(?: is)?[\s\0]*+:[\s\0]*+|(?:code|pin|otp|password|token) is[\s\0]++)"
    r"(?!\[hidden)[^\s\0]{4,64}+(?=[ \t]*+(?:[\r\n\0]|$)|(?<=[.,])\s)",
    re.IGNORECASE,
)
# Dates, sums of money, phone numbers and measures.
_NO_CODE = re.compile(
    r"(?<![\w-])(?:19|20)\d\d-[01]\d-[0-3]\d(?![\w-])|[$€£¥]\d{1,9}+|(?<!\d)\d{1,9}+[.,]\d\d(?![.,]?\d)"
    r"|\+\d{8,15}+|\b\d{1,3}+(?:st|nd|rd|th|[ap]m|min|[kKMG]B|kg|km)\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}+ (?:\d\d?, )?20\d\d\b|© ?20\d\d\b"
)

_MARKUP = re.compile(
    r"(<style\b[^<>]*+>\s*+(?:<!--)?[^<]*+|</?[a-z][\w:-]*+(?:\s[^<>]*+|/)?>|<![^<>-][^<>]*+>|<!--|-->)",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""(?<![\w:-])([\w:-]++)(\s*+=\s*+)(?:"([^"]*+)"|'([^']*+)'|([^\s>]++))""")
_WORDS_ATTRIBUTE = re.compile(r"alt|title|value|content|placeholder|aria-.*|data-.*")
_ENTITY = re.compile(r"&#?\w{1,32}+;")


def hide_content(content: Content, *, codes: bool) -> Content:
    """Tokens always go, and with `codes` so does all that could be one."""
    return replace(
        content,
        subject=content.subject and hide_text(content.subject, codes=codes),
        text=content.text and hide_text(content.text, codes=codes),
        html=content.html and _hide_html(content.html, codes),
        headers={name: hide_text(value, codes=codes) for name, value in content.headers.items()},
        attachments=tuple(_hide_file(file, codes) for file in content.attachments),
    )


def hide_text(text: str, *, codes: bool) -> str:
    pieces, end = [], 0
    for link in _LINK.finditer(text):
        pieces += [_hide_words(text[end : link.start()], codes), _hide_link(link, codes)]
        end = link.end()
    return "".join([*pieces, _hide_words(text[end:], codes)])


def _hide_file(file: Attachment, codes: bool) -> Attachment:
    """An image stays, and any other file that cannot be read as text loses its data."""
    data, kind = file.data, file.media_type
    if kind in ("text/html", "image/svg+xml"):
        data = _hide_html(data.decode(errors="replace"), codes).encode()
    elif kind.startswith("text/") and b"\0" not in data:  # UTF-16 has NULs.
        data = hide_text(data.decode(errors="replace"), codes=codes).encode()
    elif not kind.startswith("image/"):
        data = b""
    name, dot, ending = file.filename.partition(".")
    return replace(
        file, filename=hide_text(name, codes=codes) + dot + hide_text(ending, codes=codes), data=data
    )


def _hide_html(source: str, codes: bool) -> str:
    """The words are read as one text, since a code may be spread over several tags."""
    pieces = _MARKUP.split(source.replace(_TAG_WAS_HERE, ""))
    words = [_unescaped(piece) for piece in pieces[::2]]
    shown = hide_text(_TAG_WAS_HERE.join(words), codes=codes).split(_TAG_WAS_HERE)
    pieces[::2] = [
        piece if before == after else html.escape(after, quote=False)
        for piece, before, after in zip(pieces[::2], words, shown, strict=True)
    ]
    pieces[1::2] = [_hide_tag(tag, codes) for tag in pieces[1::2]]
    return "".join(pieces)


def _hide_tag(tag: str, codes: bool) -> str:
    def attribute(found: re.Match[str]) -> str:
        name, value = found[1].lower(), _unescaped(found[3] or found[4] or found[5] or "")
        if _WORDS_ATTRIBUTE.fullmatch(name):
            shown = hide_text(value, codes=codes)
        elif name.endswith(("href", "action")):
            shown = _hide_target(value, codes)
        else:  # Sizes and colours look like codes.
            shown = _hide_links(value, codes)
        return found[0] if shown == value else f'{found[1]}{found[2]}"{html.escape(shown)}"'

    return _hide_links(tag, codes) if tag[:6].lower() == "<style" else _ATTRIBUTE.sub(attribute, tag)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text)


def _hide_target(target: str, codes: bool) -> str:
    """All of it is one link, even if it is relative or holds spaces."""
    if target.lower().startswith(("mailto:", "tel:", "cid:")):
        return _hide_links(target, codes)
    whole = re.sub(r'[\s<>"]', "%20", target.strip())
    shown = _hide_links(whole, codes) if re.match(r"[\w+.-]++://", whole) else _hide_path(whole, codes)
    return target if shown == whole else shown


def _hide_links(text: str, codes: bool) -> str:
    return _LINK.sub(lambda link: _hide_link(link, codes), text)


def _hide_link(link: re.Match[str], codes: bool) -> str:
    if link["host"] == "www.w3.org":  # Doctypes and namespaces.
        return link[0]
    rest = _unescaped(link["rest"])
    path = rest.rstrip(_AFTER_LINK)
    start = (
        link["scheme"] + _hide_host(link["host"]) if link["scheme"] else link[0].removesuffix(link["rest"])
    )
    shown = _hide_path(path, codes)
    return start + (link["rest"] if shown == path else shown + rest[len(path) :])


def _hide_host(host: str) -> str:
    login, at, name = host.rpartition("@")
    if "&" in name:  # Its slashes were written as entities.
        return HIDDEN
    # An app's own scheme may have the token in place of a host.
    bare = name.rstrip(_AFTER_LINK).partition(":")[0]
    if "." not in bare and bare[:1] != "[" and not _is_plain(bare):
        return HIDDEN
    return (login and HIDDEN) + at + _hide_words(name, codes=False)


def _hide_path(path: str, codes: bool) -> str:
    """With its query and fragment. Only plain words stay."""
    pieces = re.split(r"([?&#;])", path)
    for place in range(0, len(pieces), 2):
        name, equals, value = pieces[place].partition("=")
        is_small_number = len(value) <= 3 and value.isdecimal()
        if value and not is_small_number and not (_HARMLESS_PARAMETER.fullmatch(name) and _is_plain(value)):
            value = HIDDEN
        if not (place and equals and re.fullmatch(r"[A-Za-z_-]{1,20}", name) and value):
            name = _hide_segments(name, codes)
        pieces[place] = name + equals + value
    return "".join(pieces)


def _hide_segments(path: str, codes: bool) -> str:
    shown, expects_token = [], False
    for segment in path.split("/"):
        leads = bool(_LEADS_TO_TOKEN.search(segment))
        is_number = not codes and len(segment) <= 8 and segment.isdecimal()
        stays = (_is_plain(segment) or is_number) and (leads or not expects_token)
        shown.append(segment if stays or not segment else HIDDEN)
        expects_token = leads or (expects_token and not stays)
    return "/".join(shown)


def _is_plain(text: str) -> bool:
    words = re.split(r"[-_]", _FILE_ENDING.sub("", text))
    numbers = sum(word.isdigit() for word in words)
    return not text or (
        numbers < 2 and all(_PLAIN_WORD.fullmatch(word) and not _UNSPEAKABLE.search(word) for word in words)
    )


def _hide_words(text: str, codes: bool) -> str:
    text = _WORD.sub(lambda word: HIDDEN if _is_token(word[0]) else word[0], text)
    if not codes:
        return text
    text = _NAMED_CODE.sub(rf"\1{HIDDEN}", text)
    pieces, end = [], 0
    for kept in _NO_CODE.finditer(text):
        pieces += [_hide_codes(text[end : kept.start()]), kept[0]]
        end = kept.end()
    return "".join([*pieces, _hide_codes(text[end:])])


def _hide_codes(text: str) -> str:
    text = _WORD.sub(lambda word: HIDDEN if _is_code(word[0]) else word[0], _GROUPS.sub(_hide_groups, text))
    return _DIGITS.sub(HIDDEN, text)


def _hide_groups(found: re.Match[str]) -> str:
    groups = re.split(rf"{_GAP}+", found[0])
    characters = "".join(groups)
    shortest = 4 if characters.isdecimal() or len(characters) == len(groups) else 6
    if len(characters) < shortest:
        return found[0]
    return HIDDEN + _TAG_WAS_HERE * found[0].count(_TAG_WAS_HERE)


def _is_token(word: str) -> bool:
    """One that stands alone, or the end of a link that was wrapped."""
    return len(word) >= 24 and bool(re.search(r"\d|[a-z][A-Z]", word))


def _is_code(word: str) -> bool:
    if len(word) < 4:
        return False
    groups = re.split(r"[-_]", word)
    letters = "".join(groups)
    if not letters.isalpha():
        return not re.fullmatch(r"\d{1,3}(-[a-z]{3,})+", word)  # 30-day
    if letters.isupper():
        return len(letters) >= 6 or bool(re.search(r"[^AEIOU]{3}|[AEIOU]{3}|[JQXZ]", letters))
    return (
        (len(groups) >= 3 and min(map(len, groups)) >= 4)
        or len(re.findall(r"[a-z][A-Z]|[A-Z]{2}[a-z]", word)) >= 2
        or (len(letters) >= 6 and not re.search(r"(?i)[aeiouy]", letters))
    )
