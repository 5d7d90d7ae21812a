"""A template's operators, and the filters that calculate. They work in decimal, so 0.1 + 0.2 is 0.3."""

import decimal
import math
import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import Any

from jinja2 import Environment, filters, nodes, pass_environment
from jinja2.visitor import NodeTransformer

from sendledger.templating.numbers import Exact, NumberText, as_text, decimal_of
from sendledger.templating.refusal import Refusal

# Halves round away from zero, as on an invoice.
CONTEXT = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_FLOAT_DIGITS = 15  # A float with more has been rounded, as a third is.
_ROUNDINGS = {"common": decimal.ROUND_HALF_UP, "ceil": decimal.ROUND_CEILING, "floor": decimal.ROUND_FLOOR}
_CURRENCY = r"(?:[$¢£¥\u20a0-\u20bf]|[A-Z]{3}\s|\s[A-Z]{3})"
_AMOUNT = re.compile(
    rf"\s*[-−(]?{_CURRENCY}?\s*-?(?:\d+(?:[,.'’\s]\d{{2,3}})*(?:[,.]\d+)?|[,.]\d+)\s*{_CURRENCY}?[%)]?\s*"
)
_CODE = re.compile(r"\+\d*|0\d+")  # The start of a phone number, or digits that are no quantity.
_JOIN = "+"  # As a filter's name, which no template can spell.
_PLACEHOLDER = re.compile(r"%[-+ #0]*\d*(?:\.(\d+))?([a-zA-Z%])")


class MarkJoins(NodeTransformer):
    """A `+` beside text in quotes, as in `net + " " + tax`, joins whatever the values are."""

    def visit_Add(self, node: nodes.Add) -> nodes.Node:
        self.generic_visit(node)
        if not any(map(self._is_text, (node.left, node.right))):
            return node
        return nodes.Filter(node.left, _JOIN, [node.right], [], None, None, lineno=node.lineno)

    @staticmethod
    def _is_text(node: nodes.Expr) -> bool:
        if isinstance(node, nodes.Const):
            return isinstance(node.value, str)
        return isinstance(node, nodes.Concat) or (isinstance(node, nodes.Filter) and node.name == _JOIN)


