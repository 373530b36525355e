"""Each size of batch makes a statement of its own, and a cached statement holds its last parameters."""

import _sqlite3
import ctypes

import pytest

from postbay.config.storage import StorageSettings
from postbay.storage import blobs
from postbay.storage.search.index import Document
from postbay.storage.store import open_store
from tests.reliability.support import MB

pytestmark = pytest.mark.sqlite_only


def held_by_sqlite():
    return ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used()


async def test_batches_of_many_sizes_leave_no_copy_of_their_mail_in_memory(tmp_path):
    async def add_and_take_back(tx, count):
        await tx.execute("SAVEPOINT trial")  # so that the page cache does not fill instead
        for number in range(count):
            blobs.add(tx, blobs.Blob(str(number), data=bytes(100_000)))
        assert await blobs.count(tx) == count
        await tx.execute("ROLLBACK TO trial")

    async with open_store(tmp_path, StorageSettings()) as store:
        before, wordless = held_by_sqlite(), Document(" " * 100_000, "", "", "", "", "")
        for count in range(1, 25):  # 30 MB each way
            await store.db.write(add_and_take_back, count)
            await store.index.add({count * 100 + key: wordless for key in range(count)}, count - 1, count)
        assert held_by_sqlite() - before < 10 * MB
