"""Whichever write fails, the sender is told to try again, nothing is lost, and no restart is needed."""

import hashlib
import resource
import sys
from contextlib import contextmanager

import pytest

from tests.reliability.strace import attached
from tests.reliability.support import (
    Promises,
    deferral,
    descriptors,
    found,
    large_mail,
    original,
    verify,
)
from tests.support.server import eventually, mail, running_process

pytestmark = pytest.mark.sqlite_only

WRITE, SYNC = "write,pwrite64", "fsync,fdatasync"
# The calls that fail, the file that they must concern, and whether a small message needs them too.
STEPS = {
    "spool file sync": (SYNC, None, False),
    "new folder": ("/^mkdir", None, False),
    "new folder's sync": (SYNC, "blobs", False),
    "rename": ("/^rename", None, False),
    "folder sync": (SYNC, "blobs/{folder}", False),
    "log write": (WRITE, "postbay.db-wal", True),
    "log sync": (SYNC, "postbay.db-wal", True),
}


@contextmanager
def failing(server, calls, path, error):
    only = ["-P", server.data_dir / path] if path else []
    with attached(server, *only, "-e", f"trace={calls}", "-e", f"inject={calls}:error={error}") as trace:
        yield
    assert "(INJECTED)" in trace.read_text()


@contextmanager
def no_file_growing_past(server, size_bytes):
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size_bytes, usual[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_writes_that_the_kernel_refuses_defer_mail_until_they_work_again(tmp_path, dns):
    with running_process(tmp_path / "data", dns) as server:
        promises = Promises()
        promises.send(server, mail("before"))
        small, large = mail("small"), large_mail(600_000, "large")
        with no_file_growing_past(server, 100_000):  # the log is past that; the spool gets part of the way
            assert deferral(server, small) == deferral(server, large) == 451
            assert server.ids() == promises.ids[::-1]
        assert not list((server.data_dir / "spool").iterdir())
        promises.send(server, small)
        promises.send(server, large)
        promises.check(server)


@pytest.mark.external
@pytest.mark.parametrize("error", ["EIO", "ENOSPC"])
@pytest.mark.parametrize("step", STEPS)
def test_a_failing_step_defers_the_mail_and_loses_none(tmp_path, dns, step, error):
    calls, path, hits_small_mail = STEPS[step]
    promises, large, small = Promises(), large_mail(600_000, "large"), mail("small")
    folder = hashlib.sha256(large).hexdigest()[:2]
    with running_process(tmp_path / "data", dns) as server:
        promises.send(server, mail("before"))
        promises.check(server)
        open_files = descriptors(server)
        with failing(server, calls, path and path.format(folder=folder), error):
            for raw in [large, small] * 3 if hits_small_mail else [large] * 3:
                assert deferral(server, raw) in (451, 452)
            assert server.ids() == promises.ids
        assert not list((server.data_dir / "spool").iterdir())
        eventually(lambda: descriptors(server) <= open_files + 2)  # a second reader may have opened its files
        promises.send(server, large)
        promises.send(server, small)
        promises.check(server)
        server.process.kill()
    with running_process(tmp_path / "data", dns) as server:
        promises.check(server)
    verify(server.config)


@pytest.mark.external
@pytest.mark.parametrize("calls", [WRITE, SYNC])
def test_a_failing_index_holds_up_no_mail_and_hides_none(tmp_path, dns, calls):
    promises = Promises()
    with running_process(tmp_path / "data", dns) as server:
        with failing(server, calls, "search.db-wal", "EIO"):
            raw = mail("unindexed")
            email_id = promises.send(server, raw)
            assert original(server, email_id) == raw
            assert server.api.get("/emails/search", params={"q": "unindexed"}).status_code == 503
        assert found(server, "unindexed") == [email_id]
        promises.check(server)
    verify(server.config)


@pytest.mark.external
@pytest.mark.parametrize("calls", [WRITE, SYNC])
def test_a_failing_checkpoint_leaves_mail_safe_in_the_log(tmp_path, dns, calls):
    promises, often = Promises(), {"grace_days": 0, "purge_interval": 0.1}  # each purge ends in a checkpoint
    with running_process(tmp_path / "data", dns, retention=often) as server:
        trace = server.data_dir.with_suffix(".trace")
        with failing(server, calls, "postbay.db", "EIO"):
            promises.send(server, mail("before"))
            eventually(lambda: "(INJECTED)" in trace.read_text())
            promises.send(server, mail("during"))
        promises.send(server, mail("after"))
        server.process.kill()
    with running_process(tmp_path / "data", dns) as server:
        promises.check(server)
    verify(server.config)
