import mailbox
import os
from contextlib import closing
from datetime import UTC, datetime
from random import Random

import pytest

from postbay import clock
from postbay.care import mbox
from postbay.care.sources import Sources
from tests.care.support import INBOX, command, found, large_mail, stored_bytes
from tests.support.server import mail
from tests.support.stores import sql

ONE = b"From: a@x.example\nSubject: One\n\nHello.\n"
TWO = b"From: b@x.example\nSubject: Two\n\nBye.\n"


class Quiet:
    problem = staticmethod(pytest.fail)

    def show(self, step, done, total):
        pass


def read(path):
    return [one.raw for one in Sources(path, Quiet())]


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "line",
    [
        b"From a@x.example Mon Jan  1 10:00:00 2018",
        b"From 1589012345678901234@xxx Mon Jan 01 10:00:00 +0000 2018",
        b"From - Mon Jan 01 10:00:00 2018",
        b"From ",
        b"From MAILER-DAEMON",
        b'From "a b"@x.example Mon, 1 Jan 2018 10:00:00 GMT',
    ],
)
def test_an_mbox_reads_the_same_whoever_wrote_it(tmp_path, line, ending):
    body = (
        b"\nFrom the desk of\nNote: unquoted\n\nFrom 9:00 to 17:00\nPhone: 555\n%sFrom quoted\n%sFrom twice\n"
    )
    content = b"\xef\xbb\xbf%s\n%s\n%s\n%s\n" % (line, ONE + body % (b">", b">>"), line, TWO)
    expected = [raw.replace(b"\n", ending) for raw in (ONE + body % (b"", b">"), TWO)]
    assert read(write(tmp_path / "box", content.replace(b"\n", ending))) == expected


def test_any_bytes_come_back_from_our_mbox(tmp_path):
    random = Random(1)
    pieces = [b"From ", b"From a Mon Jan  1 10:00:00 2018", b">", b"\n", b"\r\n", b"\r", b"a: b", b"\xff\0"]
    messages = [b"".join(random.choices(pieces, k=random.randrange(12))) for _ in range(2000)]
    assert read(write(tmp_path / "box", b"".join(mbox.written(raw, 10**15) for raw in messages))) == messages


def test_a_thunderbird_tree_is_read_without_deleted_mail_or_bookkeeping(tmp_path):
    def entry(status, status2, raw):
        fields = b"X-Mozilla-Status: %s\nX-Mozilla-Status2: %s\nX-Mozilla-Keys:    \n" % (status, status2)
        return b"From - Mon Jan 01 10:00:00 2018\n" + fields + raw + b"\n"

    write(tmp_path / "Inbox", entry(b"0001", b"00000000", ONE) + entry(b"0009", b"00000000", TWO))
    write(tmp_path / "Inbox.msf", b'// <!-- <mdb:mork:z v="1.4"/> -->')
    write(tmp_path / "Inbox.sbd/Büro", entry(b"0000", b"00200000", ONE) + entry(b"0000", b"00000000", TWO))
    write(tmp_path / "Trash", b"")
    assert read(tmp_path) == [ONE, TWO]


def test_a_maildir_is_read_without_trashed_or_unfinished_mail(tmp_path):
    for name in "cur/1514800000.1.host:2,S", "cur/1514800000.2.host:2,ST", "tmp/1514800000.3.host":
        write(tmp_path / name, ONE)
    write(tmp_path / ".Sent/new/1514800000.4.host", TWO)
    write(tmp_path / "dovecot-uidlist", b"3 V1 N2\n")
    assert sorted(read(tmp_path)) == [ONE, TWO]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ONE.decode().encode("utf-16"), "UTF-16"),
        (b"\xd0\xcf\x11\xe0\xa1", "Outlook"),
        (b"PK\x03\x04", "compressed"),
        (b"From a Mon Jan  1 10:00:00 2018\rSubject: Old\r\rMac\r", "CR alone"),
        (b"Dear all,\n", "neither an mbox nor a message"),
    ],
)
def test_a_file_that_is_not_mail_is_named_and_the_rest_is_imported(data_dir, tmp_path, content, cause):
    write(tmp_path / "in/bad.eml", content)
    write(tmp_path / "in/Ré good.EML", b"\xef\xbb\xbf" + ONE.replace(b"\n", b"\r\n"))
    output = command(data_dir, "import", tmp_path / "in", *INBOX, status=1)
    assert cause in output
    assert "Imported 1 emails" in output


