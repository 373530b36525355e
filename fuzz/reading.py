"""HTML to text and quote stripping: nothing is invented, nothing unprintable shown, something is left."""

import re

from fuzz import text_of
from postbay.mail.reading.codes import find_codes
from postbay.mail.reading.compact import compact
from postbay.mail.reading.html_text import html_to_text, searchable_text
from postbay.mail.reading.quotes import without_history
from postbay.mail.reading.reply import reply_text

SEEDS = [
    b"<style>.a{display:none} @media x{#b{color:red}}</style><div class=a>hidden</div><h1>Code: 123456</h1>"
    b'<table><tr><td>a<td><a href="https://example.org/?a&amp;b">b<img alt=c src=d></a></table>'
    b'<ol start=3><li><p style="font-size:0;opacity:.5;color:#fff">e</ol><pre> f\n g</pre><!--[if mso]>h-->'
    b"<div class=gmail_quote>On 1 Jul 2025, a@example.org wrote:<blockquote type=cite>i<br>j</blockquote>",
    b"Yes.\n\nOn Tue, 1 Jul 2025 at 10:52, Support <a@example.org>\nwrote:\n> Well?\n>> So\n\n-- \nSales",
    b"See <https://example.org/(a)>.\n\n-----Original Message-----\nFrom: a@example.org\nSent: 1 July 2025\n"
    b"To: b@example.org\nSubject: c\n\nYour code is 12-34-56",
]
WORDS = [
    *("<div>", "</div>", "<br>", "<a href=", "</a>", "<li value=", "<td>", "<script>", "<title>", "<svg>"),
    *(
        "<textarea>",
        "<![CDATA[",
        "<!--",
        "-->",
        " hidden ",
        " style=",
        "height:",
        "rgb(",
        "!important",
        "1e9",
    ),
    *(
        "<pre>",
        "&#13;",
        "\x9b",
        "&#1;",
        "&#2;",
        "&#3;",
        "&#0;",
        "&#x110000;",
        "&#xd800;",
        "&nbsp;",
        "\x010\x02",
        "\u200c",
        "²",
        "٣",
    ),
    *("https://", "mailto:", "\n> ", " wrote:\n", "\nFrom: ", "Am 1.7.2025 schrieb ", "Forwarded message"),
]
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def check(data: bytes) -> None:
    text = text_of(data)
    _check_shown(html_to_text(text))
    assert b"\0" not in searchable_text(None, text).encode()
    for body in compact(None, text, "Re: a"), compact(text, None):
        _check_shown(body.text, body.preheader or "", *body.links)
        assert body.quoted_chars_removed >= 0 and len(set(body.links)) == len(body.links)
        assert all(code.isprintable() for code in find_codes(None, body.text))
    for subject in None, "Re: a":
        own = without_history(text, subject)
        assert bool(own.strip()) == bool(text.strip())
        remaining = iter(text.split())
        for kept in own.split():  # the sender's words in their order; dashes may glue history to the last
            assert any(word.startswith(kept) for word in remaining), kept
    assert without_history(text, "Fwd: a") == text
    assert bool(reply_text(text, None)) == bool(text.strip())


def _check_shown(*texts: str) -> None:
    for text in texts:
        text.encode()
        assert not _CONTROL.search(text), text
