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

from sendledger.templates.engine.numbers import (
    Exact,
    GivenDecimal,
    JoinedDigits,
    NumberText,
    as_text,
    decimal_of,
)
from sendledger.templates.engine.refusal import Refusal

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
_DIGITS = re.compile(r"[-\d\s]+")
_JOIN = "+"  # As a filter's name, which no template can spell.
_PLACEHOLDER = re.compile(r"%[-+ #0]*\d*(?:\.(\d+))?([a-zA-Z%])")


class MarkTextOperators(NodeTransformer):
    """Finds the operators that take a number as its text."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        """Makes `a in b` the test `a is in b`, since the sandbox cannot intercept the operator."""
        self.generic_visit(node)
        if len(node.ops) > 1 or node.ops[0].op not in ("in", "notin"):
            return node
        test = nodes.Test(node.expr, "in", [node.ops[0].expr], [], None, None, lineno=node.lineno)
        return test if node.ops[0].op == "in" else nodes.Not(test, lineno=node.lineno)

    def visit_Add(self, node: nodes.Add) -> nodes.Node:
        """A `+` beside text in quotes, as in `net + " " + tax`, joins whatever the values are."""
        self.generic_visit(node)
        if not any(map(self._is_text, (node.left, node.right))):
            return node
        return nodes.Filter(node.left, _JOIN, [node.right], [], None, None, lineno=node.lineno)

    @staticmethod
    def _is_text(node: nodes.Expr) -> bool:
        if isinstance(node, nodes.Const):
            return isinstance(node.value, str)
        if isinstance(node, nodes.Filter):
            return node.name in (_JOIN, "string")
        return isinstance(node, nodes.Concat)


def calculate(sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, str) or isinstance(right, str):
        if sign == "%" and isinstance(left, str) and decimal_of(left) is None:
            return left % _rounded_for(left, right)
        if sign == "+":
            text, other = (left, right) if isinstance(left, str) else (right, left)
            if isinstance(other, str):
                return _join_texts(left, right)
            if not _adds_to(text, other):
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
    if isinstance(value, JoinedDigits):
        return Refusal(
            "template_error",
            f"`+` joined two texts into {value!r:.60}, which the template then uses as a number. To add, "
            "send numbers, or write `a | int + b | int`.",
            "variables",
        )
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


def _join_texts(left: str, right: str) -> str:
    """Two texts are never added. Digits may be an area code and a number, but 1.50 and 2.50 are amounts."""
    if not all(_is_quantity(each) and not _CODE.fullmatch(each) for each in (left, right)):
        return left + right
    if _DIGITS.fullmatch(left) and _DIGITS.fullmatch(right):
        return JoinedDigits(left + right)
    raise Refusal(
        "template_error",
        f"{left!r} + {right!r} would join two amounts, since both are text. To add, send numbers such as "
        "1234.50, or write `a | float + b | float`. To join, write `a ~ b`.",
        "variables",
    )


def _adds_to(text: str, other: Any) -> bool:
    return _is_amount(text) if isinstance(other, Decimal) else isinstance(other, int | float)


def _is_amount(text: str) -> bool:
    return isinstance(text, NumberText) or (text == text.strip() and bool(_AMOUNT.fullmatch(text)))


def _is_quantity(text: str) -> bool:
    """A variable's digits, or any other amount. The digits in `"0" * 3` are the template's own padding."""
    return isinstance(text, NumberText | JoinedDigits) or (_is_amount(text) and not text.isdecimal())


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


@pass_environment
def _wordwrap(environment: Environment, value: Any, *rest: Any, **named: Any) -> str:
    return filters.do_wordwrap(environment, as_text(value), *rest, **named)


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
    "reverse": lambda value: filters.do_reverse(as_text(value) if isinstance(value, Decimal) else value),
    "round": _round,
    "sum": _sum,
    "wordwrap": _wordwrap,
}
TESTS: dict[str, Callable[..., bool]] = {
    "float": lambda value: isinstance(value, float | Decimal) and not isinstance(value, GivenDecimal),
    "in": lambda value, whole: (as_text(value) if isinstance(whole, str) else value) in whole,
    "string": lambda value: isinstance(value, str | GivenDecimal),
}
