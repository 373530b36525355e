import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from postbay.agents.attempts import Attempts
from postbay.agents.webhook import retry_after
from postbay.config.agents import AgentsSettings
from tests.agents.support import Setup, events_of, post, receiving, settled, subject_of
from tests.support.server import eventually, mail


@pytest.mark.parametrize("size", [10, 1_500_000])
def test_a_job_holds_the_whole_email_its_conversation_and_working_links(quick, receiver, size):
    setup, content = Setup(quick, receiver), b"x" * size
    email_id = setup.send("Grüße\n" + "word " * (size // 5), files=[("a.bin", "application/zip", content)])
    stored = settled(quick, email_id)
    (job,) = receiver.jobs
    assert (job["type"], job["attempt"], job["headers"]["webhook-id"]) == ("email.approved", 1, job["id"])
    email = job["data"]["email"]
    with quick.client(None) as anyone:
        assert anyone.get(email["attachments"][0].pop("url")).content == content
    assert stored["processed_at"]
    assert email == stored | {"status": "processing", "processed_at": None}
    conversation = quick.get(f"/conversations/{email_id}", view="compact")
    conversation["messages"][0]["status"] = "processing"
    assert job["data"]["conversation"] == conversation | {"status": "in_progress"}


def test_a_receiver_that_fails_and_recovers_gets_everything_under_stable_ids(quick, receiver):
    setup = Setup(quick, receiver)
    receiver.answer = lambda job: (500, b"out of \x00order", {})
    ids = [setup.send(files=[("a.txt", "text/plain", b"a")]) for _ in range(10)]
    eventually(lambda: all(events_of(quick, one, "job.retrying") for one in ids))
    assert quick.get(setup.path)["state"] == "failing"
    receiver.answer = lambda job: 204
    for email_id in ids:
        settled(quick, email_id)
        tries = [job for job in receiver.jobs if job["data"]["email"]["id"] == email_id]
        assert [job["attempt"] for job in tries] == list(range(1, len(tries) + 1))
        assert len({job["id"] for job in tries}) == 1
        assert len({job["data"]["email"]["attachments"][0]["url"] for job in tries}) == len(tries) > 1
    first = events_of(quick, ids[0], "job.retrying")[0]
    assert (first["attempt"], first["status"], first["response"]) == (1, 500, "out of order")
    assert quick.get(setup.path)["state"] == "idle"


@pytest.mark.parametrize(("status", "attempts"), [(410, 1), (422, 1), (404, 2), (307, 2)])
def test_410_and_422_fail_at_once_and_the_rest_after_their_attempts(quick, receiver, status, attempts):
    receiver.answer = lambda job: (status, b"", {"Location": "/elsewhere"})
    email = settled(quick, Setup(quick, receiver, max_attempts=2).send(), "failed")
    assert str(status) in email["status_reason"]
    assert [job["path"] for job in receiver.jobs] == ["/hook"] * attempts


def test_retry_after_is_honoured_and_a_new_url_is_tried_at_once(quick, receiver):
    setup = Setup(quick, receiver)
    receiver.answer = lambda job: (429, b"", {"Retry-After": "7200"}) if job["attempt"] == 1 else 200
    email_id = setup.send()
    (event,) = eventually(lambda: events_of(quick, email_id, "job.retrying"))
    assert datetime.fromisoformat(event["retry_at"]) > datetime.now(UTC) + timedelta(hours=1.9)
    quick.api.patch(setup.path, json={"url": receiver.url + "2"}).raise_for_status()
    settled(quick, email_id)
    assert [job["path"] for job in receiver.jobs] == ["/hook", "/hook2"]


def test_retry_after_may_be_a_date_and_is_bounded():
    assert 3500 < retry_after(format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) <= 3600
    assert [retry_after(value) for value in ("0", "9" * 400, "soon", "", "-5")] == [
        1,
        86_400,
        None,
        None,
        None,
    ]


def test_the_first_retry_comes_within_ten_seconds_and_the_last_after_about_three_days():
    attempts = Attempts(AgentsSettings().first_retry)
    assert attempts.back_off(1) < 10
    assert 2.7 < sum(map(attempts.back_off, range(1, 30))) / 86_400 < 3.4
    assert attempts.back_off(1000) < 5 * 3600


def test_after_202_the_job_waits_for_jobs_finish(quick, receiver):
    setup = Setup(quick, receiver)
    receiver.answer = lambda job: 202
    email_id = setup.send()
    eventually(lambda: events_of(quick, email_id, "job.accepted"))
    assert quick.get(f"/emails/{email_id}")["status"] == "processing"
    post(quick, f"/emails/{email_id}/reprocess", 422)
    setup.finish(receiver.jobs[0], attempt=2, expect=422)
    assert setup.finish(receiver.jobs[0])["status"] == "processed"


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b"x" * 1_000_000, "processed", ""),
        (b'{"ok": true, "reply": null}', "processed", ""),
        (b'{"reply": {"text": "Hi"}}', "failed", "reply.text"),
        (b'{"reply": {"body_text": ', "failed", "not JSON"),
        ({"reply": {"body_text": "x" * 1_000_000}}, "failed", "agents.max_response_size"),
    ],
    ids=["long", "no reply", "bad reply", "cut short", "long reply"],
)
def test_a_reply_that_cannot_be_sent_is_never_dropped_silently(quick, receiver, body, status, reason):
    receiver.answer = lambda job: (200, body, {})
    email = settled(quick, Setup(quick, receiver).send(), status)
    assert reason in (email["status_reason"] or "")


