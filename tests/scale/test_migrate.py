import pytest

from bench.shared_storage import PASSWORD
from postbay.errors import StartupError
from postbay.storage.postgres import moving
from tests.agents.support import Setup, post
from tests.care.support import command, found, large_mail, stored_bytes
from tests.support.server import mail, running
from tests.support.stores import blob_files, sql

pytestmark = pytest.mark.external


@pytest.fixture
def storage(postgres_and_s3, tmp_path):
    return postgres_and_s3.settings(tmp_path)


@pytest.fixture
def data_dir(tmp_path, dns, monkeypatch):
    monkeypatch.setattr(moving, "_ROWS_AT_ONCE", 2)
    with running(tmp_path / "data", dns) as server:
        server.send(mail("An aardvark.", message_id="<first@sender.example>"))
        server.send(mail("A badger.", in_reply_to="<first@sender.example>", cc="a@x.example, b@x.example"))
        server.send(large_mail("A capybara."))
    return server.data_dir


def refusal(data_dir, storage, *arguments):
    return command(data_dir, *arguments, storage=storage, status=1)


def refusal_to_serve(data_dir, dns, storage):
    with pytest.raises(StartupError) as refused, running(data_dir, dns, storage=storage):
        pass
    return str(refused.value)


def test_ids_keys_links_cursors_and_waiting_jobs_survive_the_move(data_dir, dns, storage):
    def state(server):
        emails = [server.get(f"/emails/{email_id}", view="full") for email_id in server.ids()]
        lists = [server.get(path) for path in ("/conversations", "/inboxes", "/keys", "/events")]
        return emails, lists, stored_bytes(server), found(server, "capybara")

    with running(data_dir, dns) as old:
        setup = Setup(old)
        waiting, key = setup.send(), post(old, "/keys", name="reader", scope="read")["api_key"]
        link, before = old.get(f"/emails/{waiting}/eml")["url"], state(old)
        cursor = old.get("/emails/wait")["cursor"]
    assert "Moved 4 emails" in command(data_dir, "migrate", storage=storage)
    with running(data_dir, dns, storage=storage) as new, new.client(key) as reader:
        assert state(new) == before
        assert reader.get("/emails").is_success and new.api.get(link.replace(old.url, new.url)).is_success
        setup.server = new
        assert setup.claim()["data"]["email"]["id"] == waiting
        later = new.receive(mail(in_reply_to="<first@sender.example>"))
        assert new.get("/emails/wait", since=cursor)["email"]["id"] == later["id"]
        assert later["thread_id"] == before[0][-1]["thread_id"]
    assert "5 emails: no damage" in command(data_dir, "verify", storage=storage)
    assert "migrated to that database already" in refusal(data_dir, storage, "migrate")
    assert "has been moved" in refusal_to_serve(data_dir, dns, {})


@pytest.mark.parametrize(
    "step", ["postgres.moving.set_counter", "postgres.moving.finish", "s3.S3BlobFiles.put_file"]
)
def test_a_move_that_was_cut_short_is_not_served_and_goes_on(data_dir, dns, storage, monkeypatch, step):
    async def fail(*_):
        raise OSError(5, "cut short")

    with monkeypatch.context() as patch:
        patch.setattr(f"postbay.storage.{step}", fail)
        assert "cut short" in refusal(data_dir, storage, "migrate")
    assert "has not finished" in refusal_to_serve(data_dir.with_name("other"), dns, storage)
    (data_dir / "migrated").unlink(missing_ok=True)
    with running(data_dir, dns) as server:  # the old store carries on meanwhile
        server.api.delete(f"/emails/{found(server, 'badger')[0]}").raise_for_status()
        added = server.send(mail("A dingo."))
    assert "Moved 3 emails" in command(data_dir, "migrate", storage=storage)
    with running(data_dir, dns, storage=storage) as server:
        assert (found(server, "badger"), found(server, "dingo")) == ([], [added])
    assert "no damage" in command(data_dir, "verify", storage=storage)


def test_a_write_during_the_move_fails_the_final_check(data_dir, storage, monkeypatch):
    async def write_meanwhile(*_):
        sql(data_dir, "UPDATE workspaces SET name = 'renamed'")

    monkeypatch.setattr("postbay.care.migration.index_everything", write_meanwhile)
    assert "workspaces differs" in refusal(data_dir, storage, "migrate")


def test_a_damaged_file_is_named_and_the_rest_is_moved(data_dir, storage):
    blob_files(data_dir)[0].write_bytes(b"damaged")
    output = command(data_dir, "migrate", storage=storage, status=1)
    assert "missing or damaged" in output and "Moved 3 emails" in output
    assert "missing or damaged" in command(data_dir, "verify", storage=storage, status=1)


def test_a_live_source_and_a_foreign_target_are_refused(data_dir, dns, storage):
    with running(data_dir, dns):
        assert "Stop it first" in refusal(data_dir, storage, "migrate")
    with running(data_dir.with_name("other"), dns, storage=storage) as other:
        kept = other.send(mail())
        assert "is not empty" in refusal(data_dir, storage, "migrate")
        assert other.ids() == [kept]


def test_no_node_starts_empty_beside_a_sqlite_store(data_dir, dns, storage):
    assert "postbay migrate" in refusal_to_serve(data_dir, dns, storage)


@pytest.mark.parametrize("name", ["backup", "restore"])
def test_backup_and_restore_say_what_to_use_instead(tmp_path, storage, name):
    assert "pg_dump" in refusal(tmp_path / "data", storage, name, tmp_path / "backup")


@pytest.mark.parametrize(
    ("setting", "right", "wrong", "cause"),
    [
        ("database", PASSWORD, "wrong-secret", "password authentication failed"),
        ("database", PASSWORD, "wrong-secret/1@2", "%40"),
        ("database", f"{PASSWORD}@127.0.0.1:", "wrong-secret", "wrong host, port or option"),
        ("database", "search_path=", "search_path=no_", "no schema"),
        ("s3_secret_access_key", "test", "wrong-secret", "S3: "),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(data_dir, storage, setting, right, wrong, cause):
    said = refusal(data_dir, storage | {setting: storage[setting].replace(right, wrong)}, "migrate")
    assert cause in said and "wrong-secret" not in said
