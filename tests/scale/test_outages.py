import signal
import smtplib
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from bench.shared_storage import PASSWORD, S3_SECRET_KEY
from tests.agents.support import QUICK, Setup, receiving
from tests.care.support import found, large_mail
from tests.scale.support import at_once, every, is_ready, reply_code
from tests.support.server import DOMAIN, eventually, mail

pytestmark = pytest.mark.external


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def frozen(server):
    server.processes.signal_all(signal.SIGSTOP)
    try:
        yield
    finally:
        server.processes.signal_all(signal.SIGCONT)


def calm_log(node):
    log = node.log.read_text()
    assert not any(text in log for text in ("Traceback", PASSWORD, S3_SECRET_KEY)), log
    return log


@pytest.mark.parametrize("away", [stopped, frozen])
def test_without_postgresql_mail_is_put_off_until_it_is_back(cluster, postgres_and_s3, away):
    (node,) = cluster.start(0)
    setup = Setup(node)
    before = node.send(mail("bilby"))
    with away(postgres_and_s3.postgres):
        assert at_once(lambda make: reply_code(node, make()), [mail, large_mail] * 3) == [451] * 6
        eventually(lambda: "database is away" in node.log.read_text())
        complaints = node.log.read_text().count(" ERROR ")
        for _ in range(3):
            assert (is_ready(node), node.api.get("/emails").status_code) == (False, 503)
            time.sleep(1)
        assert node.log.read_text().count(" ERROR ") == complaints
    eventually(lambda: is_ready(node))
    after = setup.send("bilby")
    assert setup.claim()["data"]["email"]["id"] == after
    assert found(node, "bilby") == [after, before]
    assert calm_log(node).count("database is back") == 1


@pytest.mark.parametrize("away", [stopped, frozen])
def test_without_s3_all_mail_is_put_off_until_it_is_back(cluster, postgres_and_s3, away):
    (node,) = cluster.start(0)
    raw = large_mail(seed=100)
    before = node.send(raw)
    with away(postgres_and_s3.s3):
        assert at_once(lambda seed: reply_code(node, large_mail(seed=seed)), range(10)) == [451] * 10
        eventually(lambda: "S3 is away" in node.log.read_text())
        assert (reply_code(node, mail()), is_ready(node), node.ids()) == (451, False, [before])
        draft = {"to": [f"sales@{DOMAIN}"], "subject": "An offer", "body_text": "Hello."}
        assert node.api.post("/sent-emails", json=draft).status_code == 503
    eventually(lambda: is_ready(node), timeout=90)
    assert [reply_code(node, make()) for make in (mail, large_mail)] == [250, 250]
    eventually(lambda: "no damage" in cluster.command("verify"))
    assert node.download(f"/emails/{before}/eml") == raw
    assert "S3 is back" in calm_log(node)


def test_a_node_that_gets_no_large_mail_notices_that_s3_is_silent(cluster, postgres_and_s3):
    (node,) = cluster.start(0)
    with frozen(postgres_and_s3.s3):
        eventually(lambda: reply_code(node, mail()) == 451)
    eventually(lambda: reply_code(node, mail()) == 250)


def test_a_node_frozen_in_its_turn_to_write_does_not_stop_the_others(cluster):
    stuck, other = cluster.start(0, 0)
    in_turn = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted"

    def is_frozen_in_turn():
        stuck.process.send_signal(signal.SIGSTOP)
        return cluster.query(in_turn) or stuck.process.send_signal(signal.SIGCONT)

    with ThreadPoolExecutor(4) as threads:
        sending = [threads.submit(reply_code, stuck, mail()) for _ in range(300)]
        try:
            eventually(is_frozen_in_turn)
            email_id = other.send(mail())
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            stuck.process.send_signal(signal.SIGCONT)
    assert {one.result() for one in sending if not one.cancelled()} <= {250, 451}
    eventually(lambda: stuck.api.get(f"/emails/{email_id}").is_success)


def test_under_load_a_killed_node_and_a_restarted_database_lose_and_double_nothing(cluster, postgres_and_s3):
    cluster.settings = {"agents": QUICK}
    nodes, count, acknowledged = cluster.start(0, 1, -1), 600, {}

    def deliver(number):
        """As a sending server does: it tries each MX until one says 250."""
        parent = f"<{number - 1}@sender.example>" if number % 3 else None
        headers = {"message_id": f"<{number}@sender.example>", "in_reply_to": parent}
        raw = (mail if number % 40 else large_mail)(f"wallaby w{number}", subject=str(number), **headers)
        for attempt in range(number, number + 3000):
            try:
                acknowledged[number] = nodes[attempt % 3].send(raw, to=setup.inbox["address"]), raw
                return
            except smtplib.SMTPResponseException as refusal:
                assert refusal.smtp_code < 500
            except OSError:
                pass
            time.sleep(0.05)
        pytest.fail("no node took it")

    with receiving() as receiver, ThreadPoolExecutor(12) as senders:
        setup = Setup(nodes[0], receiver)
        sending = senders.map(deliver, range(count))
        eventually(lambda: len(acknowledged) >= count // 4, timeout=120)
        nodes[2].process.kill()
        eventually(lambda: len(acknowledged) >= count // 2, timeout=120)
        with stopped(postgres_and_s3.postgres):
            assert len(acknowledged) < count
        list(sending)
        eventually(lambda: not cluster.query("SELECT 1 FROM jobs LIMIT 1"), timeout=120)
    ids = sorted(email_id for email_id, _ in acknowledged.values())
    emails = every(nodes[1], "/emails")
    assert sorted(email["id"] for email in emails) == ids
    assert Counter(email["status"] for email in emails) == {"processed": count}
    assert {job["data"]["email"]["id"] for job in receiver.jobs} == set(ids)
    assert Counter(Counter(email["thread_id"] for email in emails).values()) == {3: count // 3}
    # The killed node's mail is indexed without a search to ask for it.
    eventually(lambda: cluster.query("SELECT count(*) FROM words") == [(count,)], timeout=60)
    assert sorted(email["id"] for email in every(nodes[0], "/emails/search", q="wallaby")) == ids
    for email_id, raw in (acknowledged[number] for number in range(0, count, 20)):
        assert nodes[0].download(f"/emails/{email_id}/eml") == raw
    assert f"{count} emails: no damage" in cluster.command("verify")
    for node in nodes:
        calm_log(node)
