"""A message's subject, body and files. They are stored apart from the record, and for a shorter time."""

from dataclasses import dataclass, field

MAX_BODY_BYTES = 1024 * 1024  # Text plus HTML.
MAX_ATTACHMENT_BYTES = 4 * 1024 * 1024  # In base64 this fills 5.6 MB of Lambda's 6 MB request.
MAX_SUBJECT_BYTES = 998
MAX_SMS_CHARACTERS = 1600


@dataclass(frozen=True)
class Attachment:
    filename: str
    content_type: str
    size: int
    data: bytes = field(default=b"", repr=False)  # Empty unless the content was loaded for sending.


@dataclass(frozen=True, repr=False)
class Content:
    to_name: str = ""
    sender: str | None = None  # The caller's own `from`.
    subject: str | None = None
    text: str | None = None
    html: str | None = None
    reply_to: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    attachments: tuple[Attachment, ...] = ()
    unsubscribe_url: str | None = None  # Our link, for an email with a topic.
    shows_unsubscribe_url: bool = False  # So it can go by a provider that carries no headers.

    @property
    def features(self) -> frozenset[str]:
        """The optional parts in use, which a provider must be able to carry."""
        return frozenset(name for name in ("reply_to", "headers", "attachments") if getattr(self, name))
