"""Opens everything that is kept under data_dir."""

import shutil
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from postbay.config.storage import StorageSettings
from postbay.errors import StartupError, StorageUnavailable
from postbay.storage import migrations
from postbay.storage.blobs import BlobFiles, LocalBlobFiles, sync_directory
from postbay.storage.database import Database
from postbay.storage.reader import Reader
from postbay.storage.search.index import TextIndex
from postbay.storage.search.indexer import Indexer
from postbay.storage.sqlite.backend import open_sqlite
from postbay.storage.sqlite.text_index import SqliteTextIndex
from postbay.storage.wakeups import Wakeups

_READERS = 4
_USUAL_MIN_FREE_BYTES = 200_000_000


class Store:
    def __init__(
        self, data_dir: Path, settings: StorageSettings, db: Database, index: TextIndex, secret: bytes
    ) -> None:
        self.spool_dir = data_dir / "spool"
        self.db = db
        self.index = index
        self.secret = secret  # signs links and reply addresses
        self.files: BlobFiles = LocalBlobFiles(data_dir / "blobs")
        self.reader = Reader(db, self.files)
        self.indexer = Indexer(db, index, self.reader)
        self._min_free_bytes = settings.min_free_space

    def is_low_on_space(self) -> bool:
        disk = shutil.disk_usage(self.spool_dir)
        usual = min(_USUAL_MIN_FREE_BYTES, disk.total // 20)
        return disk.free < (usual if self._min_free_bytes is None else self._min_free_bytes)


@asynccontextmanager
async def open_store(data_dir: Path, settings: StorageSettings) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        try:
            for folder in data_dir, data_dir / "blobs", data_dir / "spool":
                folder.mkdir(0o700, parents=True, exist_ok=True)
            index_file = data_dir / "search.db"
            index = SqliteTextIndex(await stack.enter_async_context(open_sqlite(index_file)))
            opening = open_sqlite(data_dir / "postbay.db", readers=_READERS, attach=index_file)
            backend = await stack.enter_async_context(opening)
            await backend.write(migrations.migrate)
            await index.create()
            sync_directory(data_dir)
            sync_directory(data_dir.parent)
        except (OSError, sqlite3.DatabaseError, StorageUnavailable) as error:
            raise StartupError(
                f"Cannot open the store in {data_dir} (the data_dir setting): {error}"
            ) from None
        db = Database(backend, Wakeups())
        stack.push_async_callback(db.drain)
        yield Store(data_dir, settings, db, index, await db.read(migrations.signing_secret))
