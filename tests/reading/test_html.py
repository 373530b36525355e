import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from postbay.mail.reading import markup
from postbay.mail.reading.codes import find_codes
from postbay.mail.reading.compact import MAX_TEXT_CHARS, compact
from postbay.mail.reading.html_text import html_to_text, searchable_text
from postbay.mail.reading.reply import reply_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Title</h1><p>One\n two<br>three</p>", "Title\n\nOne two\nthree"),
        ("<div>a</div><div><br></div><div>b</div>", "a\n\nb"),
        ("<p class=MsoNormal>a</p><p class=MsoNormal>b</p><p class=MsoNormal>&nbsp;</p>c", "a\nb\n\nc"),
        ("<ul><li>a<li>b</ul><ol start=3><li>c<li>d</ol>", "- a\n- b\n3. c\n4. d"),
        ("<table><tr><th>Item<th>Price<tr><td>Tea<td><td>2 €</table>", "Item | Price\nTea | 2 €"),
        ("$19<sup>99</sup> on the 1<sup>st</sup>", "$19^99 on the 1st"),
        (
            '<s>Monday </s>Tuesday, <b style="text-decoration: line-through">$9</b>',
            "~~Monday~~ Tuesday, ~~$9~~",
        ),
        ("<pre><s>100</s> 19<sup>99</sup></pre>", "~~100~~ 19^99"),
        ("<pre>if a:\n    b</pre>", "if a:\n    b"),
        ("<b>in</b><i>line</i> <b>a</b> <b>b</b>", "inline a b"),
        ("1 < 2 &amp;&amp; &#x41; &#" + "9" * 5000 + ";", "1 < 2 && A \ufffd"),
        ('<a title="a > b">x</a>', "x"),
        ("<title>t</title><STYLE>p{}</STYLE><script>a<b</script><!-- <p>c -->x", "x"),
        ("<!--[if mso]>a<![endif]--><!--[if !mso]><!-->b<!--<![endif]-->", "b"),
        ("a&zwnj;&nbsp;&#847;&zwnj; b\u200b\U000e0041", "a b"),
        ("a" + "&zwnj;&nbsp;&zwj;&lrm;&rlm;" * 9 + "b", "a b"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("<p>a</p></body></html><p>list footer</p>", "a\n\nlist footer"),
    ],
    ids=lambda value: value[:30],
)
def test_html_reads_as_lines(html, text):
    assert html_to_text(html) == text


@pytest.mark.parametrize(
    "hidden",
    [
        "<div hidden>secret</div>",
        '<div style="DISPLAY : none !important"><p style="display:block">secret</div>',
        '<span style="visibility:hidden">secret</span>',
        '<span style="opacity:0.0">secret</span>',
        '<span style="font-size:0">secret</span>',
        '<span style="font-size:1px"><b style="font-size:100%">secret</b></span>',
        '<div style="max-height:0px;overflow:hidden">secret</div>',
        '<div style="position:absolute;left:-9999px">secret</div>',
        '<font color="#FFFFFF">secret</font>',
        '<span style="color:#123;background:#123">secret</span>',
        '<span style="color:transparent">secret</span>',
        '<style>/* c */ .a, .b{display:none}</style><div class="x b">secret</div>',
        "<div hidden><table><tr><td></div>secret</table></div>",
        '<div hidden><a href="https://example.com">secret</a><img alt=secret></div>',
        "<template>secret</template>",
    ],
)
def test_hidden_text_is_left_out(hidden):
    body = compact(None, f"<p>before</p>{hidden}<p>after</p>")
    assert (body.text, body.preheader, body.links) == ("before\n\nafter", None, [])


@pytest.mark.parametrize(
    "html",
    [
        '<div style="font-size:0px"><div style="font-size:13px">shown</div></div>',
        '<table bgcolor="#003366"><tr><td style="color:#fff">shown</td></tr></table>',
        '<style>@media (max-width:600px){.a{display:none}}</style><p class="a">shown</p>',
        '<style>.a{display:none}</style><p class="a" style="display:block">shown</p>',
        "<style>.b .a{display:none}</style><p class=a>shown</p>",
        '<p style="opacity:0.8;line-height:0;mso-hide:all">shown</p>',
        '<style>.a > p{font-size:14px}</style><div class=a style="font-size:0"><p>shown</p></div>',
        "<p hidden>unclosed<p>shown",
        '<div style="color:#fff;background-color:rgba(0,0,0,0.5)">shown</div>',
    ],
)
def test_text_that_a_person_sees_is_kept(html):
    assert html_to_text(html) == "shown"


def test_a_newsletter_becomes_text_links_and_counts():
    body = compact(
        "View this in your browser",
        '<div style="display:none">Spring news&nbsp;&zwnj;&nbsp;&zwnj;</div>'
        '<a href="https://example.com/"><img src="logo.png" alt="Example"></a>'
        '<p>Read <a href="https://example.com/a?x=1&amp;y=2&copy=3">the story</a> or '
        '<a href="https://example.com/">go home</a>. <a href="javascript:x()">No</a> \x010\x02</p>'
        '<p><a href="https://example.com/b">https://example.com/b</a></p><img width=1 height=1 src=t.gif>',
    )
    assert body.text == "Example [1]\n\nRead the story [2] or go home [1]. No 0\n\n[3]"
    assert body.links == [
        "https://example.com/",
        "https://example.com/a?x=1&y=2&copy=3",
        "https://example.com/b",
    ]
    assert (body.source, body.preheader, body.image_count, body.incomplete) == (
        "html",
        "Spring news",
        1,
        False,
    )


