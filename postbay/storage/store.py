"""Opens the store: SQLite and files under data_dir, or PostgreSQL and S3."""

import shutil
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from postbay.config.storage import StorageSettings
from postbay.errors import StartupError, StorageUnavailable
from postbay.storage import migrations
from postbay.storage.blobs import BlobFiles, LocalBlobFiles, sync_directory
from postbay.storage.database import Database, Work
from postbay.storage.reader import Reader
from postbay.storage.search.index import TextIndex
from postbay.storage.search.indexer import Indexer
from postbay.storage.sqlite.backend import open_sqlite
from postbay.storage.sqlite.text_index import SqliteTextIndex
from postbay.storage.wakeups import Wakeups

DATABASE = "postbay.db"
MIGRATED_MARK = "migrated"

_READERS = 4
_SPOOL = "spool"
_USUAL_MIN_FREE_BYTES = 200_000_000


class Store:
    def __init__(self, data_dir: Path, settings: StorageSettings, parts: _Parts, secret: bytes) -> None:
        self.spool_dir = data_dir / _SPOOL
        self.db = parts.db
        self.index = parts.index
        self.files = parts.files
        self.secret = secret  # signs links and reply addresses
        self.join_other_nodes = parts.join
        self.reader = Reader(self.db, self.files)
        self.indexer = parts.indexer(self.db, reader=self.reader)
        self._min_free_bytes = settings.min_free_space

    def is_low_on_space(self) -> bool:
        disk = shutil.disk_usage(self.spool_dir)
        usual = min(_USUAL_MIN_FREE_BYTES, disk.total // 20)
        return disk.free < (usual if self._min_free_bytes is None else self._min_free_bytes)


@dataclass(frozen=True, slots=True)
class _Parts:
    """All that differs between one machine and several."""

    db: Database
    index: TextIndex
    files: BlobFiles
    indexer: Callable[..., Indexer]
    join: Callable[[str], Awaitable[None]] | None = None  # takes the operator's key


def has_been_used(data_dir: Path) -> bool:
    """A new volume is not empty: it holds lost+found."""
    return any((data_dir / name).exists() for name in (DATABASE, _SPOOL))


@asynccontextmanager
async def open_store(
    data_dir: Path, settings: StorageSettings, *, prepare: Work[None] | None = None
) -> AsyncIterator[Store]:
    """A migration passes `prepare`, which makes the schema and stands in for the usual refusals."""
    async with AsyncExitStack() as stack:
        try:
            if not prepare:
                _refuse_the_wrong_store(data_dir, settings)
            for folder in data_dir, data_dir / _SPOOL:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            if settings.database:
                parts = await _open_shared(stack, data_dir, settings, prepare)
            else:
                parts = await _open_local(stack, data_dir, prepare)
        except (OSError, sqlite3.DatabaseError, StorageUnavailable) as error:
            place = (
                "that storage.database names"
                if settings.database
                else f"in {data_dir} (the data_dir setting)"
            )
            raise StartupError(f"Cannot open the store {place}: {error}") from None
        stack.push_async_callback(parts.db.drain)
        yield Store(data_dir, settings, parts, await parts.db.read(migrations.signing_secret))


async def _open_local(stack: AsyncExitStack, data_dir: Path, prepare: Work[None] | None) -> _Parts:
    (data_dir / "blobs").mkdir(0o700, exist_ok=True)
    index_file = data_dir / "search.db"
    # Each size of batch is a statement of its own, which a cache would keep with all of its text.
    index = SqliteTextIndex(await stack.enter_async_context(open_sqlite(index_file, cached_statements=0)))
    opening = open_sqlite(data_dir / DATABASE, readers=_READERS, attach=index_file)
    backend = await stack.enter_async_context(opening)
    await backend.write(prepare or migrations.migrate)
    await index.create()
    sync_directory(data_dir)
    sync_directory(data_dir.parent)
    return _Parts(
        Database(backend, Wakeups()), index, LocalBlobFiles(data_dir / "blobs"), partial(Indexer, index=index)
    )


def require_extras() -> None:
    if missing := [name for name in ("asyncpg", "obstore") if not find_spec(name)]:
        fix = "In Postbay's source folder, run: pip install '.[postgres,s3]'"
        raise StartupError(f"storage.database needs {' and '.join(missing)}. {fix}")


async def _open_shared(
    stack: AsyncExitStack, data_dir: Path, settings: StorageSettings, prepare: Work[None] | None
) -> _Parts:
    require_extras()
    from postbay.storage.postgres.backend import PostgresBackend
    from postbay.storage.postgres.indexer import SharingIndexer
    from postbay.storage.postgres.link import Link
    from postbay.storage.postgres.moving import prepare_to_serve
    from postbay.storage.postgres.peers import join
    from postbay.storage.postgres.text_index import PostgresTextIndex
    from postbay.storage.s3 import S3BlobFiles

    assert settings.database
    files, wakeups = S3BlobFiles(settings, data_dir / _SPOOL), Wakeups()
    link = Link(settings.database.get_secret_value(), wakeups)
    await stack.enter_async_context(link.standing())
    backend, index = (
        PostgresBackend(link, "mail", _READERS),
        PostgresTextIndex(PostgresBackend(link, "index")),
    )
    await backend.write(prepare or prepare_to_serve)
    await index.create()
    db = Database(backend, wakeups)
    return _Parts(db, index, files, partial(SharingIndexer, index=index), partial(join, db, link))


def _refuse_the_wrong_store(data_dir: Path, settings: StorageSettings) -> None:
    """Either mistake would look like a server that has lost its mail."""
    mark = data_dir / MIGRATED_MARK
    if settings.database and (data_dir / DATABASE).exists() and not mark.exists():
        raise StartupError(
            f"{data_dir} holds a SQLite store that has not been moved to storage.database. "
            "Run `postbay migrate`; or, to leave its mail behind, change data_dir."
        )
    if mark.exists() and not settings.database:
        raise StartupError(
            f"The store in {data_dir} has been moved to PostgreSQL. Set storage.database and storage.blobs; "
            f"or, to go back to the mail as it was before the move, delete {mark}."
        )
