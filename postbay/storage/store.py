"""Opens the store: SQLite and files under data_dir, or PostgreSQL and S3."""

import shutil
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from postbay.config.storage import StorageSettings
from postbay.errors import StartupError, StorageUnavailable
from postbay.storage import migrations
from postbay.storage.blobs import BlobFiles, LocalBlobFiles, sync_directory
from postbay.storage.database import Backend, Database
from postbay.storage.reader import Reader
from postbay.storage.search.index import TextIndex
from postbay.storage.search.indexer import Indexer
from postbay.storage.sqlite.backend import open_sqlite
from postbay.storage.sqlite.text_index import SqliteTextIndex
from postbay.storage.wakeups import Wakeups

_READERS = 4
_SPOOL = "spool"
_USUAL_MIN_FREE_BYTES = 200_000_000


class Store:
    def __init__(
        self, data_dir: Path, settings: StorageSettings, db: Database, parts: "_Parts", secret: bytes
    ) -> None:
        self.spool_dir = data_dir / _SPOOL
        self.db = db
        self.index = parts.index
        self.files = parts.files
        self.secret = secret  # signs links and reply addresses
        self.reader = Reader(db, self.files)
        self.indexer = Indexer(db, self.index, self.reader)
        self._min_free_bytes = settings.min_free_space

    def is_low_on_space(self) -> bool:
        disk = shutil.disk_usage(self.spool_dir)
        usual = min(_USUAL_MIN_FREE_BYTES, disk.total // 20)
        return disk.free < (usual if self._min_free_bytes is None else self._min_free_bytes)


@dataclass(frozen=True, slots=True)
class _Parts:
    """All that differs between one machine and several."""

    backend: Backend
    index: TextIndex
    files: BlobFiles


@asynccontextmanager
async def open_store(data_dir: Path, settings: StorageSettings) -> AsyncIterator[Store]:
    wakeups = Wakeups()
    async with AsyncExitStack() as stack:
        try:
            for folder in data_dir, data_dir / _SPOOL:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            if settings.database:
                parts = await _open_shared(stack, data_dir, settings, wakeups)
            else:
                parts = await _open_local(stack, data_dir)
        except (OSError, sqlite3.DatabaseError, StorageUnavailable) as error:
            place = (
                "that storage.database names"
                if settings.database
                else f"in {data_dir} (the data_dir setting)"
            )
            raise StartupError(f"Cannot open the store {place}: {error}") from None
        db = Database(parts.backend, wakeups)
        stack.push_async_callback(db.drain)
        yield Store(data_dir, settings, db, parts, await db.read(migrations.signing_secret))


async def _open_local(stack: AsyncExitStack, data_dir: Path) -> _Parts:
    (data_dir / "blobs").mkdir(0o700, exist_ok=True)
    index_file = data_dir / "search.db"
    index = SqliteTextIndex(await stack.enter_async_context(open_sqlite(index_file)))
    opening = open_sqlite(data_dir / "postbay.db", readers=_READERS, attach=index_file)
    backend = await stack.enter_async_context(opening)
    await backend.write(migrations.migrate)
    await index.create()
    sync_directory(data_dir)
    sync_directory(data_dir.parent)
    return _Parts(backend, index, LocalBlobFiles(data_dir / "blobs"))


async def _open_shared(
    stack: AsyncExitStack, data_dir: Path, settings: StorageSettings, wakeups: Wakeups
) -> _Parts:
    try:
        from postbay.storage.postgres.backend import connect, open_postgres
        from postbay.storage.postgres.notices import Notices
        from postbay.storage.postgres.text_index import PostgresTextIndex
        from postbay.storage.s3 import S3BlobFiles
    except ModuleNotFoundError as error:
        fix = "In Postbay's source folder, run: pip install '.[postgres,s3]'"
        raise StartupError(f"storage.database needs {error.name}, which is not installed. {fix}") from None
    assert settings.database
    url, notices = settings.database.get_secret_value(), Notices(wakeups)
    files = S3BlobFiles(settings, data_dir / _SPOOL)
    backend = await stack.enter_async_context(
        open_postgres(url, lock="mail", readers=_READERS, notices=notices)
    )
    index = PostgresTextIndex(await stack.enter_async_context(open_postgres(url, lock="index")))
    await backend.write(migrations.migrate)
    await index.create()
    await stack.enter_async_context(notices.listening(lambda: connect(url)))
    return _Parts(backend, index, files)
