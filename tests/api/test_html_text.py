"""The text part that is made from HTML."""

import pytest

from sendledger.intake.html_text import text_of


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<head><title>T</title><style>p{color:red}</style></head><p>a_b *c*<br>é &amp; 🎉",
            "a_b *c*\né & 🎉",
        ),
        ('<div style="DISPLAY: none">Preview</div><!--[if mso]>x<![endif]--><p>Hi', "Hi"),
        ("<table><tr><td><table><tr><td>Tea<td>€5<tr><td>Jam<td>€3</table></table>", "Tea €5\nJam €3"),
        ("<p>Code: <span>12</span><span>34</span>", "Code: 1234"),
        ('<a href=" https://a.example/x y\n">Go</a>', "Go ( https://a.example/x%20y )"),
        ('<a href="https://a.example/">https://a.example/</a>', "https://a.example/"),
        ('<a href="/?a=1&copy=2&amp;region=3">Go</a>', "Go ( /?a=1&copy=2&region=3 )"),
        ("<pre>&amp;lt;</pre><!-- & -->/?a&amp;region=1", "&lt;\n/?a&region=1"),
        ('<a href="mailto:a@b.co">a@b.co</a> <a href="#top">Top</a>', "a@b.co Top"),
        ('<a href="https://a.example/"><img src="cid:a" alt="Shop"></a>', "[Shop] ( https://a.example/ )"),
        ("<html><body>Hi</body></html><p>Unsubscribe</p>", "Hi\n\nUnsubscribe"),
        ('<?xml version="1.0" encoding="latin-1"?><meta charset="iso-8859-1"><p>é', "é"),
        ('<p style="margin-top:999999999px;padding-left:999999999px">Hi', "Hi"),
        ("<center>Your code</center><center>1234</center><section>10 minutes", "Your code\n1234\n10 minutes"),
        ("<dl><dt>Order<dd>17<dt>Items<dd>2</dl>Total<hr>5", "Order\n17\nItems\n2\nTotal\n5"),
        ('<o:p>Word</o:p><x"y>', "Word"),
    ],
)
def test_the_text_reads_as_the_page_does(html, text):
    assert text_of(html) == text


@pytest.mark.parametrize(
    "html", ["<!-- -->", "Start" + "<div>" * 5000 + "end", '<ol><li value="²">a'], ids=range(3)
)
def test_html_that_cannot_be_read_whole_gives_no_text(html):
    assert text_of(html) is None
