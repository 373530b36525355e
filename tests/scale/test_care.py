import subprocess

import pytest

from postbay import clock
from postbay.care.housekeeping import sweep
from postbay.config.storage import StorageSettings
from postbay.hosting.checkup import examine
from postbay.storage.reader import Reader
from postbay.storage.store import open_store
from tests.care.support import command, found, large_mail, stored_bytes
from tests.support.server import eventually, mail, running, settings_for, write_config

pytestmark = pytest.mark.external


def test_each_node_indexes_its_own_mail_so_none_is_parsed_twice(cluster, dns, monkeypatch):
    parsed_again, each = [], Reader.each
    monkeypatch.setattr(Reader, "each", lambda *call: parsed_again.extend(call[1]) or each(*call))
    monkeypatch.setattr("postbay.storage.postgres.indexer._PATIENCE_SECONDS", 600)
    nodes = [
        cluster.enter_context(running(cluster.new_data_dir(), dns, storage=cluster.storage)) for _ in range(2)
    ]
    for node in nodes * 50:
        node.send(mail())
    is_done = "SELECT 1 FROM words_progress WHERE position >= (SELECT max(seq) FROM messages)"
    eventually(lambda: cluster.query(is_done))
    assert (cluster.query("SELECT count(*) FROM words"), len(parsed_again)) == ([(100,)], 0)


async def test_a_sweep_takes_only_objects_of_this_store_that_no_row_names(cluster, postgres_and_s3, tmp_path):
    cluster.start(-5)[0].send(large_mail())  # S3 gives times in whole seconds
    (used,), bucket = cluster.objects(), postgres_and_s3.s3.bucket
    stray, foreign = f"{used}0", f"{used.partition('/')[0]}/notes.txt"
    for path in stray, foreign:
        await bucket.put_async(path, b"left over")
    async with open_store(tmp_path / "care", StorageSettings(**cluster.storage)) as store:
        await sweep(store, clock.after(-3600))
        assert set(cluster.objects()) == {used, stray, foreign}
        await sweep(store, clock.after(60))
    assert set(cluster.objects()) == {used, foreign}


def test_a_dump_restores_to_the_same_mail(cluster, postgres_and_s3, tmp_path, dns):
    (node,), postgres = cluster.start(0), postgres_and_s3.postgres
    ids = [node.send(make("numbat")) for make in (mail, large_mail)]
    schema, copy = cluster.query("SELECT current_schema()")[0][0], f"{postgres.url}_restored"
    dump = subprocess.check_output(["pg_dump", "--format=custom", f"--schema={schema}", postgres.url])
    postgres.query("CREATE DATABASE postgres_restored")
    subprocess.run(["pg_restore", f"--dbname={copy}"], input=dump, check=True)
    storage = cluster.storage | {"database": f"{copy}?search_path={schema}"}
    assert "2 emails: no damage" in command(tmp_path / "restored", "verify", storage=storage)
    with running(tmp_path / "restored", dns, storage=storage) as restored:
        assert (found(restored, "numbat"), stored_bytes(restored)) == (ids[::-1], stored_bytes(node))


@pytest.mark.parametrize(("change", "level"), [({}, "ok"), ({"s3_secret_access_key": "wrong"}, "fault")])
def test_doctor_tries_both_stores_before_a_node_has_run(cluster, tmp_path, dns, change, level):
    settings = settings_for(tmp_path / "data", dns, storage=cluster.storage | change)
    findings = examine(write_config(tmp_path / "doctor.toml", settings))
    assert [finding.level for finding in findings if finding.subject == "Store"] == [level]
    assert not (tmp_path / "data").exists()
