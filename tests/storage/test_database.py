import asyncio

import pytest

from postbay.config.storage import StorageSettings
from postbay.storage.store import open_store
from tests.support import stores


@pytest.fixture
async def db(tmp_path):
    async with open_store(tmp_path / "data", StorageSettings(**stores.section(tmp_path / "data"))) as store:
        yield store.db


async def add(tx, names):
    for name in names:
        tx.insert("spent_tokens", nonce=name, expires_at=0)
        await tx.flush()
        if name == "bad":
            raise ValueError(name)
    return names


async def stored(tx):
    return sorted(row[0] for row in await tx.rows("SELECT nonce FROM spent_tokens"))


async def test_one_bad_write_fails_alone_and_leaves_nothing(db):
    writes = [db.write_batched(add, name) for name in ("a", "bad", "b")] + [db.write(add, ["c", "bad"])]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert [type(result) for result in results] == [str, ValueError, str, ValueError]
    assert await db.read(stored) == ["a", "b"]


async def test_a_cancelled_caller_leaves_no_half_of_its_write(db):
    db.write(add, ["a", "b"]).cancel()
    await db.write(add, ["c"])
    assert await db.read(stored) == ["a", "b", "c"]
