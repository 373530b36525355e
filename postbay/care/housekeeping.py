"""Retention and purging, in the background of a server."""

import asyncio
import logging
import time

from postbay import clock
from postbay.config.settings import Settings
from postbay.storage import blobs, purging, walk
from postbay.storage.blobs import MissingBlob
from postbay.storage.messages import Message
from postbay.storage.store import Store

log = logging.getLogger(__name__)

_EXPIRY_SECONDS = 3600
_ABANDONED_AFTER = clock.DAY  # a younger file may be waiting for its commit


async def keep_house(settings: Settings, store: Store) -> None:
    retention, next_purge = settings.retention, time.monotonic()
    while True:
        if expired := await expire(store):
            log.info(
                "Deleted %d emails that were past their inbox's retention, or whose workspace is gone",
                expired,
            )
        if time.monotonic() >= next_purge:
            next_purge = time.monotonic() + retention.purge_interval
            if purged := await purge(store, clock.now() - int(retention.grace_days * clock.DAY)):
                log.info("Purged %d deleted emails", purged)
            await sweep(store, clock.now() - _ABANDONED_AFTER)
        await asyncio.sleep(min(_EXPIRY_SECONDS, next_purge - time.monotonic()))


async def expire(store: Store) -> int:
    count = 0
    for which in await store.db.read(purging.overdue):
        async for page in walk.pages(store.db, which):
            count += await store.db.write(purging.expire, [message.key for message in page])
    return count


async def purge(store: Store, deleted_before: int) -> int:
    """Index first, rows second, files last: wherever this stops, the next run finds what is left."""
    if store.is_low_on_space():
        await store.db.reclaim()  # purging writes before it frees anything, and the log has room to give
    count = 0
    while doomed := walk.first_page(await store.db.read(purging.deleted_before, deleted_before)):
        # Once the index has passed a deleted message, nothing adds it again.
        await store.indexer.catch_up()
        if held := await store.db.read(purging.still_indexed, store.index, doomed):
            await _unindex(store, [message for message in doomed if message.key in held])
            continue
        for location in await store.db.write(purging.purge, doomed):
            await store.files.remove(location)
        count += len(doomed)
    await store.index.reclaim()
    await store.db.reclaim()
    return count


async def _unindex(store: Store, doomed: list[Message]) -> None:
    try:
        documents = await asyncio.gather(*map(store.indexer.document, doomed))
    except MissingBlob:  # nothing says which words were its own
        await store.index.clear()
    else:
        await store.index.remove({one.key: document for one, document in zip(doomed, documents, strict=True)})


async def sweep(store: Store, written_before: int) -> None:
    """Remove the files that no row names, left by a crash or kept for a backup that was running."""
    # A file older than the database belongs to one that was lost, and may be the only copy of its mail.
    made_at = await store.db.read(purging.store_made_at)
    async for files in store.files.listing():
        if old := [file for file in files if made_at < file.written_at < written_before]:
            in_use = await store.db.read(blobs.locations, {file.sha256 for file in old})
            for file in old:
                if in_use.get(file.sha256) != file.location:
                    await store.files.remove(file.location)
