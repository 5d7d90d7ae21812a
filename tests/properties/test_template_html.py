"""No CSS changes what a template says, and no value changes its markup, as html5lib reads it."""

import html5lib
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sendledger.templates.source import Source
from sendledger_contract.errors import Problem

seeded = settings(derandomize=True, max_examples=300, deadline=None)


def rendered(renderer, html, **variables):
    return renderer.render(Source({"html": html}), variables).get("html", "")


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


def several(part, between="", least=0):
    return st.lists(part, min_size=least, max_size=3).map(between.join)


gap = st.sampled_from(["", "", "", " ", "\n", "/* a */", "/*{#*/", "/* it's #} */"])
selector = several(
    st.sampled_from(["#main", "#a-b", "#\\31 0", "#é", "#-x", "#_", "p", ".c", "#a>b:hover", '#a[href="#"]']),
    ",",
    1,
)
declaration = st.sampled_from(
    [
        *("color:#fff", "width:100%", "#zoom:1", "--x:{#a}", "background:url(a.png#)", "fill:url(#g)"),
        *('content:"{#"', "content:'#}'", 'content:"{{"', 'content:"}}"', "content:'{%'", "content:'%}'"),
        *('content:"\\""', 'content:"{"', "content:'}'", "font-family:'A b'"),
    ]
)
rule = joined(selector, gap, "{", gap, several(declaration, ";"), "}")
opener = st.sampled_from(
    ["@media (max-width:600px)", "@media print", "@supports(display:grid)", "@layer a", ".a"]
)
rules = st.recursive(rule, lambda inner: joined(opener, gap, "{", gap, several(inner), "}"), max_leaves=6)
sheets = several(joined(gap, rules), least=1)


@seeded
@given(sheets, sheets, st.sampled_from(["<style>", '<STYLE type="text/css">', "<!--[if mso]><style\n>"]))
@example("@media (max-width:600px){#main{width:100%}}", "", "<style>")
def test_no_css_changes_what_a_template_says(renderer, first, second, tag):
    def page(code, comment):
        return f"{tag}{first}{comment}{second}</style><p>{code}</p>{comment}<style>{second}</style>{comment}."

    assert rendered(renderer, page("{{ code }}", "{# note #}"), code=7) == page("7", "")


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("{#brand#}a{b:c}{#- note -#} d{}", "a{b:c}d{}"),
        ("{#a{color:red}#}b{}", "b{}"),
        ("{# @media print{#a{color:red}} #}b{}", "b{}"),
        ("{#isn't used#}a{content:'x'}", "a{content:'x'}"),
        ("a{font:Bob's;color:{{ v }}}", "a{font:Bob's;color:red}"),
        ("a{color:{{ v }}}", "a{color:red}"),
        ("a{color:red{#or blue#}}", "a{color:red}"),
        ("@media print{#{{ v }}{top:0}}{# c #}", "@media print{#red{top:0}}"),
        ("a{{% if v %}top:0{% endif %}}b{{{ v }}:0}c{{# c #}}", "a{top:0}b{red:0}c{}"),
        ('a{font:"{{ w | default("A b") }}";b:url({{ v.upper() }})}', 'a{font:"A b";b:url(RED)}'),
        ("a{font:'{% if v == 'red' %}A{% endif %}'}/* {# c #}{{ v }} */", "a{font:'A'}/* red */"),
        ("{% raw %}@media print{#a{top:0}}{% endraw %}", "@media print{#a{top:0}}"),
        ("@media print{{ '{#' }}a{top:0}}", "@media print{#a{top:0}}"),
    ],
)
def test_tags_and_comments_inside_css_still_work(renderer, css, expected):
    assert rendered(renderer, f"<style>{css}</style>{{# end #}}", v="red") == f"<style>{expected}</style>"


def test_css_in_a_block_of_its_own_is_whole_too(renderer):
    css = "@media print{#a,#b{top:0}#c{top:1%}}"
    source = f"{{% set css %}}{css}{{% endset %}}<style>{{{{ css }}}}</style>Hi{{#a#}}{{#{{{{ old }}}}#}}"
    assert rendered(renderer, source) == f"<style>{css}</style>Hi"


def link_in(html):
    [link] = html5lib.parseFragment(html, namespaceHTMLElements=False).iter("a")
    return link.attrib


values = several(st.sampled_from([*" \t\n\f\"'`=<>/&;", "", "x", "onclick=go()", " id=y", "&#32;"]))


@seeded
@given(
    values,
    values,
    st.sampled_from(
        [
            "<a title={{ a }} rel={{ b }} id=z>",
            "<A TITLE = {{ a }}\nrel='{{ b }}' id=z>",
            '<a {% if 1 %}title={% endif %}{{ a }}{{ "" }} rel="{{ b }}" id=z>',
            "{% macro m(v) %}<a title={{ v }} rel={{ b }} id=z>{% endmacro %}{{ m(a) | trim }}",
            "{% set both %}title={{ a }} rel={{ b }}{% endset %}<a {{ both }} id=z>",
            "{% set v %}{{ a }}{% endset %}"
            "<!-- ' --><style>a<b{c:'}</style><a title={{ v }} rel={{ b }} id=z>",
            "<a title={{ a if a != 0 else ' ' }} rel={{ [b] | join(' ') }} id=z>",
            "<a title={% block t %}{{ a }}{% endblock %} rel={{ b }} id=z>",
        ]
    ),
)
def test_no_value_breaks_out_of_an_attribute(renderer, a, b, source):
    assert link_in(rendered(renderer, source, a=a, b=b)) == {"title": a, "rel": b, "id": "z"}


LINKS = [
    '<a href="{{ v }}">',
    "<a\nHREF={{ v }}>",
    "<a href='{{ v[:4] }}{{ v[4:] }}'>",
    '<a href="{{ v | safe }}">',
    "<a{{ {'href': v} | xmlattr }}>",
    '{% macro m(to) %}<a href="{{ to }}">{% endmacro %}{{ m(v) }}',
    '<!--[if mso]><v:roundrect href="{{ v }}"><![endif]-->',
    '<form action="{{ v }}">',
    '<iframe src="{{ v }}">',
]


@pytest.mark.parametrize("source", LINKS)
def test_a_variable_cannot_make_a_link_run_a_script(renderer, source):
    for url in (
        "javascript:go()",
        " JaVaScRiPt:go()",
        "\x01java\tscr\nipt:go()",
        "vbscript:go",
        "data:text/html,x",
    ):
        with pytest.raises(Problem) as refused:
            rendered(renderer, source, v=url)
        assert (refused.value.code, refused.value.field) == ("unsafe_link", "variables")
    for url in (
        "https://example.com/?q=javascript:x",
        "mailto:a@example.com",
        "shop://open",
        "data:image/png,x",
    ):
        assert url in rendered(renderer, source, v=url)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('<a href="javascript:void(0)">{{ v }}</a>', '<a href="javascript:void(0)">a b</a>'),
        ('<td class=x{{ " nowrap" if v }} title="{{ v }}">', '<td class=x nowrap title="a b">'),
        ("<td title={{ v | tojson }} {{ 'id=\"x\"' | safe }}>", '<td title="a b" id="x">'),
        ("1 < 2, x={{ v }}<script>a<b; x={{ v }}</script>", "1 < 2, x=a b<script>a<b; x=a b</script>"),
        ("{% set t %}{{ v }}!{% endset %}{{ t | length }} {{ t | urlencode }}", "4 a%20b%21"),
    ],
)
def test_markup_that_was_safe_is_left_alone(renderer, source, expected):
    assert rendered(renderer, source, v="a b") == expected
