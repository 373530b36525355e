import itertools
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from postbay.testing.dns import DnsServer
from tests.agents.support import QUICK, Setup, post, receiving, settled
from tests.care.support import found, large_mail
from tests.outbound.support import Remote
from tests.scale.support import Cluster, at_once, every
from tests.support.server import DOMAIN, eventually, mail
from tests.web.visitor import Visitor

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def relay():
    with Remote() as remote:
        yield remote


@pytest.fixture(scope="module")
def pair(postgres_and_s3, tmp_path_factory, relay):
    """Two nodes that started at the same moment on an empty database, with clocks four seconds apart."""
    settings = {
        "agents": QUICK,
        "outbound": {"relay": relay.url, "max_per_hour": 20},
        "retention": {"grace_days": 0, "purge_interval": 0.2},
    }
    with (
        DnsServer() as dns,
        Cluster(postgres_and_s3, tmp_path_factory.mktemp("pair"), dns, **settings) as cluster,
    ):
        cluster.nodes = cluster.start(3, -1)
        yield cluster
        assert "no damage" in cluster.command("verify")
    for node in cluster.nodes:
        assert " ERROR " not in node.log.read_text()


def test_nodes_that_start_at_once_make_one_store(pair):
    for table in "store", "workspaces", "domains", "words_progress":
        assert pair.query(f"SELECT count(*) FROM {table}") == [(1,)]


def test_a_node_whose_clock_is_off_says_so(pair):
    assert ["Run NTP" in node.log.read_text() for node in pair.nodes] == [True, False]


@pytest.mark.parametrize("make", [mail, large_mail])
def test_a_retry_to_the_other_node_makes_one_email(pair, make):
    raw, before = make(), len(pair.objects())
    (email_id,) = set(at_once(lambda node: node.send(raw), pair.nodes * 3))
    assert [node.download(f"/emails/{email_id}/eml") for node in pair.nodes] == [raw, raw]
    assert len(pair.objects()) - before == (make is large_mail)


def test_replies_that_race_on_two_nodes_make_one_thread(pair):
    for _ in range(5):
        ids = [f"<{uuid.uuid4()}@sender.example>" for _ in range(8)]
        chain = [mail(message_id=own, in_reply_to=parent) for parent, own in itertools.pairwise([None, *ids])]
        sent = at_once(lambda job: job[0].send(job[1]), list(zip(pair.nodes * 4, chain, strict=True)))
        assert len({pair.nodes[0].get(f"/emails/{email_id}")["thread_id"] for email_id in sent}) == 1


def test_a_link_works_on_any_node_and_a_single_use_link_once_in_all(pair):
    first, second = pair.nodes
    email_id = first.send(mail(files=[("a.txt", "application/octet-stream", b"content")]))

    def statuses(what):
        path = first.get(f"/emails/{email_id}/{what}")["url"].removeprefix(first.url)
        return sorted(at_once(lambda node: node.api.get(node.url + path).status_code, [second, first] * 3))

    assert statuses("attachments/0") == [200] * 6
    assert statuses("eml") == [200] + [410] * 5


def test_a_sign_in_holds_on_every_node_until_it_ends_on_one(pair):
    first, second = pair.nodes
    path = post(first, "/account/sign-in-link")["url"].removeprefix(first.url)
    with Visitor(second.url) as there, Visitor(first.url) as here:
        there.get(path)
        assert there.is_signed_in
        assert here.get(path).status_code == 410
        here.cookies = there.cookies
        assert here.is_signed_in
        there.post("/sign-out")
        assert not here.is_signed_in


def test_a_change_on_one_node_reaches_what_the_other_has_cached(pair):
    first, second = pair.nodes
    made = post(first, "/inboxes", address=f"own@{DOMAIN}", with_key=True)
    with second.client(made["api_key"]) as api:
        assert api.get("/emails").is_success
        email_id = second.send(mail(), to=made["address"])
        assert first.get(f"/emails/{email_id}")["inbox_id"] == made["id"]
        for key in first.get("/keys")["items"]:
            first.api.delete(f"/keys/{key['id']}").raise_for_status()
        eventually(lambda: api.get("/emails").status_code == 401)


