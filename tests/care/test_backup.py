import pytest

from postbay.care.backup import back_up
from postbay.storage.sqlite import upkeep
from tests.care.support import command, found, large_mail, stored_bytes
from tests.support.server import eventually, running
from tests.support.stores import blob_files, sql

pytestmark = pytest.mark.sqlite_only


def test_a_backup_of_a_live_server_restores_to_the_same_mail_keys_and_search(data_dir, dns, tmp_path):
    backup, restored = tmp_path / "cöpy ?#1", tmp_path / "restored"
    with running(data_dir, dns) as server:
        server.send(large_mail(seed=1))
        command(data_dir, "backup", backup)
        before = server.key, server.ids(), stored_bytes(server)
    assert "Restored 4 emails" in command(restored, "restore", backup)
    assert not [
        file for root in (backup, restored) for file in [root, *root.rglob("*")] if file.stat().st_mode & 0o77
    ]
    with running(restored, dns) as server:
        assert (server.key, server.ids(), stored_bytes(server)) == before
        assert len(found(server, "capybara")) == 1


def test_a_purge_during_a_backup_takes_nothing_from_it(data_dir, dns, tmp_path):
    with running(data_dir, dns, retention={"grace_days": 0, "purge_interval": 0.02}) as server:
        large = found(server, "capybara")[0]

        class PurgeMidway:
            problem = staticmethod(pytest.fail)

            def show(self, step, done, total):
                if server.api.delete(f"/emails/{large}").is_success:
                    eventually(lambda: not sql(data_dir, "SELECT 1 FROM messages WHERE id = ?", large))

        back_up(data_dir, tmp_path / "backup", PurgeMidway())
    assert "Restored 3 emails" in command(tmp_path / "restored", "restore", tmp_path / "backup")
    command(data_dir, "backup", tmp_path / "backup")
    assert blob_files(tmp_path / "backup") == []


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interrupted_backup_is_not_restored_and_spoils_no_earlier_one(data_dir, tmp_path, monkeypatch):
    backup = tmp_path / "backup"
    for status, outcome in (1, "never finished"), (0, "Restored 3"):
        with monkeypatch.context() as patch:
            patch.setattr(upkeep, "blob_files", interrupt)
            command(data_dir, "backup", backup, status=130)
        assert outcome in command(tmp_path / "restored", "restore", backup, status=status)
        command(data_dir, "backup", backup)


@pytest.mark.parametrize("step", ["storage.sqlite.upkeep.blob_files", "care.progress.index_everything"])
def test_an_interrupted_restore_can_be_run_again(data_dir, tmp_path, monkeypatch, step):
    command(data_dir, "backup", tmp_path / "backup")
    with monkeypatch.context() as patch:
        patch.setattr(f"postbay.{step}", interrupt)
        command(tmp_path / "restored", "restore", tmp_path / "backup", status=130)
    assert "Restored 3" in command(tmp_path / "restored", "restore", tmp_path / "backup")


def test_nothing_is_overwritten_by_mistake(data_dir, tmp_path):
    backup = tmp_path / "backup"
    command(data_dir, "backup", backup)
    assert "already holds a store" in command(data_dir, "restore", backup, status=1)
    assert "neither empty nor a backup" in command(data_dir, "backup", data_dir, status=1)
    assert "is not a backup" in command(tmp_path / "new", "restore", data_dir, status=1)
    sql(data_dir, "UPDATE store SET secret = 'ff'")
    assert "another store" in command(data_dir, "backup", backup, status=1)


def test_a_damaged_file_does_not_replace_its_good_copy_and_is_reported_without_one(data_dir, tmp_path):
    command(data_dir, "backup", tmp_path / "backup")
    blob_files(data_dir)[0].write_bytes(b"rot")
    command(data_dir, "backup", tmp_path / "backup")
    command(tmp_path / "restored", "restore", tmp_path / "backup")
    assert "missing or damaged" in command(data_dir, "backup", tmp_path / "other", status=1)


@pytest.mark.parametrize("words", ["verify", "reparse", "backup x", "export x", "import . --inbox a@b.test"])
def test_no_command_makes_a_store_by_accident(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    assert "There is no store" in command(tmp_path / "absent", *words.split(), status=1)
    assert not (tmp_path / "absent").exists()
