import random

import pytest

from postbay.storage import leads
from postbay.testing.dns import DnsServer
from tests.support.server import mail, running

MAIL = {
    "order": mail(
        "Your order A-1234-56 ships to the Café on Hauptstraße.", from_="Orders <no.reply@shop.example>"
    ),
    "html": mail(
        None, html="<style>.unseen{}</style><p>Quar<b>terly</b></p><p>report</p>", subject="Numbers"
    ),
    "file": mail("See the order inside.", files=[("Budget_2027.xlsx", "application/zip", b"PK")]),
    "japanese": mail("来週は東京都庁で2027年度の会議があります。", subject="ｶｲｷﾞ"),
    "chinese": mail("请确认您的订单已经发货", cc="team@partner.example"),
    "greek": mail("ΟΔΌΣ Łódź İstanbul — Привет, Acme™ soft\u00adhyphen", subject="Order order"),
    "long": mail("filler " * 2000 + "the néedle is here " + "padding " * 500),
}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with DnsServer() as dns, running(tmp_path_factory.mktemp("search") / "data", dns) as server:
        server.names = {server.send(raw): name for name, raw in MAIL.items()}
        yield server


def found(server, **arguments):
    return [server.names[email_id] for email_id in server.ids("/emails/search", **arguments)]


@pytest.mark.parametrize("few", [2000, 2])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ORDER", "greek file order"),
        ("cafe hauptstrasse", "order"),
        ("CAFE\u0301", "order"),
        ("A-1234-56", "order"),
        ("#A-1234-57", ""),
        ("no.reply@shop.example", "order"),
        ("from:shop.example order", "order"),
        ("from: orders", "order"),
        ("to:team@partner.example", "chinese"),
        ("subject:order", "greek"),
        ('"order inside"', "file"),
        ("“inside order”", ""),
        ('"order inside', "file"),
        ("order -cafe -subject:order", "file"),
        ("-order -filler -订单", "japanese html"),
        ("quarterly report", "html"),
        ("quart*", "html"),
        ("unseen", ""),
        ("budget_2027.xlsx", "file"),
        ("order has:attachment", "file"),
        ("order -has:attachment after:2020/1/2", "greek order"),
        ("order before:2020-01-02", ""),
        ("東京", "japanese"),
        ("都庁で2027年", "japanese"),
        ("庁", "japanese"),
        ("東都", ""),
        ("カイギ", "japanese"),
        ("订单", "chinese"),
        ("οδος lodz istanbul привет acme softhyphen", "greek"),
        ('order "OR" NEAR(a b) scope:x', ""),
        ("order AND cafe", "order"),
        ("cc:team@partner.example", "chinese"),
    ],
)
def test_a_query_finds_the_same_emails_and_conversations(stocked, monkeypatch, few, query, expected):
    monkeypatch.setattr(leads, "FEW", few)
    assert found(stocked, q=query) == found(stocked, q=query, sort="-created_at") == expected.split()
    threads = [one["thread_id"] for one in stocked.get("/conversations", search=query)["items"]]
    assert threads == [one["thread_id"] for one in stocked.get("/emails/search", q=query)["items"]]


def test_words_combine_with_the_other_filters(stocked):
    assert found(stocked, subject="order") == ["greek"]
    assert found(stocked, body="order", has_attachment=False) == ["order"]
    assert found(stocked, q="order", **{"from": "no.reply@shop.example"}) == ["order"]
    assert found(stocked, q="order", sender_verified=True) == []


def test_relevance_puts_a_subject_first_and_pages(stocked):
    page = stocked.get("/emails/search", q="order", sort="relevance", limit=1)
    assert stocked.names[page["items"][0]["id"]] == "greek"
    assert sorted(found(stocked, q="order", sort="relevance", cursor=page["cursor"])) == ["file", "order"]


def test_the_snippet_shows_the_match(stocked):
    (email,) = stocked.get("/emails/search", q="needle")["items"]
    assert email["snippet"].startswith("…filler ")
    assert "the néedle is here" in email["snippet"]


def test_a_snippet_spends_no_room_on_padding_or_long_links(server):
    server.send(mail("Sale" + " \u200c\u200e\u200f" * 100 + f" (https://example.com/{'a' * 300}) Half price"))
    assert server.get("/emails")["items"][0]["snippet"] == "Sale (https://example.com/…) Half price"


def test_facets_count_every_match_not_only_the_page(stocked):
    facets = stocked.get("/emails/search", q="order", limit=1, include_facets=True)["facets"]
    assert (facets["total"], facets["status"]) == (3, [{"value": "approved", "count": 3}])
    assert facets["has_attachment"] == [{"value": False, "count": 2}, {"value": True, "count": 1}]


@pytest.mark.parametrize(
    ("query", "named"),
    [("before:monday", "date"), ("has:wings", "has:attachment"), ("?!", "letters"), ("a OR b", "OR")],
)
def test_a_query_that_cannot_be_meant_says_why(stocked, query, named):
    response = stocked.api.get("/emails/search", params={"q": query})
    assert response.status_code == 422
    assert named in response.json()["error"]["message"]


def test_whatever_is_typed_is_a_query_or_a_clear_error(stocked):
    pieces = [
        *"\"'“-*:^(){}\\ %_é東京ß¼℀\u0301\ue000😀",
        "from:",
        "has:",
        "after:",
        "AND",
        "NOT",
        "order",
        "9999",
    ]
    choose = random.Random(1)
    for _ in range(300):
        query = "".join(choose.choices(pieces, k=choose.randint(1, 8)))
        assert stocked.api.get("/emails/search", params={"q": query}).status_code in (200, 422), query


def test_a_message_is_found_as_soon_as_its_250_was_sent(server):
    for number in range(20):
        assert [server.send(mail(f"word{number}"))] == server.ids("/emails/search", q=f"word{number}")