def test_waits_and_the_feed_skip_nothing_while_both_nodes_commit(pair):
    count, nodes = 60, pair.nodes
    inbox = post(nodes[0], "/inboxes", address=f"followed@{DOMAIN}")

    def follow(path, ids_in, cursor, **filters):
        seen, turns = [], itertools.cycle(nodes)
        while len(seen) < count:
            page = next(turns).get(path, since=cursor, inbox_id=inbox["id"], timeout=30, **filters)
            seen, cursor = seen + ids_in(page), page["cursor"]
        return seen

    with ThreadPoolExecutor(10) as threads:
        followers = [
            threads.submit(
                follow, "/emails/wait", lambda page: [page["email"]["id"]], inbox["cursor"], **more
            )
            for more in ({}, {"q": "followed"})
        ]
        in_feed = lambda page: [event["email_id"] for event in page["items"]]  # noqa: E731
        followers.append(threads.submit(follow, "/events", in_feed, "start", type="email.received"))
        sent = sorted(threads.map(lambda n: nodes[n % 2].send(mail(), to=inbox["address"]), range(count)))
        assert [sorted(follower.result()) for follower in followers] == [sent] * 3


def test_a_search_finds_at_once_what_the_other_node_took(pair):
    for number, (taker, searcher) in enumerate([pair.nodes, pair.nodes[::-1]] * 3):
        email_id = taker.send(mail(f"numbat{number}"))
        assert found(searcher, f"numbat{number}") == [email_id]


def test_an_idempotency_key_holds_across_nodes(pair):
    made = at_once(lambda node: post(node, "/inboxes", idempotency_key="one-inbox"), pair.nodes * 3)
    assert len({inbox["id"] for inbox in made}) == 1


def test_sends_are_made_once_and_capped_across_nodes(pair, relay):
    def send(node, text, **more):
        values = {"to": ["far@partner.example"], "subject": "Offer", "body_text": text, "wait": True}
        return node.api.post("/sent-emails", json=values | more)

    repeats = at_once(lambda node: send(node, "Once.", idempotency_key="order-1234"), pair.nodes * 3)
    assert len({answer.json()["id"] for answer in repeats}) == 1
    answers = at_once(lambda n: send(pair.nodes[n % 2], f"Offer {n}."), range(30))
    assert Counter(answer.status_code for answer in answers) == {202: 19, 403: 11}
    eventually(lambda: not pair.query("SELECT 1 FROM jobs"))
    assert len(relay.taken) == len({one.raw for one in relay.taken}) == 20


def test_an_answer_is_seen_though_the_node_that_took_it_dates_it_before_the_question(pair):
    ahead, behind = pair.nodes
    pair.query("UPDATE sent SET recipient_count = 0")  # frees the caps
    sent = post(
        ahead, "/sent-emails", to=["far@partner.example"], subject="Well?", body_text="Well?", wait=True
    )
    asked = ahead.get(f"/sent-emails/{sent['id']}")
    answer = behind.send(mail(in_reply_to=f"<{asked['message_id']}>"), to=asked["from"]["address"])
    assert ahead.get(f"/sent-emails/{sent['id']}/reply")["reply"]["id"] == answer


def test_a_slow_webhook_is_called_once_whichever_clock_holds_the_job(pair):
    with receiving() as receiver:
        receiver.answer = lambda job: time.sleep(1) or 200
        setup = Setup(pair.nodes[1], receiver, timeout=3)
        sent = [node.send(mail(), to=setup.inbox["address"]) for node in pair.nodes * 10]
        for email_id in sent:
            settled(pair.nodes[0], email_id)
        assert sorted(job["data"]["email"]["id"] for job in receiver.jobs) == sorted(sent)
        pair.nodes[0].api.delete(setup.path).raise_for_status()


def test_a_job_claimed_on_one_node_is_finished_on_the_other(pair):
    setup = Setup(pair.nodes[0])
    with ThreadPoolExecutor(1) as thread:
        claiming = thread.submit(setup.claim)
        email_id = pair.nodes[1].send(mail(), to=setup.inbox["address"])
        post(pair.nodes[1], f"/jobs/{claiming.result()['id']}/finish", outcome="processed")
    assert settled(pair.nodes[0], email_id)


def test_two_nodes_purge_at_once_and_keep_the_rest(pair):
    nodes, before = pair.nodes, pair.objects()
    kept = nodes[0].send(mail("quokka"))
    doomed = [node.send(large_mail("quokka", seed=n)) for n, node in enumerate(nodes * 4)]
    at_once(lambda n: nodes[n % 2].api.delete(f"/emails/{doomed[n]}").raise_for_status(), range(8))
    eventually(lambda: pair.objects() == before)
    assert found(nodes[1], "quokka") == [kept]
    assert not {email["id"] for email in every(nodes[0], "/emails")} & set(doomed)


def test_a_node_with_another_operators_key_starts_only_when_the_others_have_stopped(cluster):
    (first,) = cluster.start(0)
    cluster.key = "pb_another"
    with pytest.raises(AssertionError, match=r"Copy its admin\.key"):
        cluster.start(0)
    first.process.terminate()
    first.process.wait()
    (second,) = cluster.start(0)
    assert second.ids() == []
