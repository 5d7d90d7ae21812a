"""The media type of a file, from its name and what it holds."""

import mimetypes
import re
from pathlib import PurePosixPath

UNKNOWN_TYPE = "application/octet-stream"
# Python does not know these in every version, and Lambda has no system list.
_COMMON_TYPES = {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".ics": "text/calendar",
    ".gz": "application/gzip",
    ".webp": "image/webp",
}


def type_by_name(filename: str) -> str | None:
    suffix = PurePosixPath(filename).suffix.lower()
    return _COMMON_TYPES.get(suffix) or mimetypes.types_map.get(suffix)


def default_name(content_type: str) -> str:
    """For a file that was given none."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "text/calendar":
        return "invite.ics"
    if media_type == UNKNOWN_TYPE:  # Python would add `.bin`, which Postmark forbids.
        return "attachment"
    common = (suffix for suffix, known in _COMMON_TYPES.items() if known == media_type)
    return f"attachment{next(common, None) or mimetypes.guess_extension(media_type) or ''}"


def with_parameters(content_type: str, data: bytes) -> str:
    """Adds what mail programs need: a text's `charset`, and the `method` that makes an invitation one."""
    given = content_type.lower()
    if not given.startswith("text/"):
        return content_type
    method = (
        re.search(rb"(?im)^METHOD:([A-Z-]{1,20})\s*$", data) if given.startswith("text/calendar") else None
    )
    content_type = content_type.rstrip("; ")
    if "charset=" not in given and (method or not data.isascii()) and _is_utf8(data):
        content_type += "; charset=utf-8"
    if method and "method=" not in given:
        content_type += f"; method={method[1].decode().upper()}"
    return content_type


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
