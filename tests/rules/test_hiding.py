"""The shapes of tokens and codes."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sendledger_contract.content import Attachment, Content
from sendledger_contract.hiding import hide_content, hide_text


def hide_html(html, codes=True):
    return hide_content(Content(html=html), codes=codes).html


@pytest.mark.parametrize(
    ("link", "shown"),
    [
        ("https://a.example/reset/MQ/cxk2ab-0123abcd/.", "https://a.example/reset/_/_/."),
        ("https://a.example/in?token=abc&next=%2F&lang=de", "https://a.example/in?token=_&next=_&lang=de"),
        ("https://a.example/in?token=abc&amp;u=QUJD==", "https://a.example/in?token=_&u=_"),
        ("https://a.example/#access_token=abc", "https://a.example/#access_token=_"),
        ("https://a.example/#/invite/blue-horse", "https://a.example/#/invite/_"),
        ("https://a.example/verify/481516", "https://a.example/verify/_"),
        ("https://a.example/r/xkcdfjwpa?Zx81Kq", "https://a.example/r/_?_"),
        ("(a.example/Zx81Kq)", "(a.example/_)"),
        ("<https://ada:secret@a.example/>", "<https://_@a.example/>"),
        ("shop://Zx81Kq", "shop://_"),
        ("https://a.example/?name=Ada Lovelace&t=abc", "https://a.example/?name=_ Lovelace&t=_"),
        ("https://a.example/?to=o'brien&t=abc", "https://a.example/?to=_&t=_"),
        ("Key: 3f2b8c1e-9a47-4d0b-8e55-1c2d3e4f5a6b", "Key: _"),
    ],
)
def test_a_links_tokens_are_hidden_for_good(link, shown):
    assert hide_text(link, codes=False).replace("[hidden]", "_") == shown


@pytest.mark.parametrize(
    "code",
    [
        *("4821", "481516", "481 516", "481-516-234", "48 15 16", "4 8 1 5", "481\xa0516", "４８１５１６"),
        *("BCDF-GHJK", "ABC-DEF", "KAMURE", "RTKVW", "ABED FACE", "x7k2p9", "G-481516", "aBcDeF"),
        "lake-moon-tree",
    ],
)
@pytest.mark.parametrize("words", ["{}", "Enter {}.", "验证码{}。", "Hello\n\n{}\n\nThanks"])
def test_a_code_is_hidden_while_it_may_work(words, code):
    assert hide_text(words.format(code), codes=True) == words.format("[hidden]")
    assert hide_text(words.format(code), codes=False) == words.format(code)


@pytest.mark.parametrize("words", ["Your code is {}", "Password: {}\nBye", "PIN:\n{}"])
def test_what_is_called_a_code_is_one_whatever_its_shape(words):
    assert hide_text(words.format("banana"), codes=True) == words.format("[hidden]")


@pytest.mark.parametrize(
    "words",
    [
        "Your sign-in code is listed below. Reply STOP to end the 30-day trial.",
        "ACME charged $1200 and 1499.00 EUR on 2031-03-04 at 10:30, or March 4, 2031. Call +12025550142.",
        "Choose a new password:\n\nhttps://shop.example/help",
        "See https://shop.example:8443/help/getting-started.html?page=2#returns or /accounts/password/reset/",
    ],
)
def test_ordinary_words_stay(words):
    assert hide_text(words, codes=True) == words


@pytest.mark.parametrize(
    "html",
    [
        "<td>4</td> <td>8</td> <td>1</td> <td>5</td>",
        "<b>481</b>&nbsp;<b>5</b>",
        "&#52;&#56;&#49;&#53;",
        '<img alt="4815"><!-- 4815 -->',
        "<a href='/in/4815x'>In</a>",
        "<a href=https://a.example/in?t=4815x>In</a>",
        '<a href="https:&#x2F;&#x2F;a.example&#x2F;in?t&#x3D;4815x">In</a>',
        '<a href="https://a.example/a b/4815x">In</a>',
        '<a title="a > b" href="https://a.example/in?t=4815x">In</a>',
        '<!--[if mso]><v:rect href="https://a.example/4815x"><![endif]-->',
        "<https://a.example/4815x>",
        "<style>a { background: url(https://a.example/4815x) }</style>",
    ],
)
def test_markup_does_not_shield_a_secret(html):
    shown = hide_html(html)
    assert "[hidden]" in shown
    assert not {"4", "8"} & set(shown), shown


def test_a_code_straight_after_a_host_is_hidden():
    assert "481516" not in hide_text("详见https://a.example，验证码481516", codes=True)


def test_markup_stays_as_it_was():
    html = (
        '<!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"><style>p { color: #112233 }</style>'
        '<td width=1200 style="color:#445566">Tom &amp; Zo&euml;<img src="data:image/png;base64,iVBOR/w0K">'
        '<a href="mailto:help@shop.example">Help</a> <a href="#top">Up</a>'
    )
    assert hide_html(html) == html


def test_headers_and_files_are_covered():
    files = [("4815.txt", "text/plain"), ("a.svg", "image/svg+xml"), ("a.pdf", "application/pdf")]
    attachments = tuple(Attachment(name, kind, 4, b"4815", "id") for name, kind in files)
    shown = hide_content(Content(headers={"X-Code": "4815"}, attachments=attachments), codes=True)
    assert (shown.headers, shown.attachments[0].filename) == ({"X-Code": "[hidden]"}, "[hidden].txt")
    assert [file.data for file in shown.attachments] == [b"[hidden]", b"[hidden]", b""]


PIECES = [
    "<b>",
    "<a href=",
    '"',
    "'",
    ">",
    "<",
    "://",
    "a.bc/",
    "?a=",
    "&#0;",
    "&#",
    ";",
    "1",
    "A",
    " ",
    "\0",
]


@given(st.lists(st.sampled_from([*PIECES, "code:", "-", "\n", "$", "@", "<style>"])).map("".join))
def test_any_markup_is_taken(html):
    assert hide_html("x" + html)


@pytest.mark.parametrize(
    "piece", [*PIECES, "1 ", "1.", "a-", "A ", "code ", "<a ", "a=", "<style>", ".a", "?a"]
)
def test_the_time_is_linear(piece):
    """Each of these would take minutes if a pattern started again from every place."""
    body = piece * (50_000 // len(piece))
    began = time.process_time()
    for start, end in (("", ""), ("code:", "x"), ("https://a.bc/", ""), ("<a ", ">"), ('<a href="', '">')):
        hide_html(start + body + end)
    assert time.process_time() - began < 3
