"""Addresses and numbers as people type them, brought to one spelling."""

import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import unquote

import idna

from sendledger_contract.email_syntax import split_email
from sendledger_contract.errors import Problem
from sendledger_contract.phone_numbers import (
    has_country_code_twice,
    parse_number,
    several_recipients,
    without_zero_fraction,
)
from sendledger_contract.states import Channel, RecipientRole

_MAX_TYPED_LENGTH = 998
_DISPLAY_NAME = re.compile(r"(?P<name>[^<>]*|\s*\".*\"\s*)<(?P<address>[^<>]*)>")


@dataclass(frozen=True, repr=False)
class Address:
    channel: Channel
    value: str  # Lower case with an ASCII domain, or E.164.
    name: str = ""
    region: str | None = None
    premium: bool = False
    spelling: str | None = None  # `value` with the capitals typed before its @, if there were any.

    @property
    def mailbox(self) -> str:
        return format_mailbox(self.name, self.value)


@dataclass(frozen=True, repr=False)
class Addressee:
    """One recipient as a provider is told of it."""

    role: RecipientRole
    address: str  # Bare, with the capitals that were typed before its @. Compare it without case.
    name: str = ""

    @property
    def mailbox(self) -> str:
        return format_mailbox(self.name, self.address)


def format_mailbox(name: str, address: str) -> str:
    """`Name <address>`, with the name quoted where it could otherwise be read as more addresses."""
    if not name:
        return address
    if re.search(r'[][()<>@,:;."\\]', name):
        name = '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'
    return f"{name} <{address}>"


def has_line_break(text: str) -> bool:
    return re.search(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", text) is not None


def parse_address(typed: str, field: str, channel: Channel | None = None) -> Address:
    """With no `channel`, whatever holds an @ is an email address."""
    if len(typed) > _MAX_TYPED_LENGTH:
        raise Problem("invalid_address", f"An address has at most {_MAX_TYPED_LENGTH} characters.", field)
    # Copying from a contact card or a web page brings invisible direction marks along.
    text = re.sub("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]", "", typed).strip()
    if has_line_break(text):
        raise Problem("invalid_address", "The address holds a line break or a control character.", field)
    if "\ufffd" in text:
        raise Problem("invalid_address", "A character in the address was lost to a wrong encoding.", field)
    if channel == "email" or (channel is None and "@" in text):
        return _parse_email(text, field)
    number = parse_number(text, field)
    return Address("sms", number.e164, region=number.region, premium=number.premium)


def normalised(reported: str) -> str:
    """An address from a provider, which may be one that we would not send to."""
    try:
        return parse_address(reported, "to").value
    except Problem:
        return reported


def parse_recipient(typed: str, field: str, channel: Channel | None = None) -> Address:
    """For an address to send to or to suppress: also refuses one that is well formed, but was garbled.

    Look-ups and erasure use `parse_address`, so that such an address can still be found if it is on record.
    """
    address = parse_address(typed, field, channel)
    if address.channel == "sms":
        if has_country_code_twice(address.value):
            raise Problem("invalid_address", "The number has its country code twice. Remove one.", field)
    elif cause := _garbling(address.value.rpartition("@")[0]):
        raise Problem("invalid_address", cause, field)
    return address


def _garbling(local_part: str) -> str | None:
    if escape := re.search(r"%(2b|20|27|40)", local_part):
        return f"The address holds {escape[0].upper()}, a URL's escape for {unquote(escape[0])!r}. Decode it."
    if "i\u0307" in local_part:
        return "The address holds İ, as a Turkish capital for i. Write it in lower case."
    if re.search("ã[\xa1-\xbf]|â€", local_part):
        return "A character in the address was changed by a wrong encoding. Retype it."
    for character in local_part:
        # Letters of any script are fine. Curly quotes, dashes, bullets, ligatures and wide letters are not.
        is_letter = unicodedata.category(character) in ("Ll", "Lo", "Mn", "Mc", "Nd") or character in "ー々"
        is_plain = unicodedata.normalize("NFKC", character) == character or character in "ำຳ"
        if not character.isascii() and not (is_letter and is_plain):
            return (
                f"The address holds {character!r} ({unicodedata.name(character, 'unnamed').lower()}), "
                "as word processors and PDFs write. Retype it with plain characters."
            )
    return None


def ascii_domain(domain: str) -> str:
    return idna.encode(domain, uts46=True).decode().lower()


def _parse_email(text: str, field: str) -> Address:
    name, text = "", text.rstrip(",; ")  # Mail programs end a copied address with a separator.
    if named := _DISPLAY_NAME.fullmatch(text):
        name, text = named["name"].strip(), named["address"].strip()
    if text.lower().startswith("mailto:"):
        text = unquote(text[len("mailto:") :], errors="backslashreplace")
    if named:
        if re.fullmatch(r'"([^"\\]|\\.)*"', name):
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        elif re.search(r"\S@\S+\.\S", name) and name.strip("'").lower() != text.lower():
            raise several_recipients(field)
    if text.count("@") > 1 and re.search(r"[,;\s]", text):
        raise several_recipients(field)
    try:
        local_part, domain = split_email(text)
    except ValueError as error:
        raise Problem("invalid_address", f"Not an email address: {error}", field) from None
    local = unicodedata.normalize("NFC", local_part.lower())
    spelling = f"{local_part}@{domain}" if local_part != local else None
    return Address("email", f"{local}@{domain}", name, spelling=spelling)


def parse_sender(typed: str, channel: Channel, field: str) -> str:
    """An SMS may also come from a name, a short code or a provider's own sender id."""
    if channel == "email":
        return parse_address(typed, field, "email").mailbox
    text = without_zero_fraction(typed.strip())
    if text.startswith("+"):
        if "(0)" in text:  # Only the country's numbering plan can say whether that 0 is dialled.
            return parse_number(text, field).e164
        digits = re.sub(r"[\s().-]", "", text)
        if re.fullmatch(r"\+[0-9]{3,15}", digits):
            return digits
    elif text and len(text) <= 40 and "@" not in text and not has_line_break(text):
        return text
    raise Problem("invalid_sender", "An SMS sender is a number, a short code or a short name.", field)
