"""The numbers that a template sees: exact decimals, and text that spells a number."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

from sendledger_contract.json_numbers import Spelled

_PLAIN_NUMBER = re.compile(r"\s*[-+]?[0-9]{1,40}(\.[0-9]{1,40})?\s*")


class JoinedDigits(str):
    """What `+` makes of the texts "100" and "19". It is no number: if one was wanted, 119 was meant."""


def decimal_of(value: Any) -> Decimal | None:
    """The plain `Decimal` for a number, or for text such as 1234.50. A float counts as what it prints."""
    if isinstance(value, JoinedDigits):
        return None
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return Decimal(value)
    return Decimal(value) if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value) else None


def _by_value(compare: Callable[[Any, Any], bool], kind: type[Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        # Codes such as "007" and "7" differ, so text equals text only when it is spelled the same.
        as_text = kind is str and isinstance(other, str) and compare in (operator.eq, operator.ne)
        if as_text or (number := decimal_of(other)) is None:
            return getattr(kind, f"__{compare.__name__}__")(self, other)
        return compare(decimal_of(self), number)

    return method


class Exact(Decimal):
    """Prints every digit, never with an exponent, and equals the float that has the same digits."""

    __eq__, __ne__ = _by_value(operator.eq, Decimal), _by_value(operator.ne, Decimal)
    __lt__, __le__ = _by_value(operator.lt, Decimal), _by_value(operator.le, Decimal)
    __gt__, __ge__ = _by_value(operator.gt, Decimal), _by_value(operator.ge, Decimal)

    def __hash__(self) -> int:
        return hash(float(self))

    def __str__(self) -> str:
        return f"{self:f}"

    __repr__ = __str__

    def __format__(self, specifier: str, context: Any = None, /) -> str:
        return super().__format__(specifier or "f")

    def __abs__(self) -> "Exact":
        return Exact(self.copy_abs())

    def __neg__(self) -> "Exact":
        return Exact(super().__neg__())

    def __index__(self) -> int:
        if self != int(self):
            raise TypeError(f"{self} is not a whole number")
        return int(self)


class GivenDecimal(Exact):
    """A caller's `Decimal`. A template may also use it as its text: `price[:-3]`, `"." in price`."""

    def __hash__(self) -> int:  # So that it finds its entry in a JSON object, whose keys are text.
        return hash(str(self))

    def __format__(self, specifier: str, context: Any = None, /) -> str:
        only_pads = re.fullmatch(r"(.?[<>^])?([1-9]\d*)?s?", specifier)
        return format(str(self), specifier) if only_pads else super().__format__(specifier)

    def __len__(self) -> int:
        return len(str(self))

    def __getitem__(self, index: int | slice) -> str:
        return str(self)[index]

    def __contains__(self, text: str) -> bool:
        return text in str(self)


class NumberText(str):
    """A variable such as "19.90". It is text, but is compared, sorted and calculated with by its value."""

    __eq__, __ne__ = _by_value(operator.eq, str), _by_value(operator.ne, str)
    __lt__, __le__ = _by_value(operator.lt, str), _by_value(operator.le, str)
    __gt__, __ge__ = _by_value(operator.gt, str), _by_value(operator.ge, str)
    __hash__ = str.__hash__

    def lower(self) -> Self:  # `sort`, `min` and `max` compare what this gives.
        return self


def for_template(value: Any) -> Any:
    """A request's variables, with their numbers in the types above."""
    if isinstance(value, dict):
        return {name: for_template(each) for name, each in value.items()}
    if isinstance(value, list):
        return [for_template(each) for each in value]
    if isinstance(value, Decimal):
        return Exact(value) if isinstance(value, Spelled) else GivenDecimal(value)
    return NumberText(value) if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value) else value


def as_text(value: Any) -> Any:
    """For where only text will do. Anything but an exact number, or a list of them, is left as it is."""
    if isinstance(value, list):
        return [as_text(each) for each in value]
    return str(value) if isinstance(value, Decimal) else value


def as_json(value: Any) -> Any:
    """What `tojson` writes for an exact number. Text keeps all of a `Decimal`'s digits in any reader."""
    if not isinstance(value, Decimal):
        raise TypeError(f"{value!r} cannot be written as JSON")
    return str(value) if isinstance(value, GivenDecimal) else float(value)
