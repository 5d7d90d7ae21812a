"""Checks the parts of a message that a caller typed, and puts them together as content."""

import mimetypes
import re
from pathlib import PurePosixPath

from sendledger_contract.addresses import Address, has_line_break, parse_recipient, parse_sender
from sendledger_contract.content import (
    MAX_ATTACHMENT_BYTES,
    MAX_BODY_BYTES,
    MAX_SMS_CHARACTERS,
    MAX_SUBJECT_BYTES,
    Attachment,
    Content,
)
from sendledger_contract.damage import file_bytes, file_name, is_blank, plain_text, undamaged_part
from sendledger_contract.errors import Problem, TooLarge
from sendledger_contract.message_request import AttachmentRequest, SingleRequest
from sendledger_contract.states import Channel

MAX_HEADER_BYTES = 998
Parts = dict[str, str]  # Any of subject, text and html.

# These name recipients or shape the MIME tree. A Bcc, or one inside X-SMTPAPI, would evade suppression.
_RESERVED_HEADER = re.compile(
    r"(?i)to|cc|bcc|from|sender|reply-to|return-path|subject|mime-version|dkim-signature|received"
    r"|(apparently|envelope|x-envelope|delivered)-(to|from)|resent-.*|content-.*|x-smtpapi"
)
# Python 3.13 does not know these, and Lambda has no system list.
_COMMON_TYPES = {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".ics": "text/calendar",
    ".gz": "application/gzip",
}
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(\s*;[ -~]*)?", re.ASCII)


def given_parts(subject: str | None, text: str | None, html: str | None) -> Parts:
    parts = {"subject": subject, "text": text, "html": html}
    return {name: undamaged_part(name, part) for name, part in parts.items() if part and not is_blank(part)}


def check_shape(channel: Channel, parts: Parts) -> None:
    """What holds for a template's source as well as for a finished message."""
    if channel == "sms":
        if extra := sorted(parts.keys() - {"text"}):
            raise Problem("not_for_sms", f"An SMS has no {extra[0]}.", extra[0])
        if "text" not in parts:
            raise Problem("missing_content", "An SMS needs `text`.", "text")
    elif "subject" not in parts:
        raise Problem("missing_content", "An email needs a `subject`.", "subject")
    elif len(parts) == 1:
        raise Problem("missing_content", "An email needs `text`, `html` or both.", "text")
    check_size(parts)


def check_size(parts: Parts) -> None:
    size = sum(len(parts.get(name, "").encode()) for name in ("text", "html"))
    if size > MAX_BODY_BYTES:
        detail = f"Text and HTML together may take {MAX_BODY_BYTES} bytes; these take {size}."
        raise TooLarge("too_large", detail, "html" if "html" in parts else "text")


def checked_parts(channel: Channel, parts: Parts) -> Parts:
    if "text" in parts:
        parts = parts | {"text": plain_text(parts["text"], sms=channel == "sms")}
    check_shape(channel, parts)
    if channel == "sms":
        # Providers count in UTF-16 units, so an emoji is two.
        if len(parts["text"].encode("utf-16-le")) // 2 > MAX_SMS_CHARACTERS:
            raise TooLarge("too_large", f"An SMS may have {MAX_SMS_CHARACTERS} characters.", "text")
        return parts
    subject = parts["subject"].strip()
    if has_line_break(subject):
        raise Problem("line_break", "The subject holds a line break or a control character.", "subject")
    if len(subject.encode()) > MAX_SUBJECT_BYTES:
        raise TooLarge("too_large", f"A subject may take {MAX_SUBJECT_BYTES} bytes.", "subject")
    return parts | {"subject": subject}


def compose(request: SingleRequest, to: Address, parts: Parts) -> Content:
    if request.channel == "sms":
        for name in ("also_to", "cc", "bcc", "reply_to", "headers", "attachments"):
            if getattr(request, name):
                raise Problem("not_for_sms", f"An SMS has no {name}.", name)
    parts = checked_parts(request.channel, parts)
    reply_to = ", ".join(request.reply_to) if isinstance(request.reply_to, list) else request.reply_to
    return Content(
        to_name=to.name,
        sender=parse_sender(request.sender, request.channel, "from") if request.sender else None,
        subject=parts.get("subject"),
        text=parts.get("text"),
        html=parts.get("html"),
        reply_to=parse_recipient(reply_to, "reply_to", "email").mailbox if reply_to else None,
        headers=_headers(request.headers or {}),
        attachments=_attachments(request.attachments or []),
    )


def _headers(given: dict[str, str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for typed, value in given.items():
        name, field = typed.strip(" "), f"headers.{typed[:100]}"
        if has_line_break(name + value):
            raise Problem("line_break", "The header holds a line break or a control character.", field)
        if not re.fullmatch(r"[!-9;-~]+", name):
            raise Problem("invalid_header", "A header's name is ASCII, with no space or colon.", field)
        if _RESERVED_HEADER.fullmatch(name):
            raise Problem("reserved_header", "Address and MIME headers cannot be set in `headers`.", field)
        if name.lower() in map(str.lower, headers):
            raise Problem("invalid_header", "The header is given twice.", field)
        if len(f"{name}: {value}".encode()) > MAX_HEADER_BYTES:
            raise TooLarge("too_large", f"A header may take {MAX_HEADER_BYTES} bytes.", field)
        headers[name] = value.strip()
    return headers


def _attachments(given: list[AttachmentRequest]) -> tuple[Attachment, ...]:
    attachments = tuple(_attachment(one, f"attachments.{index}") for index, one in enumerate(given))
    if (size := sum(attachment.size for attachment in attachments)) > MAX_ATTACHMENT_BYTES:
        detail = f"Attachments together may take {MAX_ATTACHMENT_BYTES} bytes; these take {size}."
        raise TooLarge("too_large", detail, "attachments")
    return attachments


def _guess_type(filename: str) -> str:
    suffix = PurePosixPath(filename).suffix.lower()
    return _COMMON_TYPES.get(suffix) or mimetypes.types_map.get(suffix) or "application/octet-stream"


def _attachment(given: AttachmentRequest, field: str) -> Attachment:
    filename = file_name(given.filename)
    if not filename or has_line_break(filename):
        raise Problem("invalid_attachment", "A file name is one line of text.", f"{field}.filename")
    media_type = given.content_type or _guess_type(filename)
    if not _MEDIA_TYPE.fullmatch(media_type) or has_line_break(media_type):
        raise Problem(
            "invalid_attachment", "Not a media type, such as application/pdf.", f"{field}.content_type"
        )
    data = file_bytes(given.content, filename, f"{field}.content")
    return Attachment(filename, media_type, len(data), data)
