"""Telling a dead address from a passing refusal, by what the receiving mail server said."""

import re

# A reply code, or an enhanced status (RFC 3463) that is not part of an IP address or a date.
_CODE = re.compile(
    r"^(?:smtp;\s*)?([45]\d\d)(?![\w.])|(?<![\w.])([45]\.[0-7]\.\d{1,3})(?!\.?\d)", re.IGNORECASE
)
_DEAD_STATUS = re.compile(r"5\.1\.([1236]|10)|5\.2\.1")
_DEAD_WORDS = re.compile(
    r"(?i)no such (user|mailbox|recipient)|(user|recipient|mailbox) (is )?(unknown|not found|disabled)"
    r"|(unknown|invalid) (user|recipient|mailbox)|does(n't| not) (exist|have an? .*account)"
)
# A full mailbox, or a fault of the sender, the message, the receiving system or its policy.
_PASSING_STATUS = re.compile(r"552|5\.1\.[78]|5\.2\.[23]|5\.4\.7|5\.[3567]\.\d+")
_PASSING_WORDS = re.compile(
    r"(?i)(block|black|deny) ?list|listed|blocked|reputation|spam|policy|quota|try again"
)
# Nobody would give these as their own reason for an entry, so they need no code beside them.
_CERTAINLY_PASSING = re.compile(
    r"(?i)(mail|in)box (is )?full|full (mail|in)box|over ?quota|quota exceeded|out of storage"
    r"|blocked using|spamhaus|spamcop|\b(dnsbl|rbl)\b|\bip\b.{0,40}(listed|blocked)|listed ip|error dialing"
)


def is_reply(cells: list[str]) -> bool:
    return bool(_codes(cells))


def is_passing(cells: list[str], *, unless_dead: bool) -> bool:
    """With `unless_dead`, every refusal is, except one that says that the address is dead."""
    codes, text = _codes(cells), " ".join(cells)
    if codes and all(code.startswith("4") for code in codes):
        return True
    if _DEAD_WORDS.search(text):
        return False
    if _CERTAINLY_PASSING.search(text):
        return True
    if any(map(_DEAD_STATUS.fullmatch, codes)):
        return False
    return bool(
        codes and (unless_dead or any(map(_PASSING_STATUS.fullmatch, codes)) or _PASSING_WORDS.search(text))
    )


def _codes(cells: list[str]) -> list[str]:
    return [found[1] or found[2] for cell in cells for found in _CODE.finditer(cell)]
