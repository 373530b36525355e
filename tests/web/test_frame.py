import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from postbay.web.cleaner import clean
from tests.support.server import mail
from tests.web.samples import hostile_pieces, newsletter, png, with_picture
from tests.web.visitor import parsed, texts

REMOTE = "https://tracker.example"


@pytest.mark.parametrize("stories", [3, 200], ids=["small", "large"])
def test_a_newsletter_keeps_its_design_and_its_own_pictures(shared_server, operator, stories):
    picture = png(4, 4)
    email_id = shared_server.send(with_picture(newsletter(REMOTE, stories), picture))
    outer = operator.page(f"/emails/{email_id}")
    answer = operator.get(outer.css_first("iframe").attributes["src"])
    page, path = parsed(answer), f"/emails/{email_id}/files/0"
    assert page.body.attributes["bgcolor"] == "#f3ece2" and len(page.css("td.story")) == stories
    assert "table > tbody h2" in answer.text and f'url("{path}")' in answer.text
    assert [image.attributes.get("src") for image in page.css("img")] == [path, None]
    assert operator.get(path).content == picture
    assert (
        page.css_first("a").attributes.items() >= {"target": "_blank", "rel": "noopener noreferrer"}.items()
    )
    assert "Not shown" not in answer.text and not outer.css(".file")


def test_remote_pictures_load_only_when_asked(shared_server, operator):
    email_id = shared_server.send(mail(html=f'<img src="{REMOTE}/pixel">'))
    offer = operator.page(f"/emails/{email_id}").css_first(".notice a").attributes["href"]
    blocked = operator.get(f"/emails/{email_id}/html")
    loaded = operator.get(operator.page(offer).css_first("iframe").attributes["src"])
    assert (
        REMOTE not in blocked.text and "img-src 'self' data:;" in blocked.headers["content-security-policy"]
    )
    assert REMOTE in loaded.text
    for answer in blocked, loaded:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("sandbox") and "script" not in policy and "default-src 'none'" in policy


def test_a_picture_that_the_html_does_not_show_is_listed(shared_server, operator):
    email_id = shared_server.send(with_picture("<p>See the picture.", png(4, 4)))
    assert len(operator.page(f"/emails/{email_id}").css(".file")) == 1


def test_nothing_active_survives_in_any_order():
    pieces = [
        *hostile_pieces(REMOTE),
        "<style>",
        "</style>",
        "<!--",
        "-->",
        '<p title="',
        '">',
        "<math>",
        "<table>",
    ]
    choose = random.Random(7)
    for _ in range(300):
        page = LexborHTMLParser(clean("".join(choose.choices(pieces, k=8)), {}, False))
        assert not page.body.css("script, iframe, object, embed, link, meta, base, form, svg, math, video")
        for node in page.css("*"):
            for name, value in node.attributes.items():
                assert not name.startswith("on") and name not in ("src", "srcset", "background", "ping")
                assert name != "href" or value.startswith("https:")


def test_html_built_to_multiply_itself_is_refused_and_still_read_as_text(shared_server, operator):
    html = f'<p><b title="{"x" * 200_000}">' + "<p>word" * 250
    email_id = shared_server.send(mail(None, html=html))
    assert "too tangled" in operator.get(f"/emails/{email_id}/html").text
    assert texts(operator.page(f"/emails/{email_id}", tab="text"), ".text")[0].startswith("word word")
