"""A small file system in memory, which only the server's process can see, filled to its last byte."""

import shutil
import smtplib
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from postbay.testing.starting import settings_for
from tests.reliability.support import MB, POSTBAY, Promises, deferral, found, large_mail, verify
from tests.support.server import eventually, mail, serving, write_config

pytestmark = [pytest.mark.external, pytest.mark.sqlite_only]

DISK_BYTES = 20 * MB
MOUNT = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$0" && exec "$@"'
PURGING = {"grace_days": 0, "purge_interval": 5}


@contextmanager
def on_small_disk(tmp_path, dns, **settings):
    """Its `data_dir` leads into the server's own view of the file systems."""
    disk = tmp_path / "disk"
    disk.mkdir()
    config = write_config(tmp_path / "config.toml", settings_for(disk / "data", dns, **settings))
    # The link lets the key be read from outside.
    script = f'ln -s "/proc/$$/root$0/data" "$0/../data" && {MOUNT}'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk, *POSTBAY]
    with serving([*command, "serve", "--config", config], tmp_path / "data") as server:
        yield server
        inside = ["nsenter", f"--target={server.process.pid}", "--user", "--mount", "--preserve-credentials"]
        verify(config, prefix=[*inside, f"--wd={Path.cwd()}"])


def fill(server, leaving=0):
    ballast = server.data_dir / "ballast"
    with suppress(OSError), ballast.open("ab", buffering=0) as file:
        while (extra := shutil.disk_usage(server.data_dir).free - leaving) > 0:
            file.write(bytes(extra))
    return ballast


def send_until_deferred(server, promises, make):
    with pytest.raises(smtplib.SMTPResponseException) as refusal:
        for _ in range(5000):
            promises.send(server, make())
    return refusal.value.smtp_code


def test_with_no_floor_a_full_disk_defers_mail_until_there_is_room(tmp_path, dns):
    promises = Promises()
    with on_small_disk(tmp_path, dns, storage={"min_free_space": 0}) as server:
        promises.send(server, large_mail(MB))
        ballast = fill(server, leaving=3 * MB)
        assert send_until_deferred(server, promises, lambda: large_mail(MB)) == 452
        assert send_until_deferred(server, promises, mail) == 452
        fill(server)
        assert deferral(server, mail()) == 452
        assert server.ids(limit=100) == promises.ids[::-1]
        assert server.get(f"/emails/{promises.ids[0]}")["attachments"]
        assert server.api.get(f"{server.url}/readyz").status_code == 503
        ballast.unlink()
        promises.send(server, mail())
        promises.send(server, large_mail(MB))
        promises.check(server)


@pytest.mark.parametrize("make", [mail, lambda: large_mail(400_000)], ids=["small", "large"])
def test_below_the_usual_floor_mail_waits_while_reading_and_deleting_make_room(tmp_path, dns, make):
    promises = Promises()
    with on_small_disk(tmp_path, dns, retention=PURGING) as server:
        doomed = server.send(large_mail(8 * MB, "doomed"))
        assert send_until_deferred(server, promises, make) == 452
        fill(server, leaving=DISK_BYTES // 30)
        assert deferral(server, mail()) == 452
        assert found(server, "doomed") == [doomed]
        assert server.download(f"/emails/{doomed}/eml")
        assert server.api.delete(f"/emails/{doomed}").status_code == 204
        eventually(lambda: server.api.get(f"{server.url}/readyz").status_code == 200)
        promises.send(server, make())
        promises.check(server)
