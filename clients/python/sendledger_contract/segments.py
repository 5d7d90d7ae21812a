"""How many billable parts a text takes (3GPP TS 23.038)."""

_GSM_BASIC = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_GSM_ESCAPED = frozenset("\f^{}\\[~]|€")
_GSM = _GSM_BASIC | _GSM_ESCAPED


def is_gsm(text: str) -> bool:
    return set(text) <= _GSM


def non_gsm_characters(text: str) -> list[str]:
    """Those that make the whole text UCS-2, each once, in order."""
    return [each for each in dict.fromkeys(text) if not is_gsm(each)]


def count_segments(text: str) -> int:
    if is_gsm(text):
        widths, alone, in_series = [2 if c in _GSM_ESCAPED else 1 for c in text], 160, 153
    else:
        widths, alone, in_series = [2 if ord(c) > 0xFFFF else 1 for c in text], 70, 67
    if sum(widths) <= alone:
        return 1
    # A two-unit character is never split over two parts.
    segments, used = 1, 0
    for width in widths:
        if used + width > in_series:
            segments, used = segments + 1, 0
        used += width
    return segments