def calculate(sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        if sign == "%" and isinstance(left, str) and decimal_of(left) is None:
            return left % _rounded_for(left, right)
        if sign == "+" and _joins(left, right):
            return _join(left, right)
        if sign == "*" and (_repeats(left, right) or _repeats(right, left)):
            return left * right
        left, right = operand(left), operand(right)
    fractional = isinstance(left, float | Decimal) or isinstance(right, float | Decimal)
    if not (
        fractional and isinstance(left, int | float | Decimal) and isinstance(right, int | float | Decimal)
    ):
        return OPERATORS[sign](left, right)
    result = (
        None if is_rounded(left) or is_rounded(right) else _exactly(sign, _decimal(left), _decimal(right))
    )
    if result is None:
        return OPERATORS[sign](float(left), float(right))
    return Exact(result) if isinstance(left, Decimal) or isinstance(right, Decimal) else float(result)


def operand(value: Any) -> Any:
    """Text as the number that it spells."""
    if not isinstance(value, str):
        return value
    number = decimal_of(value)
    if number is None:
        raise not_a_number(value)
    return Exact(number) if "." in value else int(number)


def not_a_number(value: Any) -> Refusal:
    return Refusal(
        "template_error",
        f"The template uses {value!r:.60} as a number. Send a number such as 1234.50, with no currency or "
        "thousands separator. To join text, use ~.",
        "variables",
    )


def is_rounded(number: Any) -> bool:
    return isinstance(number, float) and (
        not math.isfinite(number) or len(Decimal(repr(number)).normalize().as_tuple().digits) > _FLOAT_DIGITS
    )


def _decimal(number: float | Decimal) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


def _exactly(sign: str, left: Decimal, right: Decimal) -> Decimal | None:
    """None if the result has no end, or no value."""
    with decimal.localcontext(CONTEXT) as context:
        context.traps[decimal.Inexact] = True
        try:
            if sign in ("//", "%"):  # Decimal's own would round towards zero, unlike int's and float's.
                whole = Decimal(Fraction(left) // Fraction(right))
                result = whole if sign == "//" else left - whole * right
            else:
                result = OPERATORS[sign](left, right)
        except ArithmeticError:
            return None
    return result or result.copy_abs()  # Never -0.00.


def _join(left: Any, right: Any) -> Any:
    return as_text(left) + as_text(right)


def _joins(left: Any, right: Any) -> bool:
    """Whether `+`, with text on at least one side, means to join and not to add."""
    if not (isinstance(left, str) and isinstance(right, str)):
        text, other = (left, right) if isinstance(left, str) else (right, left)
        if isinstance(other, Decimal):
            return not _is_amount(text)
        return not isinstance(other, int | float)
    if not all(_is_amount(each) and not _CODE.fullmatch(each) for each in (left, right)):
        return True
    if not (_is_quantity(left) and _is_quantity(right)):
        return True
    if left.strip(" -").isdecimal() and right.strip(" -").isdecimal():
        raise Refusal(
            "template_error",
            f"{left!r} + {right!r} could add or join, since both are text. To add, send numbers or write "
            "`a | int + b | int`. To join, write `a ~ b`.",
            "variables",
        )
    return False


def _is_amount(text: str) -> bool:
    return isinstance(text, NumberText) or (text == text.strip() and bool(_AMOUNT.fullmatch(text)))


def _is_quantity(text: str) -> bool:
    """A variable's digits, or any other amount. The digits in `"0" * 3` are the template's own padding."""
    return isinstance(text, NumberText) or (_is_amount(text) and not text.isdecimal())


def _repeats(text: Any, times: Any) -> bool:
    return isinstance(text, str) and not isinstance(times, str) and not _is_quantity(text)


def _rounded_for(pattern: str, values: Any) -> Any:
    """`%.2f` would make a float of an exact 2.675, and then round it down."""
    given = values if isinstance(values, tuple) else (values,)
    places = [found for found in _PLACEHOLDER.findall(pattern) if found[1] != "%"]
    if len(places) != len(given) or isinstance(values, dict):
        return values
    return tuple(
        _round(operand(value), int(digits or 6))
        if kind == "f" and isinstance(value, float | Decimal | NumberText)
        else value
        for (digits, kind), value in zip(places, given, strict=True)
    )


def _round(value: Any, precision: int = 0, method: Any = "common") -> Any:
    value = operand(value)
    # A float holds 2.5 exactly, and Jinja rounds that to even. It only comes near to 2.675.
    inexact = isinstance(value, float) and not is_rounded(value) and _decimal(value) != Decimal(value)
    if method not in _ROUNDINGS or not (inexact or isinstance(value, Decimal)):
        return filters.do_round(value, precision, method)
    rounded = _decimal(value).quantize(Decimal(1).scaleb(-precision), _ROUNDINGS[method])
    return float(rounded) if inexact else Exact(rounded)


@pass_environment
def _sum(environment: Environment, items: Iterable[Any], attribute: Any = None, start: Any = 0) -> Any:
    if attribute is not None:
        items = map(filters.make_attrgetter(environment, attribute), items)
    return reduce(lambda total, item: calculate("+", total, operand(item)), items, start)


def _format(pattern: Any, *values: Any, **named: Any) -> str:
    return filters.do_format(pattern, *_rounded_for(str(pattern), values), **named)


def _converting(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's `int` and `float` give 0 for an amount that they cannot read, such as 19,90."""

    def converted(value: Any, *default: Any, **options: Any) -> Any:
        unread = isinstance(value, str) and _AMOUNT.fullmatch(value) and convert(value, None) is None
        if unread and not default and not options:
            raise not_a_number(value)
        return convert(value, *default, **options)

    return converted


FILTERS: dict[str, Callable[..., Any]] = {
    _JOIN: _join,
    "abs": lambda value: abs(operand(value)),
    "float": _converting(filters.do_float),
    "format": _format,
    "indent": lambda value, *rest, **named: filters.do_indent(as_text(value), *rest, **named),
    "int": _converting(filters.do_int),
    "round": _round,
    "sum": _sum,
}
