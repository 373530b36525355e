from dataclasses import replace

import pytest

from postbay.mail.model import Mailbox
from postbay.mail.parse import parse
from tests.care.support import command, found, large_mail
from tests.support.server import mail
from tests.support.stores import blob_files, sql


def reading_with(monkeypatch, module, **fields):
    monkeypatch.setattr(f"postbay.{module}.parse", lambda raw, **how: replace(parse(raw, **how), **fields))


def test_with_the_same_parser_nothing_changes(data_dir):
    tables = ("messages", "threads", "thread_links", "recipients", "blobs", "events")
    before = [set(sql(data_dir, f"SELECT * FROM {table}")) for table in tables]
    assert "3 emails again: 0 changed" in command(data_dir, "reparse")
    assert [set(sql(data_dir, f"SELECT * FROM {table}")) for table in tables] == before


def test_a_better_parser_mends_summaries_threads_and_search(server, monkeypatch):
    with monkeypatch.context() as patch:
        reading_with(
            patch, "inbound.content", subject="?", in_reply_to=[], cc=[], body_text="?", message_id=None
        )
        reply = server.send(large_mail("A dormouse.", in_reply_to="<a@x.example>", cc="cc@x.example"))
        first = server.send(mail(subject="Echidna", message_id="<a@x.example>"))
    assert found(server, "dormouse") == []
    assert "2 changed" in command(server.data_dir, "reparse")
    emails = [server.get(f"/emails/{email_id}") for email_id in (first, reply)]
    assert emails[0]["subject"] == "Echidna"
    assert emails[0]["thread_id"] == emails[1]["thread_id"]
    assert (found(server, "dormouse"), found(server, "echidna")) == ([reply], [first])
    assert sql(server.data_dir, "SELECT parent_id FROM messages WHERE id = ?", reply) == [(first,)]
    command(server.data_dir, "verify")


def test_a_thread_is_never_split(data_dir, monkeypatch):
    before = sql(data_dir, "SELECT id, thread_id, status FROM messages ORDER BY id")
    reading_with(monkeypatch, "care.reparse", in_reply_to=[], message_id=None)
    command(data_dir, "reparse")
    assert sql(data_dir, "SELECT id, thread_id, status FROM messages ORDER BY id") == before
    command(data_dir, "verify")


def test_another_author_does_not_inherit_the_verdict(server, dns, monkeypatch):
    dns.add("sender.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
    dns.add("_dmarc.sender.example", "TXT", "v=DMARC1; p=reject")
    path = f"/emails/{server.send(mail())}"
    command(server.data_dir, "reparse")
    assert server.get(path)["sender_verified"]
    reading_with(monkeypatch, "care.reparse", authors=[Mailbox("billing@bank.example")])
    command(server.data_dir, "reparse")
    email = server.get(path, view="full")
    assert (email["sender_verified"], email["auth"]["dmarc"]["result"]) == (False, "none")


@pytest.mark.sqlite_only
def test_damaged_bytes_replace_no_reading(data_dir):
    blob_files(data_dir)[0].write_bytes(b"From: other@x.example\r\n\r\n")
    assert "is damaged" in command(data_dir, "reparse", status=1)
    assert sql(data_dir, "SELECT DISTINCT sender FROM messages") == [("customer@sender.example",)]
