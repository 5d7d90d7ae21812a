"""Keeps Jinja from reading CSS as its own syntax.

Minified CSS has `{#` wherever a block starts with an id, as in `@media print{#menu{display:none}}`. Jinja
would drop everything from there to the end of the next comment.
"""

import re

_PLAIN_BRACE = "{% raw %}{{% endraw %}"
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_JINJA_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_JINJA = re.compile(
    r"\{%[-+]?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|\{#.*?#\}"
    rf"""|\{{\{{(?:{_JINJA_STRING}|[^"'])*?\}}\}}|\{{%(?:{_JINJA_STRING}|[^"'])*?%\}}""",
    re.DOTALL,
)
_OPENING = r"\{[{%#]"
_IN_TEXT = re.compile(rf"{_OPENING}|<style(?=[\s>])", re.IGNORECASE)
_IN_STYLE = re.compile(rf"""{_OPENING}|</style|\\[^{{]|/\*|\*/|["'\n)]|url\((?!\s*["'])""", re.IGNORECASE)
_COMMENT_OR_STYLE_END = re.compile(r"#\}|</style", re.IGNORECASE)
_QUOTE_ENDS = {'"': '"', "'": "'", "/*": "*/", "url(": ")"}
_ID = r"\{#(?:-*[\w\\]|-*[^\x00-\x7f]|--|\{[{%])"
_ID_RULE = re.compile(rf"""(?={_ID})\{{#(?:\\.|\[(?:{_STRING}|[^\]"'])*\]|/\*.*?\*/|[^{{}}"'<])*+\{{""")
_BRACES = re.compile(rf"\\.|(?<!\w)(?:{_STRING})|/\*.*?\*/|url\([^\"')]*\)|\{{#\s.*?#\}}|[{{}}]", re.DOTALL)


def protect_css(source: str) -> str:
    """The same source, on the same lines, with each brace that belongs to CSS marked as plain text."""
    pieces, start = [], 0
    for brace in _css_braces(source):
        pieces += [source[start:brace], _PLAIN_BRACE]
        start = brace + 1
    return "".join([*pieces, source[start:]])


def _css_braces(source: str) -> list[int]:
    braces: list[int] = []
    at, in_style = 0, False
    quote_end = ""  # What ends the CSS string, comment or URL that we are in.
    while found := (_IN_STYLE if in_style else _IN_TEXT).search(source, at):
        token, start, at = found[0].lower(), found.start(), found.end()
        if token.startswith("{"):
            if _is_css(source, start, in_style, quote_end):
                braces.append(start)
                at = start + 1
            elif tag := _JINJA.match(source, start):
                at = tag.end()
        elif token.startswith("<"):
            in_style, quote_end = token == "<style", ""
        elif not quote_end:
            quote_end = _QUOTE_ENDS.get(token, "")
        elif token == quote_end or (token == "\n" and quote_end in "\"'"):
            quote_end = ""
        elif token == "/*" and quote_end == "*/":  # Its star may begin the end: `/* a /*/`.
            at -= 1
    return braces


def _is_css(source: str, at: int, in_style: bool, quote_end: str) -> bool:
    opening = source[at : at + 3]
    if not in_style:  # A part or a block may hold nothing but CSS, for a <style> that is elsewhere.
        return bool(_ID_RULE.match(source, at)) and _closes_as_css(source, at)
    if opening in ("{{{", "{{%", "{{#"):  # A block of CSS that starts with a tag.
        return True
    if quote_end:
        return _is_quoted_text(source, at, quote_end)
    if not re.match(_ID, source[at : at + 40]):
        return False
    if _closes_as_css(source, at):
        return True
    end = _COMMENT_OR_STYLE_END.search(source, at + 2)
    return not end or end[0] != "#}"


def _is_quoted_text(source: str, at: int, quote_end: str) -> bool:
    """Inside a CSS string, comment or URL, an opening that is not closed there is text."""
    end = source.find(quote_end, at + 2)
    inside = source[at + 2 : end if end >= 0 else None]
    if source[at + 1] == "#":
        # A comment may hold the quote, as in '{# don't #}'.
        return "#}" not in inside and not re.match(r"-?\s[^{}]*#\}", source[at + 2 : at + 500])
    if ("}}" if source[at + 1] == "{" else "%}") in inside:
        return False
    # So may a tag, as in "{{ font | default("Arial") }}".
    tag = _JINJA.match(source, at)
    return not (tag and inside and not re.search(r"[{}]|\*/", re.sub(_JINJA_STRING, "", tag[0][2:-2])))


def _closes_as_css(source: str, at: int) -> bool:
    """Whether the brace that matches this one is a plain `}`. A comment's would be `#}`."""
    depth = 1
    for found in _BRACES.finditer(source, at + 2):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if depth == 0:
            return source[found.start() - 1] != "#"
    return False
