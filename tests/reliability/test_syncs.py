"""A kill leaves the kernel's cache whole, so only the order of system calls shows what a power cut would."""

import hashlib
import re
import smtplib
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.reliability.strace import attached, calls
from tests.reliability.support import POSTBAY, large_mail, report, size
from tests.support.server import eventually, mail, running_process

pytestmark = [pytest.mark.external, pytest.mark.sqlite_only]

MESSAGES = size("TRACED", 40)
SYNCS = ("fsync", "fdatasync")
WRITES = ("write", "writev", "pwrite64", "sendto", "sendmsg")
FRAME_HEADER_BYTES = 24


def test_each_250_follows_the_syncs_of_that_messages_own_data(tmp_path, dns):
    raws = [large_mail(300_000 + number) if number % 5 == 0 else mail() for number in range(MESSAGES)]
    watched = ",".join([*SYNCS, *WRITES, "/^rename", "/^mkdir"])
    with (
        running_process(tmp_path / "data", dns) as server,
        attached(server, "-s", "8192", "-e", f"trace={watched}") as file,
        ThreadPoolExecutor(10) as senders,
    ):
        ids = list(senders.map(server.send, raws))
        server.get("/emails")  # so the last 250's call has returned
    trace = [call for call in calls(file) if call.result >= 0]
    log = [call for call in trace if call.path.endswith("postbay.db-wal")]
    syncs, large = set(), 0
    for raw, email_id in zip(raws, ids, strict=True):
        sha256 = hashlib.sha256(raw).hexdigest()
        (reply,) = [call for call in trace if f"Ok: stored as {email_id}" in call.arguments]
        for mark in email_id, sha256:  # the email's row, and that of its bytes
            written = next(call for call in log if mark in call.arguments)
            sync = _sync_after(log, _end_of_commit(log, written))
            assert sync.ended < reply.began
            syncs.add(sync.began)
        if len(raw) > 256 * 1024:
            assert _file_is_safe_at(trace, sha256, len(raw)) < written.began
            large += 1
    assert large == len(raws[::5])
    report(messages=len(raws), large=large, log_syncs=len(syncs))


def test_a_commit_that_a_crash_left_unsynced_is_synced_before_its_retry_gets_250(tmp_path, dns):
    """The restart finds that commit in the kernel's cache, so the retry itself has nothing to write."""
    raw, file = mail(), tmp_path / "restart.trace"
    with running_process(tmp_path / "data", dns) as server:
        # The first purge empties the log. A new log's first sync is of its header, not of a commit.
        database, log = server.data_dir / "postbay.db", server.data_dir / "postbay.db-wal"
        eventually(lambda: log.stat().st_size < database.stat().st_size)
        server.send(mail())
        killing = attached(server, "-P", log, "-e", f"inject={','.join(SYNCS)}:signal=KILL")
        with killing, pytest.raises(smtplib.SMTPServerDisconnected):
            server.send(raw)
    strace = ["strace", "-D", "-f", "-y", "-o", file, "-e", f"trace={','.join(SYNCS)},listen"]
    with running_process(tmp_path / "data", dns, command=[*strace, *POSTBAY]) as server:
        assert f"repeated {server.send(raw)}" in server.log.read_text()
    trace = list(calls(file))
    synced = next(call for call in trace if call.path.endswith("postbay.db-wal"))
    assert synced.ended < [call for call in trace if call.name == "listen"][-1].began


def _sync_after(trace, done, path=None):
    path = str(path or done.path)
    return next(
        call for call in trace if call.name in SYNCS and call.path == path and call.began > done.ended
    )


def _end_of_commit(log, written):
    """A frame is a header and a page. A commit's last header holds the database's size, the others 0."""
    writes = [call for call in log if call.name in WRITES]
    for at in range(writes.index(written) - 1, len(writes)):
        if writes[at].result == FRAME_HEADER_BYTES:
            quoted = writes[at].arguments.partition('"')[2].rpartition('"')[0]
            if struct.unpack_from(">II", quoted.encode().decode("unicode_escape").encode("latin-1"))[1]:
                return writes[at + 1]
    raise AssertionError("never committed")


def _file_is_safe_at(trace, sha256, size_bytes):
    """Written whole, synced, renamed, and its folder synced; so is that folder's parent, if it is new."""
    (rename,) = [call for call in trace if call.name.startswith("rename") and sha256 in call.arguments]
    spool, target = map(Path, re.findall(r'"([^"]+)"', rename.arguments))
    writes = [call for call in trace if call.name in WRITES and call.path == str(spool)]
    assert sum(call.result for call in writes) == size_bytes
    assert _sync_after(trace, writes[-1]).ended < rename.began
    (made,) = [
        call for call in trace if call.name.startswith("mkdir") and f'{target.parent}"' in call.arguments
    ]
    folders = _sync_after(trace, rename, target.parent), _sync_after(trace, made, target.parents[1])
    return max(sync.ended for sync in folders)
