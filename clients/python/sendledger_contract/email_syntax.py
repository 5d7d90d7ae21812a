"""Whether text is an email address.

The service always has email-validator. The client may not, and its `Outbox` then checks only the outline.
"""

import re
from importlib.util import find_spec

import idna

_HAS_VALIDATOR = find_spec("email_validator") is not None
_WORD = r"[^\s.@<>()\[\]\\,;:\"]+"
_OUTLINE = rf"({_WORD}(?:\.{_WORD})*)@({_WORD}(?:\.{_WORD})*)"


def split_email(text: str) -> tuple[str, str]:
    """The part before the @, and the domain in ASCII. Raises `ValueError` with the cause."""
    if _HAS_VALIDATOR:
        from email_validator import validate_email  # It is slow to load, and most commands check no address.

        parsed = validate_email(text, check_deliverability=False, test_environment=True)
        return parsed.local_part, parsed.ascii_domain
    found = re.fullmatch(_OUTLINE, text)
    domain = idna.encode(found[2], uts46=True).decode() if found else ""
    if not found or ("." not in domain and domain != "test"):
        raise ValueError("It must look like ada@example.com.")
    return found[1], domain
