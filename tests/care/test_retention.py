import asyncio
import os
import shutil
import threading
from types import SimpleNamespace

import pytest

from postbay import clock
from postbay.care.housekeeping import expire, purge, sweep
from postbay.config.storage import StorageSettings
from postbay.storage import purging
from postbay.storage.store import open_store
from tests.care.support import INBOX, command, found, large_mail
from tests.support import stores
from tests.support.server import eventually, mail, running, running_process
from tests.support.stores import blob_files, sql

AT_ONCE = {"grace_days": 0, "purge_interval": 0.02}


def on_store(data_dir, work):
    async def run():
        async with open_store(data_dir, StorageSettings(**stores.section(data_dir))) as store:
            return await work(store)

    return asyncio.run(run())


def purge_all(data_dir):
    return on_store(data_dir, lambda store: purge(store, clock.now()))


def count(data_dir, table):
    return sql(data_dir, f"SELECT count(*) FROM {table}")[0][0]


@pytest.mark.sqlite_only
def test_purged_words_leave_every_file_of_a_running_server(tmp_path, dns):
    def files_with_word():
        files = [*server.data_dir.glob("*.db*"), *blob_files(server.data_dir)]
        return [file for file in files if b"wombat" in file.read_bytes()]  # the index shares first letters

    with running_process(tmp_path / "data", dns, retention=AT_ONCE) as server:
        kept = server.send(mail("An ordinary word."))
        marked = {"subject": "qzxwombat", "cc": "qzxwombat@x.example", "message_id": "<qzxwombat@x.example>"}
        doomed = [server.send(make("qzxwombat", **marked)) for make in (mail, large_mail)]
        assert len(found(server, "qzxwombat")) == 2
        eventually(lambda: len(files_with_word()) >= 3)  # a checkpoint can move it while the files are read
        for email_id in doomed:
            server.api.delete(f"/emails/{email_id}").raise_for_status()
        eventually(lambda: not blob_files(server.data_dir) and not files_with_word())
        assert found(server, "ordinary") == [kept]
        command(server.data_dir, "verify")


def test_retention_deletes_only_old_mail_and_purging_waits_for_the_grace(data_dir, tmp_path):
    (tmp_path / "old.eml").write_bytes(mail(date="Mon, 1 Jan 2018 10:00:00 +0000"))
    command(data_dir, "import", tmp_path / "old.eml", *INBOX)
    assert on_store(data_dir, expire) == 0
    sql(data_dir, "UPDATE inboxes SET retention_days = 30")
    assert on_store(data_dir, expire) == 1
    assert on_store(data_dir, lambda store: purge(store, clock.now() - clock.DAY)) == 0
    assert purge_all(data_dir) == 1
    assert "3 emails" in command(data_dir, "verify")


def test_retention_keeps_mail_that_is_still_to_be_sent(server, monkeypatch):
    inbox = server.api.post("/inboxes", json={"address": "short", "retention_days": 7}).json()
    server.send(mail(), to=inbox["address"])
    due = clock.to_datetime(clock.now() + 10 * clock.DAY).isoformat()
    letter = {"from": inbox["address"], "to": ["a@postbay.test"], "subject": "Later", "body_text": "Hello"}
    sent = server.api.post("/sent-emails", json=letter | {"scheduled_at": due}).json()
    later = SimpleNamespace(now=lambda: clock.now() + 8 * clock.DAY, DAY=clock.DAY)
    monkeypatch.setattr(purging, "clock", later)
    on_store(server.data_dir, expire)
    assert (server.ids(), server.get(f"/sent-emails/{sent['id']}")["status"]) == ([], "scheduled")


def test_a_link_to_purged_mail_does_not_serve_what_is_imported_with_its_date(server, tmp_path):
    def imported(body):
        (tmp_path / "old.eml").write_bytes(mail(body, date="Mon, 1 Jan 2018 10:00:00 +0000"))
        command(server.data_dir, "import", tmp_path / "old.eml", *INBOX)
        return server.ids()[0]

    first = imported("Mine.")
    link = server.get(f"/emails/{first}/eml")["url"]
    server.api.delete(f"/emails/{first}").raise_for_status()
    purge_all(server.data_dir)
    imported("Another's.")
    assert server.api.get(link).status_code == 404


def test_the_mail_of_a_deleted_inbox_is_kept(data_dir):
    sql(data_dir, "UPDATE inboxes SET deleted_at = 1")
    assert (on_store(data_dir, expire), purge_all(data_dir)) == (0, 0)


