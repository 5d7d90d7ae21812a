"""A mail's headers and body, as the fields of a message."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sendledger_client.errors import MailError
from sendledger_client.mail.body import body_fields
from sendledger_client.mail.mailboxes import Mailbox, mailboxes_in, shown_in
from sendledger_client.mail.mime import decoded, parse
from sendledger_contract.addresses import has_line_break
from sendledger_contract.compose import RESERVED_HEADER
from sendledger_contract.content import MAX_SUBJECT_BYTES
from sendledger_contract.damage import is_blank
from sendledger_contract.errors import Problem
from sendledger_contract.mail_headers import Header, split_headers

# Left out, with those that the API reserves. They tell of the mail's way here, which the provider's own
# headers replace, or they name blind recipients.
_LEFT_OUT = re.compile(
    r"(?i)date|user-agent|x-mailer|x-mimeole|x-php-(originating-)?script|x-cron-env|x-received|received-spf"
    r"|authentication-results|arc-.*|domainkey-signature|x-google-dkim-signature"
    r"|x-(original-to|rcpt-to|receiver|sender)|(.*-)?bcc"
)
_NO_SUBJECT = "(no subject)"  # As mail programs show it. Providers want one.


@dataclass(frozen=True, repr=False)
class Mail:
    fields: dict[str, Any]  # For `Client.send`: all but the recipients, which the envelope decides.
    to: list[Mailbox]
    cc: list[Mailbox]
    message_id: str | None
    idempotency_key: str | None


def read_mail(raw: bytes, envelope_sender: str = "") -> Mail:
    """Raises `MailError` for what it cannot read or a message cannot carry."""
    parsed = parse(raw)
    by_name: dict[str, list[str]] = defaultdict(list)
    for name, value in parsed.raw_items():
        by_name[name.lower()].append(value)
    if any(re.search(r'"(to|sub|section|send_at|filters)"\s*:', one) for one in by_name["x-smtpapi"]):
        raise MailError(
            "X-SMTPAPI changes this mail's recipients, words or time, which only SendGrid can do."
        )
    try:
        options, headers = split_headers(
            (name, decoded(name, value))
            for name, value in parsed.raw_items()
            if not RESERVED_HEADER.fullmatch(name) and not _LEFT_OUT.fullmatch(name)
        )
    except Problem as problem:
        raise MailError(problem.detail) from None

    def addresses(name: str, read: Callable[[str, str], list[Mailbox]] = mailboxes_in) -> list[Mailbox]:
        return [one for value in by_name[name.lower()] for one in read(name, value)]

    key = options.pop("idempotency_key", None)
    fields = {"channel": "email", **body_fields(parsed)}
    fields["subject"] = _subject(by_name["subject"]) or _stand_in_subject(fields)
    fields["sender"] = _sender(addresses("From") if by_name["from"] else [Mailbox(envelope_sender)])
    fields["reply_to"] = [str(one) for one in addresses("Reply-To") if not one.is_local] or None
    fields["headers"] = _carried(headers, keyed=key is not None) or None
    if not fields["text"] and not fields["html"]:  # The API wants a body, which a scan or an alert may lack.
        fields["text"] = fields["subject"]
    ids = (value for name, value in headers if name.lower() == "message-id" and value.strip("<> "))
    to, cc = addresses("To", shown_in), addresses("Cc", shown_in)
    return Mail({**fields, **options}, to, cc, next(ids, None), key)


def _subject(given: list[str]) -> str | None:
    """Fitted to what providers take, since an error report has a whole log line for its subject."""
    subjects = {decoded("Subject", value) for value in given}
    if len(subjects) > 1:
        raise MailError("The mail has several Subject headers.")
    subject = "".join(" " if has_line_break(one) else one for one in "".join(subjects)).strip()
    if len(subject.encode()) > MAX_SUBJECT_BYTES:
        return subject.encode()[: MAX_SUBJECT_BYTES - 3].decode(errors="ignore") + "..."
    return None if is_blank(subject) else subject


def _stand_in_subject(fields: dict[str, Any]) -> str:
    """Not where the subject may be missing because the mail was put together wrongly."""
    if not (fields["text"] or fields["html"] or fields["attachments"]):
        raise MailError("The mail has no subject and no body. A blank line must come before the body.")
    first_paragraph = (fields["text"] or "").lstrip().partition("\n\n")[0]
    if re.search(r"(?im)^[ \t]*(subject|bcc):", first_paragraph):
        raise MailError("The mail's headers are in its body. Remove the blank line before them.")
    return _NO_SUBJECT


def _sender(given: list[Mailbox]) -> str | None:
    """None leaves it to the providers document."""
    if len({one.identity for one in given}) > 1:
        raise MailError("The mail has several From addresses, and providers take one.")
    return str(given[0]) if given and not given[0].is_local else None


def _carried(headers: list[Header], keyed: bool) -> dict[str, str]:
    """A repeated header's values are joined."""
    carried: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for name, value in headers:
        # A program that builds the mail again makes up a new id, and the key would then be a conflict.
        if value and not (keyed and name.lower() == "message-id"):
            spelling = spellings.setdefault(name.lower(), name)
            carried[spelling] = f"{carried[spelling]}, {value}" if spelling in carried else value
    return carried
