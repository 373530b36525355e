import pytest

from tests.care.support import command
from tests.support.stores import blob_files, sql


def test_a_sound_store_passes(data_dir):
    assert command(data_dir, "verify") == "Checked 3 emails: no damage.\n"


@pytest.mark.parametrize(
    ("damage", "report"),
    [
        (
            "UPDATE blobs SET data = (SELECT reading FROM blobs WHERE data IS NULL)",
            "in the database",
        ),
        ("UPDATE blobs SET data = substr(data, 1, 1) WHERE data IS NOT NULL", "in the database"),
        ("UPDATE blobs SET reading = substr(reading, 1, 1)", "saved reading is damaged"),
        ("DELETE FROM blobs", "has no stored bytes"),
        ("UPDATE messages SET size_bytes = 1", "wrong size"),
        ("UPDATE messages SET details = substr(details, 1, 1)", "cannot be read"),
        ("DELETE FROM messages WHERE parent_id IS NULL", "lost its parent"),
        ("DELETE FROM threads", "lost its thread"),
        ("UPDATE threads SET message_count = 9", "miscounts its emails"),
        ("DELETE FROM inboxes", "has no inbox"),
        ("DELETE FROM recipients", "not listed under its recipients"),
        ("UPDATE workspaces SET used_bytes = 0", "miscounts its storage"),
        ("UPDATE store SET counter = 1", "index is ahead"),
    ],
)
def test_damage_to_rows_is_found(data_dir, damage, report):
    sql(data_dir, damage)
    assert report in command(data_dir, "verify", status=1)


@pytest.mark.parametrize(
    ("damage", "report"),
    [
        ("DELETE FROM indexed", "not in the search index"),
        ("INSERT INTO indexed VALUES (1, 1)", "which is no email"),
        ("DELETE FROM words_data WHERE id > 10", "delete search.db"),
    ],
)
@pytest.mark.sqlite_only
def test_damage_to_the_index_is_found_and_reparse_mends_it(data_dir, damage, report):
    sql(data_dir, damage, file="search.db")
    assert report in command(data_dir, "verify", status=1)
    command(data_dir, "reparse")
    command(data_dir, "verify")


@pytest.mark.parametrize("change", [None, lambda raw: b"", lambda raw: raw[:-1], lambda raw: b"X" + raw[1:]])
@pytest.mark.sqlite_only
def test_a_missing_or_altered_file_is_found(data_dir, change):
    (file,) = blob_files(data_dir)
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    assert file.name in command(data_dir, "verify", status=1)


@pytest.mark.sqlite_only
def test_a_broken_database_page_is_found_and_not_backed_up(data_dir, tmp_path):
    ((page,),) = sql(data_dir, "SELECT rootpage FROM sqlite_master WHERE name = 'messages_by_sender'")
    with (data_dir / "postbay.db").open("r+b") as file:
        file.seek((page - 1) * 8192)
        file.write(b"\xff" * 100)
    assert "postbay.db" in command(data_dir, "verify", status=1)
    assert "is damaged" in command(data_dir, "backup", tmp_path / "backup", status=1)
