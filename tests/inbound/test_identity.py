from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.senders import publish
from tests.support.server import eventually, mail
from tests.support.smtp import RawSmtp, stuffed
from tests.support.stores import blob_files

LARGE = [("large.bin", "application/octet-stream", bytes(400_000))]


@pytest.mark.parametrize("files", [[], LARGE], ids=["small", "large"])
def test_a_retry_gets_250_and_makes_nothing_new(server, files):
    raw = mail(files=files)
    with ThreadPoolExecutor(4) as senders:
        ids = set(senders.map(lambda _: server.send(raw), range(8)))
    assert server.ids() == list(ids)
    assert len(blob_files(server.data_dir)) == len(files)
    assert server.download(f"/emails/{ids.pop()}/eml") == raw


def test_a_sender_that_hung_up_before_the_250_makes_one_email_from_any_address(server):
    raw = mail()
    with RawSmtp(server.smtp_address, source="127.0.0.2") as smtp:
        smtp.hello().begin("support@postbay.test", sender="customer@sender.example")
        smtp.write(stuffed(raw))
        eventually(server.ids)
    assert [server.send(raw)] == server.ids()


def test_another_sender_or_recipient_makes_a_new_email(server):
    raw = mail()
    ids = [
        server.send(raw),
        server.send(raw, mail_from="list@sender.example"),
        server.send(raw, to="b@postbay.test"),
    ]
    assert server.ids() == ids[::-1]


def test_a_retry_with_one_more_recipient_is_new_for_that_one_only(server):
    raw = mail()
    server.send(raw, to="a@postbay.test")
    email = server.receive(raw, to=["a@postbay.test", "b@postbay.test"])
    assert email["envelope"]["rcpt_to"] == ["b@postbay.test"]


def test_mail_without_a_message_id_is_never_taken_for_a_retry(server):
    raw = mail(message_id=None)
    first, second = server.receive(raw), server.receive(raw)
    assert first["id"] != second["id"]
    assert first["thread_id"] != second["thread_id"]


def test_a_reused_message_id_keeps_both_messages_apart(server):
    first, second = (server.receive(mail(body, message_id="<same@sender.example>")) for body in "ab")
    assert [first["body_text"], second["body_text"]] == ["a\n", "b\n"]
    assert first["thread_id"] != second["thread_id"]


def test_deleted_mail_can_be_sent_again(server):
    raw = mail()
    first = server.send(raw)
    server.api.delete(f"/emails/{first}")
    assert server.send(raw) != first


def test_a_forged_copy_that_came_first_does_not_block_the_real_one(server, dns):
    publish(dns, spf="v=spf1 ip4:127.0.0.1 -all")
    raw = mail()
    with RawSmtp(server.smtp_address, source="127.0.0.2") as smtp:
        forged = smtp.hello().send("support@postbay.test", message=raw, sender="customer@sender.example")
    real = server.receive(raw)
    assert server.get(f"/emails/{forged}")["status"] == "rejected"
    assert (real["status"], real["sender_verified"]) == ("approved", True)


def test_a_forged_copy_that_came_first_does_not_keep_the_real_one_from_review(start_server, dns):
    publish(dns, spf="v=spf1 ip4:127.0.0.1 -all")
    server = start_server(inboxes=[{"address": "support@postbay.test", "policy": {"hold_for_review": True}}])
    raw = mail()
    with RawSmtp(server.smtp_address, source="127.0.0.2") as smtp:
        smtp.hello().send("support@postbay.test", message=raw, sender="customer@sender.example")
    real = server.send(raw)
    assert server.ids(status="received") == [real] == [server.send(raw)]


def test_a_retry_with_one_more_recipient_has_that_recipients_tag(server):
    raw = mail()
    server.send(raw, to="a+one@postbay.test")
    assert server.receive(raw, to=["a+one@postbay.test", "a+two@postbay.test"])["envelope"]["tag"] == "two"