def test_urls_in_plain_text_become_numbers():
    body = compact(
        "See https://example.com/a_(b). Or (https://example.com/c) \n\n\n\nx<https://example.com/d>", None
    )
    assert (body.text, body.source) == ("See [1]. Or ([2])\n\nx[3]", "text")
    assert body.links == ["https://example.com/a_(b)", "https://example.com/c", "https://example.com/d"]


def test_html_without_text_gives_way_to_the_plain_part():
    assert compact("Hello", "<img src=a.png>").text == "Hello"
    assert compact(" \n", None).source == "none"


@pytest.mark.parametrize("plain", [None, " \n", "View this in your browser: https://example.com/1"])
def test_html_is_searched_when_the_plain_part_is_no_real_one(plain):
    html = (
        "<style>p{}</style><table><tr><TD>in<b>voice</b></TD><td>caf&eacute;<br>due</table><script>x</script>"
    )
    assert searchable_text(plain, html) == "invoice café due"


def test_a_real_plain_part_is_searched_as_it_is():
    assert searchable_text("Hello\nthere", "<p>Other</p>") == "Hello\nthere"
    assert searchable_text("My browser\ncrashed", "<p>My browser crashed</p>") == "My browser\ncrashed"


@pytest.mark.parametrize(
    "html",
    [
        "<div>" * 30_000,
        "<span>" * 20_000 + "</x>" * 20_000,
        "".join(f"<p><b id={n}></p>" for n in range(10_000)),
        "<a " + " ".join(f"a{n}=1" for n in range(50_000)) + ">",
        "<style>" + "{" * 100_000 + "</style>",
    ],
    ids=["nested", "stray end tags", "unclosed formatting", "attributes", "braces"],
)
def test_markup_that_is_quadratic_for_a_browser_is_read_in_full(html):
    body = compact(None, html + "end")
    assert (body.text, body.incomplete) == ("end", False)


def test_five_megabytes_of_html_are_read_in_full():
    row = f'<tr><td style="{"padding:0;" * 20}">Item</td><td>{"word " * 60}</td></tr>\n'
    body = compact(None, f"<table>{row * 10_000}</table>end")
    assert body.text.count("Item | word") == 10_000
    assert not body.incomplete


@pytest.mark.parametrize(
    ("text", "html"),
    [(None, "start" + "<!>" * markup.MAX_TAGS + "<p>end"), ("start" + " " * MAX_TEXT_CHARS + "end", None)],
    ids=["html", "text"],
)
def test_a_body_past_the_limits_says_so(text, html):
    body = compact(text, html)
    assert (body.text, body.incomplete) == ("start", True)


def test_one_layout_gives_the_text_with_and_without_links_and_pictures():
    html = (
        '<div>Hello</div><div><img alt="Logo"></div><ul><li><img alt="Star"></li></ul>'
        '<div><a href="https://a.example/">Shop</a> or <a href="https://b.example/">https://b.example/</a></div>'
    )
    body = compact(None, html)
    assert body.text == "Hello\nLogo\n- Star\nShop [1] or [2]"
    assert body.html_text == "Hello\nShop or https://b.example/"


def test_a_long_body_is_laid_out_once_for_all_of_its_pages():
    html = "<p>A line of a report.</p>" * 2000
    assert compact(None, html) is compact(None, html)
    assert compact(None, f"{html}End").text.endswith("End")


def test_generated_pages_show_the_words_that_a_conforming_parser_shows():
    chance = random.Random(1)
    shapes = [
        "<div{}>{}</div>",
        "<span{}>{}</span>",
        "<ul><li{}>{}<li></ul>",
        "<table><tr><td{}>{}<td></table>",
    ]

    def content(depth):
        if depth == 0:
            return f" w{chance.randrange(1000)} "
        inner = "".join(content(chance.randrange(depth)) for _ in range(3))
        return chance.choice(shapes).format(chance.choice(["", "", " hidden", " title='>'"]), inner)

    for _ in range(300):
        html = content(4)
        tree = LexborHTMLParser(html)
        assert searchable_text(None, html).split() == tree.text().split()
        while hidden := tree.css_first("[hidden]"):
            hidden.decompose()
        assert [word for word in html_to_text(html).split() if word[0] == "w"] == tree.text().split()


FRAGMENTS = [
    *"<>\"'=&;:/\n \x01\x02İ@",
    *(
        "<a href=http://x>",
        "</a>",
        "<blockquote type=cite>",
        "</blockquote>",
        "<pre>",
        "<td>",
        "<li>",
        "<ol>",
    ),
    *(
        "<style>",
        "</style>",
        "<!--",
        "-->",
        "<p hidden>",
        "&#1;",
        "1",
        "2026",
        "09:14",
        "wrote:",
        "From:",
        "--",
    ),
    *("code", "482913", "http://", "<a@example.com>", "On "),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=40).map("".join))
def test_anything_is_read_without_raising_and_nothing_is_emptied(text):
    for bodies in ((text, None), (None, text)):
        body = compact(*bodies)
        assert "\x01" not in body.text
        assert all(f"[{n}]" in body.text for n in range(1, len(body.links) + 1))
        assert isinstance(searchable_text(*bodies), str)
    assert len(find_codes(text, text)) <= 5
    assert bool(reply_text(text, None)) == bool(text.strip())
