"""Checks every hash and reference in a store, which may be in use."""

from postbay.care.originals import checked, unpacked
from postbay.care.progress import Progress
from postbay.storage import blobs, messages, recipients, references, walk
from postbay.storage.blobs import Blob
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction

_BLOBS_AT_ONCE = 100


async def verify_store(store: Store, progress: Progress) -> int:
    """Returns how many emails there are. Damage is reported as problems."""
    progress.show("Checking the database", 0, 1)
    faults = await store.db.faults()
    progress.show("Checking the database", 1, 1)
    for fault in faults:
        progress.problem(fault)
    if faults:  # its answers cannot be trusted
        return 0
    await _check_blobs(store, progress)
    for done, (fault, query) in enumerate(references.CHECKS.items(), 1):
        for failure in await store.db.read(references.failures, fault, query):
            progress.problem(failure)
        progress.show("Checking references", done, len(references.CHECKS))
    count = await _check_emails(store, progress)
    await _check_index(store, progress)
    return count


async def _check_blobs(store: Store, progress: Progress) -> None:
    total, done, after = await store.db.read(blobs.count), 0, ""
    while hashes := await store.db.read(blobs.hashes_after, after, _BLOBS_AT_ONCE):
        found = await store.db.read(blobs.fetch, hashes)
        sizes = {sha256: await _size_if_whole(store, blob) for sha256, blob in found.items()}
        users = await store.db.read(references.users_of, hashes)
        # Asked last: a file that was purged meanwhile is not a missing one.
        locations = await store.db.read(blobs.locations, hashes)
        for sha256, email_id, size_bytes in users:
            blob = found.get(sha256)
            if blob is None or locations.get(sha256, "") != blob.location:
                continue
            if sizes[sha256] is None:
                place = f"blobs/{blob.location}" if blob.location else "the database"
                progress.problem(f"email {email_id}: its bytes in {place} are missing or damaged")
            elif sizes[sha256] != size_bytes:
                progress.problem(f"email {email_id} has the wrong size on record")
            elif blob.location and unpacked(blob.reading) is None:
                progress.problem(f"email {email_id}: its saved reading is damaged; run `postbay reparse`")
        done, after = done + len(hashes), hashes[-1]
        progress.show("Checking hashes", done, total)


async def _size_if_whole(store: Store, blob: Blob) -> int | None:
    async with checked(store.files, blob) as raw:
        return None if raw is None else len(raw)


async def _check_emails(store: Store, progress: Progress) -> int:
    total, done = await store.db.read(walk.count, walk.live()), 0
    try:
        async for page in walk.pages(store.db, walk.live()):
            for email_id in await store.db.read(_lacking_recipients, [message.key for message in page]):
                progress.problem(
                    f"email {email_id} is not listed under its recipients; run `postbay reparse`"
                )
            done += len(page)
            progress.show("Checking emails", done, total)
    except ValueError, KeyError, TypeError:
        progress.problem(f"an email's record, after the oldest {done}, cannot be read")
    return done


async def _lacking_recipients(tx: Transaction, keys: list[int]) -> list[str]:
    return [one.id for one in await messages.by_keys(tx, keys) if await recipients.lack_any(tx, one)]


async def _check_index(store: Store, progress: Progress) -> None:
    progress.show("Checking the search index", 0, 1)
    if faults := await store.index.faults():
        progress.problem(f"{faults[0]}; stop the server and delete search.db*, which is then made again")
    elif failures := await store.db.read(references.index_failures, store.index):
        # The index and the mail are two snapshots, and a purge between them looks like damage once.
        for failure in await store.db.read(references.index_failures, store.index):
            if failure in failures:
                progress.problem(f"{failure}; run `postbay reparse`")
    progress.show("Checking the search index", 1, 1)