def test_the_date_is_the_best_one_that_is_not_in_the_future(data_dir, tmp_path):
    def dated(name, year):
        return f"{name} 1 Jan {year} 00:00:00 +0000\n".encode()

    received = "Received: by x.example;\n"
    write(tmp_path / "in/a.eml", dated(received, 2011) + dated(received, 2001) + dated("Date:", 2002) + ONE)
    write(tmp_path / "in/b.eml", dated("Date:", 2012) + ONE)
    write(tmp_path / "in/c", b"From a Tue Jan  1 00:00:00 2013\n" + dated("Date:", 2999) + ONE)
    os.utime(write(tmp_path / "in/d.eml", ONE), (datetime(2014, 1, 1, tzinfo=UTC).timestamp(),) * 2)
    command(data_dir, "import", tmp_path / "in", *INBOX)
    keys = sql(data_dir, "SELECT key FROM messages WHERE status_reason = 'imported' ORDER BY seq")
    assert [clock.to_datetime(key) for (key,) in keys] == [
        datetime(year, 1, 1, tzinfo=UTC) for year in range(2011, 2015)
    ]


def test_imported_mail_is_threaded_and_found_but_unverified_and_wakes_nobody(server, tmp_path):
    sql(server.data_dir, "UPDATE inboxes SET agent_id = 'an-agent'")
    cursor = server.get("/emails/wait", timeout=0)["cursor"]
    write(tmp_path / "in/1.eml", mail("A ferret.", in_reply_to="<a@x.example>", message_id=None))
    write(tmp_path / "in/2.eml", mail(message_id="<a@x.example>"))
    assert "Imported 2" in command(server.data_dir, "import", tmp_path / "in", *INBOX)
    assert "Imported 0" in command(server.data_dir, "import", tmp_path / "in", *INBOX)
    emails = [server.get(f"/emails/{email_id}", view="full") for email_id in server.ids()]
    assert [(email["status"], email["sender_verified"]) for email in emails] == [("approved", False)] * 2
    assert emails[0]["thread_id"] == emails[1]["thread_id"]
    assert len(found(server, "ferret")) == 1
    assert sql(server.data_dir, "SELECT * FROM jobs") == []
    assert server.get("/emails/wait", timeout=0, since=cursor)["email"] is None
    assert server.get("/emails/wait", timeout=0)["email"] is None


@pytest.mark.parametrize(("kind", "reader"), [("mbox", mailbox.mbox), ("maildir", mailbox.Maildir)])
def test_export_then_import_gives_the_same_bytes_and_dates(start_server, tmp_path, kind, reader):
    source, target, path = start_server(), start_server(), tmp_path / "out"
    source.send(large_mail())
    source.send(b"X-Mozilla-Status: 0008\r\n" + mail("From here\n>From there", date="1 Jan 2001 00:00 +0000"))
    source.send(b"No header at all\r\n")
    assert "Exported 3" in command(source.data_dir, "export", path, "--format", kind)
    assert not path.stat().st_mode & 0o77
    with closing(reader(path)) as box:
        assert len(box) == 3
    command(target.data_dir, "import", path, *INBOX)
    assert stored_bytes(target) == stored_bytes(source)
    dates = "SELECT sha256, key / 1000000 FROM messages ORDER BY 1"
    assert sql(target.data_dir, dates) == sql(source.data_dir, dates)


def test_export_overwrites_nothing_and_adds_nothing_twice(data_dir, tmp_path):
    assert "exists" in command(data_dir, "export", write(tmp_path / "mine", ONE), status=1)
    command(data_dir, "export", tmp_path / "out", "--format", "maildir")
    file = next((tmp_path / "out/new").iterdir())
    file.rename(tmp_path / "out/cur" / f"{file.name}:2,S")
    assert "Exported 0" in command(data_dir, "export", tmp_path / "out")


def test_export_takes_an_inbox_by_its_own_address_even_once_it_is_deleted(server, tmp_path):
    inbox = server.api.post("/inboxes", json={"address": "alice@postbay.test"}).json()
    for name in "alice", "bob", "carol":
        server.send(mail(), to=f"{name}@postbay.test")
    assert server.api.delete(f"/inboxes/{inbox['id']}").is_success

    def export(name, status=0):
        address = f"{name}@postbay.test"
        return command(server.data_dir, "export", tmp_path / "out" / name, "--inbox", address, status=status)

    (tmp_path / "out").mkdir()
    assert "No inbox has the address alcie@" in export("alcie", status=1)
    assert "Exported 1 " in export("Alice")
    assert "Exported 2 " in export("*")


def test_an_unknown_inbox_is_named(data_dir, tmp_path):
    output = command(data_dir, "import", write(tmp_path / "a.eml", ONE), "--inbox", "a@x.example", status=1)
    assert "x.example is not a managed domain" in output
