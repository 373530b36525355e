import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from postbay.testing.dns import DnsServer
from tests.support.senders import publish
from tests.support.server import mail, running


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    domains = ["postbay.test", "other.test"]
    with (
        DnsServer() as dns,
        running(tmp_path_factory.mktemp("list") / "data", dns, domains=domains) as server,
    ):
        publish(dns, "bank.example")
        server.emails = [
            server.receive(
                mail(from_="Orders@Shop.example", cc="team+a@partner.example", message_id="<1@shop>")
            ),
            server.receive(mail(from_="chief@bank.example")),
            server.receive(mail(from_="orders@shop.example"), to="sales+eu@other.test"),
            *(server.receive(mail()) for _ in range(4)),
        ]
        yield server


@pytest.fixture
def server(stocked):
    return stocked


def numbers(server, **filters):
    """Pages through the list two at a time."""
    ids, found, cursor = [email["id"] for email in server.emails], [], {}
    while cursor is not None:
        page = server.get("/emails", limit=2, **filters, **cursor)
        found += [ids.index(item["id"]) for item in page["items"]]
        cursor = page["cursor"] and {"cursor": page["cursor"]}
    return found


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, [0, 1, 2, 3, 4, 5, 6]),
        ({"status": "rejected"}, [1]),
        ({"status": "approved"}, [0, 2, 3, 4, 5, 6]),
        ({"from": "ORDERS@shop.example"}, [0, 2]),
        ({"from": "shop.example"}, []),
        ({"to": "team+a@partner.example"}, [0]),
        ({"to": "sales eu@other.test"}, [2]),
        ({"to": "sales@other.test"}, []),
        (
            {"to": "support@postbay.test", "from": "customer@sender.example", "status": "approved"},
            [3, 4, 5, 6],
        ),
        ({"message_id": "<1@shop>"}, [0]),
        ({"message_id": "1@shop"}, [0]),
        ({"agent_id": str(uuid.UUID(int=1))}, []),
        ({"processed_at_lte": "2200-01-01"}, []),
        ({"from": "' OR 1=1 --"}, []),
    ],
)
@pytest.mark.parametrize("sort", ["received_at", "-received_at", "-created_at", "processed_at"])
def test_each_filter_pages_in_each_order(server, filters, expected, sort):
    assert numbers(server, sort=sort, **filters) == (expected[::-1] if sort[0] == "-" else expected)


def test_an_inbox_or_a_domain_narrows_the_list(server):
    (domain,) = [one for one in server.get("/domains")["items"] if one["name"] == "postbay.test"]
    assert numbers(server, inbox_id=server.emails[2]["inbox_id"]) == [2]
    assert numbers(server, domain_id=domain["id"]) == [6, 5, 4, 3, 1, 0]


@pytest.mark.parametrize("time", ["received_at", "created_at"])
@pytest.mark.parametrize("sort", ["received_at", "created_at"])
def test_a_time_range_includes_both_ends(server, time, sort):
    ends = {f"{time}_gte": server.emails[2][time], f"{time}_lte": server.emails[4][time]}
    assert numbers(server, sort=sort, **ends) == [2, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"limit": 101}, "limit"),
        ({"status": "lost"}, "status"),
        ({"inbox_id": "7"}, "inbox_id"),
        ({"sender": "a@b"}, "it takes"),
        ({"cursor": "%%"}, "cursor"),
        ({"since": "yesterday"}, "cursor"),
        ({"since": "start", "sort": "created_at"}, "sort"),
        ({"received_at_gte": "soon"}, "received_at_gte"),
        ({"to": "a\0"}, "NUL"),
    ],
)
def test_a_bad_argument_is_named(stocked, arguments, named):
    response = stocked.api.get("/emails", params=arguments)
    assert response.status_code == 422
    assert named in response.json()["error"]["message"]


def test_following_since_skips_nothing_while_mail_arrives(start_server):
    server, seen, cursor = start_server(), [], "start"
    with ThreadPoolExecutor(6) as senders:
        sends = [senders.submit(server.send, mail()) for _ in range(60)]
        while True:
            finished = all(send.done() for send in sends)
            page = server.get("/emails", since=cursor, limit=7)
            seen, cursor = seen + [item["id"] for item in page["items"]], page["cursor"]
            if finished and not page["items"]:
                break
    assert sorted(seen) == sorted(send.result() for send in sends)
