"""Numbers in JSON, read and written without losing a digit. The client and the renderer use this too."""

import json
import math
import re
import secrets
from collections.abc import Callable
from decimal import Decimal
from typing import Any

# A `Decimal` is written with a four-digit exponent (19.90E+0000), which no float has. That tells it from
# the int or float with the same digits.
_DECIMAL = r".*E[+-]\d{4}"
_FULL_FLOAT_DIGITS = 17


class Spelled(Decimal):
    """A plain JSON number, such as 19.90, that a float would print differently."""


def read_number(text: str) -> float | Decimal:
    """For `json.loads`, as its `parse_float`."""
    if re.fullmatch(_DECIMAL, text):
        return Decimal(text)
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"the number {text[:40]} is too large")
    if text == repr(number) or "e" in text.lower() or _is_float_in_full(Decimal(text), number):
        return number
    return Spelled(text)


def _is_float_in_full(written: Decimal, number: float) -> bool:
    """Some serializers write the float 19.9 as 19.899999999999999."""
    digits = len(written.as_tuple().digits)
    short = Decimal(repr(number))
    return (
        digits >= _FULL_FLOAT_DIGITS
        and written != short
        and len(short.as_tuple().digits) < _FULL_FLOAT_DIGITS - 1
        and written == Decimal(f"{number:.{digits}g}")
    )


def write_json(value: Any, default: Callable[[Any], Any] | None = None) -> str:
    """Compact JSON in which a `Decimal` is a number. `default` is as for `json.dumps`."""
    numbers: list[str] = []
    # `json` cannot write a number from its text, so a random word holds each one's place.
    placeholder = secrets.token_hex(16)

    def hold(other: Any) -> Any:
        if isinstance(other, Decimal) and other.is_finite():
            numbers.append(_written(other))
            return placeholder
        return (default or json.JSONEncoder().default)(other)

    text = json.dumps(value, separators=(",", ":"), default=hold)
    pieces = text.split(f'"{placeholder}"')
    return "".join(piece + number for piece, number in zip(pieces, [*numbers, ""], strict=True))


def _written(number: Decimal) -> str:
    if isinstance(number, Spelled):
        return f"{number:f}"
    digits, _, exponent = str(number).upper().partition("E")
    return f"{digits}E{int(exponent or 0):+05}"


def without_decimals(value: Any) -> Any:
    """A copy for ordinary JSON: each `Decimal` is its text, and each `Spelled` number a float."""
    if isinstance(value, dict):
        return {name: without_decimals(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_decimals(each) for each in value]
    if isinstance(value, Decimal):
        return float(value) if isinstance(value, Spelled) else str(value)
    return value
