import pytest

from postbay.errors import StartupError
from tests.support.server import mail, running
from tests.support.stores import sql

LARGE = [("large.bin", "application/octet-stream", bytes(400_000))]


@pytest.mark.sqlite_only
def test_everything_stored_is_for_its_owner_only(server):
    server.send(mail(files=LARGE))
    server.get("/emails/search", q="hello")
    paths = [server.data_dir, *server.data_dir.rglob("*")]
    assert len(paths) > 8
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_mail_keys_and_links_outlast_a_restart_and_a_lost_index_is_rebuilt(tmp_path, dns):
    with running(tmp_path / "data", dns) as before:
        emails = [before.receive(mail("one word")), before.receive(mail("another word", files=LARGE))]
        link = before.get(f"/emails/{emails[1]['id']}/attachments/0")["url"]
    (tmp_path / "data" / "search.db").unlink(missing_ok=True)
    with running(tmp_path / "data", dns) as after:
        assert after.key == before.key
        assert [after.get(f"/emails/{email['id']}") for email in emails] == emails
        assert after.api.get(link.replace(before.url, after.url)).content == LARGE[0][2]
        assert after.ids("/emails/search", q="word") == [emails[1]["id"], emails[0]["id"]]


def test_a_store_from_a_newer_version_is_refused(tmp_path, dns):
    with running(tmp_path / "data", dns):
        pass
    sql(tmp_path / "data", "UPDATE store SET version = version + 1")
    with pytest.raises(StartupError, match="newer Postbay"), running(tmp_path / "data", dns):
        pass


def test_a_second_server_on_one_store_is_refused(server, dns):
    with pytest.raises(StartupError, match="Another Postbay"), running(server.data_dir, dns):
        pass
