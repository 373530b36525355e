"""Writes mail out as it was received, to an mbox or a Maildir."""

import os
from collections.abc import AsyncIterator
from pathlib import Path

from postbay import clock
from postbay.care import mbox
from postbay.care.originals import intact_bytes
from postbay.care.progress import Progress
from postbay.errors import StartupError
from postbay.mail.domains import address_key, domain_of
from postbay.mail.model import Raw
from postbay.storage import directory, walk
from postbay.storage.blobs import sync_directory
from postbay.storage.directory import Inbox
from postbay.storage.messages import Message
from postbay.storage.search.index import Sql
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction

_MAILDIR_FOLDERS = ("cur", "new", "tmp")


async def inbox_at(tx: Transaction, address: str) -> Inbox:
    """By its own address, deleted or not. A mistyped one must not export the catch-all."""
    key, name = address_key(address), domain_of(address)
    domain = await directory.proven_domain(tx, name) if name else None
    if domain and (inbox := (await directory.inboxes_at(tx, domain, [key])).get(key)):
        return inbox
    raise StartupError(f"No inbox has the address {address}. A catch-all's is like '*@example.com'.")


async def export_mbox(store: Store, which: Sql, file: Path, progress: Progress) -> int:
    """The file gets its name only when it is complete."""
    if file.exists():
        raise StartupError(f"{file} exists, and was left as it is. Name a new file.")
    unfinished, count = file.with_name(f"{file.name}.partial"), 0
    unfinished.unlink(missing_ok=True)
    with unfinished.open("xb") as out:
        async for message, raw in _each(store, which, progress):
            out.write(mbox.written(raw, message.key))
            count += 1
        out.flush()
        os.fsync(out.fileno())
    unfinished.rename(file)
    sync_directory(file.absolute().parent)
    return count


async def export_maildir(store: Store, which: Sql, folder: Path, progress: Progress) -> int:
    """Returns how many were added. What an earlier run wrote is known even after it has been read."""
    if folder.exists() and not (folder / "cur").is_dir() and any(folder.iterdir()):
        raise StartupError(f"{folder} is neither empty nor a Maildir. Name another folder.")
    for name in _MAILDIR_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    seen, count = {file.name.partition(":")[0].partition(",")[0] for file in (folder / "cur").iterdir()}, 0
    async for message, raw in _each(store, which, progress):
        seconds, micros = divmod(message.key, clock.SECOND)
        name = f"{seconds:09}.M{micros:06}.{message.id}.{mbox.OUR_MARK}"
        unfinished, file = folder / "tmp" / name, folder / "new" / name
        # Files are synced together at the end, so a power cut can leave a short one.
        if name in seen or (file.exists() and file.stat().st_size == len(raw)):
            continue
        unfinished.write_bytes(raw)
        os.utime(unfinished, (seconds, seconds))  # IMAP servers show this as the time of receipt
        unfinished.replace(file)
        count += 1
    os.sync()
    return count


async def _each(store: Store, which: Sql, progress: Progress) -> AsyncIterator[tuple[Message, Raw]]:
    total, done = await store.db.read(walk.count, which), 0
    async for page in walk.pages(store.db, which):
        async for message, raw in intact_bytes(store, page, progress):
            yield message, raw
        done += len(page)
        progress.show("Exporting", done, total)
