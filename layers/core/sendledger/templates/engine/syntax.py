"""Reads a template's source without running it. The command uses this as well as the renderer."""

import re
from collections.abc import Iterator

from jinja2 import Environment, TemplateSyntaxError, meta, nodes

from sendledger.templates.engine.css import protect_css

FORMAT_FILTERS = ("money", "number", "date", "time", "datetime")
_USES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_RAW = re.compile(r"\{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}|\{#\s.*?#\}", re.DOTALL)
_HIDDEN = r"(?:</?[a-zA-Z][^<>]*>|[\u00ad\u200b-\u200f\u2060\ufeff])+"
# Tags that Jinja would not see, and so would send as they stand.
_DAMAGED_TAGS = {
    r"(?i)%7B%7B(?:%20|[\s+])*[a-z_][\w.]*(?:[\w.|+ ()]|%20|%7C)*%7D%7D": (
        "an editor has percent-encoded a tag. Write {{ and }} in place of %7B%7B and %7D%7D"
    ),
    rf"(?<!\{{)\{{{_HIDDEN}\{{(?![{{%#])[^{{}}]*\}}(?:{_HIDDEN})?\}}": (
        "an editor has put markup or an invisible character between the braces of {{. Type them again"
    ),
}
_MENDS = {
    r"unexpected char '[“”„‘’‚«»]'": "Use straight quotes inside a tag: an editor has curled these.",
    r"unexpected char '&'": 'Inside a tag, write < > " and spaces as they are, not as &lt; or &nbsp;, '
    "and `and` for &&.",
    r"unexpected char '[–—−]'": "Use a plain hyphen inside a tag: an editor has made it a dash.",
    r"unexpected char '\\u(?:20[06].|feff)'": "That is an invisible character. Type the tag again.",
    r"unexpected char '#'": "Jinja writes {% if name %} and {% for item in items %}, not {{#if}}.",
    r"Missing end of comment tag": "For a plain {#, write {{ '{#' }}.",
}

_parser = Environment(autoescape=True)
_parser.filters.update(dict.fromkeys(FORMAT_FILTERS, str))  # Only their names matter here.


def parse(source: str) -> nodes.Template:
    try:
        return _parser.parse(protect_css(source))
    except TemplateSyntaxError as error:
        for pattern, mend in _MENDS.items():
            if re.match(pattern, error.message or ""):
                raise TemplateSyntaxError(f"{error.message}. {mend}", error.lineno) from None
        raise


def variable_names(tree: nodes.Template) -> set[str]:
    return meta.find_undeclared_variables(tree)


def used_templates(tree: nodes.Template) -> dict[str, bool]:
    """Each name that it extends, includes or imports, and whether that template has to exist."""
    used: dict[str, bool] = {}
    for node in tree.find_all(_USES):
        assert isinstance(node, _USES)
        for name in _names(node.template):
            used[name] = used.get(name, False) or not getattr(node, "ignore_missing", False)
    return used


def _names(expression: nodes.Expr) -> Iterator[str]:
    match expression:
        case nodes.Const(value=str(name)):
            yield name
        case nodes.CondExpr(expr2=nodes.Expr() as otherwise):
            yield from _names(expression.expr1)
            yield from _names(otherwise)
        case _:
            raise TemplateSyntaxError(
                'name the other template in quotes, as in {% include "footer" %}, so that its version can '
                "be pinned",
                expression.lineno,
            )


def format_arguments(tree: nodes.Template) -> Iterator[tuple[str, str]]:
    """Each filter such as `money("EUR")` whose argument is spelled out, with that argument."""
    for each in tree.find_all(nodes.Filter):
        match [*each.args, *(keyword.value for keyword in each.kwargs)]:
            case [nodes.Const(value=str(argument))] if each.name in FORMAT_FILTERS:
                yield each.name, argument


def check_tags(source: str) -> None:
    outside_raw = _RAW.sub(lambda raw: "\n" * raw[0].count("\n"), source)
    for pattern, fault in _DAMAGED_TAGS.items():
        if found := re.search(pattern, outside_raw):
            raise TemplateSyntaxError(
                f"{fault}, or put {{% raw %}} around text that is meant so",
                outside_raw.count("\n", 0, found.start()) + 1,
            )


def check_blocks(tree: nodes.Template, used: list[nodes.Template]) -> None:
    """Jinja silently drops what a template that extends a layout says outside the layout's blocks."""
    extends = next((node for node in tree.body if isinstance(node, nodes.Extends)), None)
    if extends is None:
        return
    known = {block.name for each in used for block in each.find_all(nodes.Block)}
    called = {
        call.attr
        for each in (tree, *used)
        for call in each.find_all(nodes.Getattr)
        if isinstance(call.node, nodes.Name) and call.node.name == "self"
    }
    for node in _top_level(tree.body[tree.body.index(extends) + 1 :]):
        if isinstance(node, nodes.Block) and node.name not in known | called:
            has = ", ".join(sorted(known)) or "none"
            raise TemplateSyntaxError(f"the layout has no block {node.name!r}. It has: {has}", node.lineno)
        if isinstance(node, nodes.Include | nodes.CallBlock | nodes.FilterBlock) or _prints(node):
            raise TemplateSyntaxError(
                "after `extends`, only what is inside a {% block %} is used. Move this into one", node.lineno
            )


def _top_level(body: list[nodes.Node]) -> Iterator[nodes.Node]:
    for node in body:
        yield node
        if isinstance(node, nodes.If | nodes.For | nodes.With):
            yield from _top_level(list(node.iter_child_nodes(only=("body", "elif_", "else_"))))


def _prints(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Output) and any(
        not isinstance(each, nodes.TemplateData) or each.data.strip() for each in node.nodes
    )