def test_a_slow_agent_and_a_dead_one_delay_no_other(quick, receiver):
    with receiving() as slow, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        slow.answer = slow.hang
        stuck = Setup(quick, slow, concurrency=3, timeout=3600)
        dead = Setup(
            quick, kind="webhook", url=f"http://127.0.0.1:{closed.getsockname()[1]}/", max_attempts=2
        )
        held, lost = [stuck.send() for _ in range(5)], dead.send()
        slow.wait_for(3)
        settled(quick, Setup(quick, receiver).send())
        assert "Connection refused" in settled(quick, lost, "failed")["status_reason"]
        assert len(slow.jobs) == 3
        slow.released.set()
        for email_id in held:
            settled(quick, email_id)


def test_an_attempt_has_a_time_limit_and_the_url_stays_out_of_the_log(quick, receiver, caplog):
    receiver.answer = receiver.hang
    url = receiver.url.replace("//", "//user:hunter2@") + "?token=hunter2"
    email_id = Setup(quick, receiver, url=url, timeout=0.1, max_attempts=1).send()
    assert "within 0.1 s" in settled(quick, email_id, "failed")["status_reason"]
    eventually(lambda: "within 0.1 s" in caplog.text)
    assert "hunter2" not in caplog.text + str(quick.get("/events", email_id=email_id))


def test_no_proxy_is_taken_from_the_environment(quick, receiver, monkeypatch):
    with receiving() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        settled(quick, Setup(quick, receiver).send())
        assert proxy.connections == 0


def test_a_conversation_arrives_in_order_and_without_deleted_mail(quick, receiver):
    setup = Setup(quick, receiver)
    receiver.answer = receiver.hang
    setup.send(subject="0", message_id="<root@sender.example>")
    ids = [setup.send(subject=str(n), in_reply_to="<root@sender.example>") for n in range(1, 6)]
    assert len(receiver.wait_for(1)) == 1
    quick.api.delete(f"/emails/{ids[0]}").raise_for_status()
    receiver.released.set()
    settled(quick, ids[-1])
    assert list(map(subject_of, receiver.jobs)) == list("02345")
    assert [one["subject"] for one in receiver.jobs[1]["data"]["conversation"]["messages"]] == list("02345")


def test_a_url_makes_a_webhook_and_its_reply_may_hold_nulls(quick, receiver):
    agent = post(quick, "/agents", 201, name="typed", url=receiver.url)
    inbox = post(quick, "/inboxes", agent_id=agent["id"])
    receiver.secret = agent["secret"]
    reply = {"body_text": "Thanks.", "body_html": None, "attachments": None}
    receiver.answer = lambda job: (200, {"reply": reply}, {})
    email_id = quick.send(mail(from_="customer@postbay.test"), to=inbox["address"])
    assert len(settled(quick, email_id)["replies"]) == 1