def test_nothing_is_left_of_the_mail_of_a_deleted_workspace(data_dir):
    sql(data_dir, "DELETE FROM workspaces")
    assert (on_store(data_dir, expire), purge_all(data_dir)) == (3, 3)
    for table in "messages", "blobs", "recipients", "threads", "thread_links", "jobs":
        assert count(data_dir, table) == 0
    assert count(data_dir, "events WHERE email_id IS NOT NULL") == 0
    assert blob_files(data_dir) == []
    command(data_dir, "verify")


@pytest.mark.sqlite_only
def test_the_space_comes_back(data_dir, tmp_path):
    def size():
        return sum((data_dir / name).stat().st_size for name in ("postbay.db", "search.db"))

    before = size()
    entries = [b"Subject: %d\n\n%s\n" % (n, os.urandom(8000).hex(" ", 4).encode()) for n in range(60)]
    (tmp_path / "in").write_bytes(b"".join(b"From a Mon Jan  1 10:00:00 2018\n" + entry for entry in entries))
    command(data_dir, "import", tmp_path / "in", *INBOX)
    assert size() > before + 1_000_000
    sql(data_dir, "UPDATE inboxes SET retention_days = 30")
    assert (on_store(data_dir, expire), purge_all(data_dir)) == (60, 60)
    assert size() < before + 50_000


def test_the_same_bytes_arriving_between_the_row_and_the_file_of_a_purge_are_kept(start_server, monkeypatch):
    server, raw = start_server(retention=AT_ONCE), large_mail()
    files, row_is_gone, delivered = server.running.services.store.files, threading.Event(), threading.Event()
    remove = files.remove

    async def remove_late(location):
        row_is_gone.set()
        await asyncio.to_thread(delivered.wait, 30)
        await remove(location)

    monkeypatch.setattr(files, "remove", remove_late)
    server.api.delete(f"/emails/{server.send(raw)}").raise_for_status()
    assert row_is_gone.wait(30)
    again = server.send(raw)
    delivered.set()
    eventually(lambda: len(blob_files(server.data_dir)) == 1)
    assert server.download(f"/emails/{again}/eml") == raw


def test_bytes_that_another_email_shares_are_kept(data_dir, dns):
    with running(data_dir, dns) as server:
        raw = large_mail(message_id=None)
        doomed, kept = server.send(raw), server.send(raw)
        server.api.delete(f"/emails/{doomed}").raise_for_status()
        assert purge_all(data_dir) == 1
        assert server.download(f"/emails/{kept}/eml") == raw


def test_mail_whose_bytes_are_lost_can_still_be_purged(data_dir):
    sql(data_dir, "UPDATE blobs SET data = ?, reading = ?", b"0", b"0")
    sql(data_dir, "DELETE FROM workspaces")
    assert (on_store(data_dir, expire), purge_all(data_dir)) == (3, 3)
    command(data_dir, "verify")


@pytest.mark.sqlite_only
def test_a_sweep_takes_only_old_files_of_this_store_that_no_row_names(data_dir):
    (used,) = blob_files(data_dir)
    stray, young, older_than_store = (shutil.copy2(used, used.with_suffix(f".{n}")) for n in range(3))
    os.utime(young, (clock.after(60) / clock.SECOND,) * 2)
    os.utime(older_than_store, (1, 1))
    on_store(data_dir, lambda store: sweep(store, clock.now()))
    assert not stray.exists()
    assert set(blob_files(data_dir)) == {used, young, older_than_store}


@pytest.mark.sqlite_only
def test_the_index_is_made_again_before_merges_pile_up_too_many_levels(data_dir, monkeypatch):
    monkeypatch.setattr("postbay.storage.sqlite.text_index._MAX_LEVELS", 0)
    sql(data_dir, "UPDATE progress SET unmerged_removals = 1", file="search.db")
    purge_all(data_dir)
    assert sql(data_dir, "SELECT position, unmerged_removals FROM progress", file="search.db") == [(0, 0)]


def test_sent_mail_is_verified_reparsed_and_purged_like_received_mail(start_server):
    server = start_server(capture=True)
    server.api.post(f"/emails/{server.send(mail())}/reply", json={"body_text": "Thanks."}).raise_for_status()
    eventually(lambda: len(server.ids()) == 2)  # a capturing server keeps what it would send
    assert "3 emails again: 0 changed" in command(server.data_dir, "reparse")
    command(server.data_dir, "verify")
    sql(server.data_dir, "DELETE FROM workspaces")
    on_store(server.data_dir, expire)
    purge_all(server.data_dir)
    assert [count(server.data_dir, table) for table in ("messages", "sent", "thread_links")] == [0, 0, 0]
