"""Moves a SQLite store to PostgreSQL and S3. It writes only what differs, so it can be run again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from itertools import count
from pathlib import Path

from postbay.care.originals import checked
from postbay.care.progress import Progress, index_everything
from postbay.config.storage import StorageSettings
from postbay.errors import StartupError
from postbay.storage import migrations, walk
from postbay.storage.blobs import Blob, alone_in, sync_directory
from postbay.storage.postgres import moving
from postbay.storage.postgres.moving import Page, Table
from postbay.storage.s3 import S3BlobFiles
from postbay.storage.sqlite import upkeep
from postbay.storage.store import DATABASE, MIGRATED_MARK, Store, open_store
from postbay.storage.transaction import last_number

_FILES_AT_ONCE = 4


async def migrate_store(data_dir: Path, settings: StorageSettings, progress: Progress) -> int:
    """Returns how many emails were moved. The source is left as it was, but for a mark."""
    async with open_store(data_dir, StorageSettings(), prepare=migrations.migrate) as source:
        in_use = f"A server or another migration is using {source.spool_dir.parent}. Stop it first."
        with alone_in(source.spool_dir, in_use):
            prepare = partial(moving.prepare_to_fill, secret=source.secret.hex())
            async with open_store(data_dir, settings, prepare=prepare) as target:
                await target.files.check()
                await _move(data_dir, source, target, progress)
                # In this order: the two stores must never both be open for mail.
                (data_dir / MIGRATED_MARK).touch(0o600)
                sync_directory(data_dir)
                await target.db.write(moving.finish)
                return await target.db.read(walk.count, walk.live())


async def _move(data_dir: Path, source: Store, target: Store, progress: Progress) -> None:
    if faults := await source.db.faults():
        raise StartupError(f"The SQLite store is damaged, so it was not copied: {faults[-1]}")
    tables, counter = await source.db.read(moving.tables_in_source), await source.db.read(last_number)
    await _copy_files(data_dir, source, target, progress)
    async for page in _differing(source, target, tables, partial(progress.show, "Copying rows")):
        if await target.db.read(target.index.position):  # an earlier run has indexed other rows
            await target.index.clear()
        await target.db.write(moving.put, page)
    await target.db.write(moving.set_counter, counter)
    for table in tables:
        await target.db.write(moving.analyze, table)
    await index_everything(target, progress)
    async for page in _differing(source, target, tables, partial(progress.show, "Checking rows")):
        raise StartupError(
            f"The copy of the table {page.table.name} differs. "
            "Stop whatever is writing to the SQLite store, and run this again."
        )


async def _differing(
    source: Store, target: Store, tables: list[Table], show: Callable[[int, int], None]
) -> AsyncIterator[Page]:
    total, done = sum([await source.db.read(moving.count, table) for table in tables]), 0
    for table in tables:
        after: moving.Values | None = ()
        while after is not None:
            page = await source.db.read(moving.page_after, table, after)
            if not await target.db.read(moving.holds, page):
                yield page
            after = table.key_of(page.rows[-1]) if page.rows else None
            show(done := done + len(page.rows), total)


async def _copy_files(data_dir: Path, source: Store, target: Store, progress: Progress) -> None:
    """Each is read back and checked against its hash."""
    bucket, wanted = target.files, await asyncio.to_thread(upkeep.blob_files, data_dir / DATABASE)
    assert isinstance(bucket, S3BlobFiles)
    left, done = iter(wanted.items()), count(1)

    async def copy_some() -> None:
        for location, sha256 in left:
            blob, file = Blob(sha256, location), data_dir / "blobs" / location
            if not await _is_whole(target, blob):
                if await _is_whole(source, blob):
                    await bucket.put_file(file, location)
                    if not await _is_whole(target, blob):
                        raise StartupError(f"S3 gave back other bytes than those of {file}. Run this again.")
                else:
                    progress.problem(f"{file} is missing or damaged, and was left out")
            progress.show("Copying large messages", next(done), len(wanted))

    for failure in await asyncio.gather(
        *(copy_some() for _ in range(_FILES_AT_ONCE)), return_exceptions=True
    ):
        if failure:
            raise failure


async def _is_whole(store: Store, blob: Blob) -> bool:
    async with checked(store.files, blob) as raw:
        return raw is not None
