"""What escaping alone does not stop in HTML: a value that ends an unquoted attribute, or is a script's URL.

Both are judged on the output, where layouts, parts, macros and branches have all had their effect.
"""

import html
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from jinja2 import nodes
from jinja2.visitor import NodeTransformer
from markupsafe import Markup

from sendledger.templates.engine.refusal import Refusal

_VALUE = "\0"  # Stands for a variable's value while the markup around it is read.
_SPACE = "\t\n\f\r "
_ATTRIBUTE = (
    rf"(?P<name>[^{_SPACE}/>][^{_SPACE}/>=]*+)"
    rf"""(?:[{_SPACE}]*+=[{_SPACE}]*+(?:"(?P<double>[^"]*+)"?|'(?P<single>[^']*+)'?|(?P<bare>[^{_SPACE}>]*+)))?"""
)
_MAYBE_UNQUOTED = re.compile(rf"""=[{_SPACE}]*+(?!["'])[^{_SPACE}>{_VALUE}]*+{_VALUE}""")
_ATTRIBUTES = re.compile(_ATTRIBUTE)
_TAG_OR_COMMENT = re.compile(
    rf"<!--(?:-?>|(?P<comment>.*?)(?:--!?>|\Z))"
    rf"|<(?P<tag>[a-zA-Z{_VALUE}][^{_SPACE}/>]*+)(?P<attributes>(?:[{_SPACE}/]|{_ATTRIBUTE})*+)",
    re.DOTALL,
)
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}|\Z", re.IGNORECASE) for name in ("script", "style", "textarea", "title")
}
_LINKS = frozenset(("href", "xlink:href", "action", "formaction"))
_SOURCES = frozenset(("src", "data", "background", "poster", "cite", "longdesc"))
_SCRIPT = re.compile(r"javascript:|vbscript:|data: *(?:text/html|application/xhtml)", re.IGNORECASE)
_SCRIPT_WHEN_OPENED = re.compile(r"data: *(?:image/svg|text/xml|application/xml)", re.IGNORECASE)
_MAYBE_SCRIPT = re.compile("script:|data:")
_SPACE_ENTITIES = {ord(space): f"&#{ord(space)};" for space in _SPACE}
_CONTROLS = re.compile(r"[\x00-\x1f]+")


class MarkOwnText(NodeTransformer):
    """Makes an `if` block of `{{ " nowrap" if wide }}`, so that its words count as the template's own."""

    def visit_Output(self, node: nodes.Output) -> list[nodes.Node]:
        statements: list[nodes.Node] = []
        for is_choice, group in groupby(node.nodes, lambda each: isinstance(each, nodes.CondExpr)):
            printed = list(group)
            statements += map(self._statement, printed) if is_choice else [nodes.Output(printed)]
        return [each.set_lineno(node.lineno) for each in statements]

    def _statement(self, printed: nodes.Expr) -> nodes.Node:
        if not isinstance(printed, nodes.CondExpr):
            return nodes.Output([printed])
        otherwise = [self._statement(printed.expr2)] if printed.expr2 else []
        return nodes.If(printed.test, [self._statement(printed.expr1)], [], otherwise)


class Joiner:
    """Joins the pieces of one rendering. Jinja gives a template's own text as `str`, a value as `Markup`."""

    def __init__(self) -> None:
        self._captured: dict[str, list[str]] = {}  # What each macro or `set` block was joined from.

    def __call__(self, given: Iterable[str]) -> str:
        pieces = [each for piece in given for each in self._taken_apart(piece)]
        outline = "".join(_VALUE if self._is_value(each) else each.replace(_VALUE, "?") for each in pieces)
        unquoted = {
            at: found
            for found in _attributes(outline if _MAYBE_UNQUOTED.search(outline) else "")
            if _VALUE in (found["bare"] or "")
            for at in range(*found.span("bare"))
        }
        joined = "".join(self._contained(pieces, outline, unquoted) if unquoted else pieces)
        if joined and len(pieces) > 1:
            self._captured[joined] = pieces
        return joined

    def _taken_apart(self, piece: str) -> list[str]:
        return self._captured.get(piece, [piece]) if isinstance(piece, Markup) else [piece]

    @staticmethod
    def _is_value(piece: str) -> bool:
        # An escaped value has none of these characters, so a piece that has one is trusted markup.
        return isinstance(piece, Markup) and not re.search("[<>\"']", piece)

    def _contained(
        self, pieces: list[str], outline: str, unquoted: dict[int, re.Match[str]]
    ) -> Iterator[str]:
        at, empty = 0, True  # Whether the attribute's value is empty so far.
        for piece in pieces:
            if not self._is_value(piece):
                at += len(piece)
                yield piece
                continue
            if attribute := unquoted.get(at):
                start, end = attribute.span("bare")
                empty = not piece and (at == start or (empty and not outline[start:at].strip(_VALUE)))
                # With no value, the attribute would take the next one for its own.
                swallows = empty and at + 1 == end and outline[end : end + 1] != ">"
                piece = '""' if swallows else str(piece).translate(_SPACE_ENTITIES)
            at += 1
            yield piece


def check_links(page: str, sources: Collection[str]) -> None:
    """Refuses a URL that runs a script, unless the template itself spells the whole of it."""
    if not _MAYBE_SCRIPT.search(_CONTROLS.sub("", html.unescape(page)).lower()):
        return  # Far quicker than reading every tag.
    for found in _attributes(page):
        name = found["name"].lower()
        if name not in _LINKS and name not in _SOURCES:
            continue
        typed = found["double"] or found["single"] or found["bare"] or ""
        url = _CONTROLS.sub("", html.unescape(typed)).strip()
        script = _SCRIPT.match(url) or (name in _LINKS and _SCRIPT_WHEN_OPENED.match(url))
        if script and not any(found[0] in source for source in sources):
            raise Refusal(
                "unsafe_link",
                f"A variable makes `{name}` a {script[0].lower()} URL, which can run a script. "
                "Give an https: URL.",
                "variables",
            )


def _attributes(page: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    stop = len(page) if end is None else end
    while found := _TAG_OR_COMMENT.search(page, start, stop):
        start = found.end()
        if found["comment"] and end is None:  # Outlook reads the markup in <!--[if mso]> comments.
            yield from _attributes(page, *found.span("comment"))
        elif found["tag"]:
            yield from _ATTRIBUTES.finditer(page, *found.span("attributes"))
            raw_text_end = _RAW_TEXT_ENDS.get(found["tag"].lower())
            if raw_text_end and (closing := raw_text_end.search(page, start, stop)):
                start = closing.start()
