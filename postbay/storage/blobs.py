"""Raw messages by their SHA-256: small ones in the database, large ones in files."""

import asyncio
import fcntl
import os
import secrets
import tempfile
from collections.abc import AsyncIterator, Collection, Iterator
from compression import zstd
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from postbay.errors import StartupError
from postbay.storage.spool import Spool
from postbay.storage.transaction import Transaction, marks


class MissingBlob(LookupError):
    def __init__(self, sha256: str) -> None:
        super().__init__(f"the stored message {sha256} is missing or damaged; run `postbay verify`")


@dataclass(slots=True)
class Blob:
    sha256: str
    location: str | None = None
    data: bytes | None = None  # compressed, like `reading`
    reading: bytes | None = None


def compress(data: bytes) -> bytes:
    return zstd.compress(data, level=1)


def decompress(packed: bytes) -> bytes:
    """Raises ValueError when it is damaged."""
    try:
        return zstd.decompress(packed)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


def new_location(sha256: str) -> str:
    """Each placing has its own name, so removing an unused file cannot hit a new copy of the same bytes."""
    return f"{sha256[:2]}/{sha256}.{secrets.token_hex(4)}"


class StoredFile(NamedTuple):
    location: str
    written_at: int

    @property
    def sha256(self) -> str:
        return self.location.rpartition("/")[2].partition(".")[0]


class BlobFiles(Protocol):
    """Where large blobs are kept."""

    async def put(self, spool: Spool, location: str) -> None:
        """Durable when this returns. The spool's file may be gone afterwards."""

    def local_copy(self, location: str) -> AbstractAsyncContextManager[Path]:
        """Raises FileNotFoundError when there is none."""

    async def remove(self, location: str) -> None:
        """For a file that no row names. It may be left for a later sweep."""

    def listing(self) -> AsyncIterator[list[StoredFile]]:
        """Every file, some at a time."""

    async def check(self) -> None:
        """Raises StorageUnavailable or OSError if a file cannot be written."""

    async def watch(self) -> None:
        """Runs for as long as a server does, and notices outages."""

    def require_up(self) -> None:
        """Raises StorageUnavailable during an outage that `watch` has noticed. Makes no request."""


@contextmanager
def _locked(directory: Path, how: int) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def alone_in(directory: Path, refusal: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(directory, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise StartupError(refusal) from None
        yield


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class LocalBlobFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._durable_folders: set[Path] = set()

    async def put(self, spool: Spool, location: str) -> None:
        await asyncio.to_thread(self._put, spool, self._root / location)

    def _put(self, spool: Spool, target: Path) -> None:
        # A crash before the commit leaves at most an unused file, and the sender, with no 250, tries again.
        assert spool.path
        if target.parent not in self._durable_folders:
            target.parent.mkdir(0o700, exist_ok=True)
            sync_directory(self._root)
            self._durable_folders.add(target.parent)
        spool.sync()
        spool.path.rename(target)
        sync_directory(target.parent)

    @asynccontextmanager
    async def local_copy(self, location: str) -> AsyncIterator[Path]:
        yield self._root / location

    async def remove(self, location: str) -> None:
        await asyncio.to_thread(self._remove, location)

    def _remove(self, location: str) -> None:
        with suppress(BlockingIOError), _locked(self._root, fcntl.LOCK_SH | fcntl.LOCK_NB):
            (self._root / location).unlink(missing_ok=True)

    def pinned(self) -> AbstractContextManager[None]:
        """Meanwhile no process removes a file, so a backup finds every one that its snapshot names."""
        return _locked(self._root, fcntl.LOCK_EX)

    async def listing(self) -> AsyncIterator[list[StoredFile]]:
        for folder in sorted(self._root.glob("??")):
            yield await asyncio.to_thread(_files_in, folder)

    async def check(self) -> None:
        await asyncio.to_thread(write_trial_file, self._root)

    async def watch(self) -> None:
        await asyncio.Event().wait()

    def require_up(self) -> None:
        """A failing disk fails each write at once."""


def write_trial_file(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"trial")


def _files_in(folder: Path) -> list[StoredFile]:
    found = []
    for file in folder.glob(f"{'?' * 64}.*"):
        with suppress(FileNotFoundError):
            found.append(StoredFile(f"{folder.name}/{file.name}", file.stat().st_mtime_ns // 1000))
    return found


async def locations(tx: Transaction, hashes: Collection[str]) -> dict[str, str | None]:
    """Of those blobs that are stored already."""
    rows = await tx.rows(f"SELECT sha256, location FROM blobs WHERE sha256 IN ({marks(hashes)})", *hashes)
    return {row[0]: row[1] for row in rows}


def add(tx: Transaction, blob: Blob) -> None:
    tx.insert("blobs", sha256=blob.sha256, location=blob.location, data=blob.data, reading=blob.reading)


async def fetch(tx: Transaction, hashes: Collection[str]) -> dict[str, Blob]:
    sql = f"SELECT sha256, location, data, reading FROM blobs WHERE sha256 IN ({marks(hashes)})"
    return {row[0]: Blob(row[0], row[1], row[2], row[3]) for row in await tx.rows(sql, *hashes)}


async def hashes_after(tx: Transaction, sha256: str, limit: int) -> list[str]:
    rows = await tx.rows("SELECT sha256 FROM blobs WHERE sha256 > ? ORDER BY sha256 LIMIT ?", sha256, limit)
    return [row[0] for row in rows]


async def count(tx: Transaction) -> int:
    return int(await tx.value("SELECT count(*) FROM blobs"))


async def replace_reading(tx: Transaction, sha256: str, reading: bytes) -> None:
    sql = "UPDATE blobs SET reading = ? WHERE sha256 = ? AND location IS NOT NULL"
    await tx.execute(sql, reading, sha256)


async def drop_unused(tx: Transaction, hashes: Collection[str]) -> list[str]:
    """Returns the files to remove after the commit. A new delivery of the same bytes brings its own."""
    unused = "NOT EXISTS (SELECT 1 FROM messages WHERE messages.sha256 = blobs.sha256)"
    sql = f"DELETE FROM blobs WHERE sha256 IN ({marks(hashes)}) AND {unused} RETURNING location"
    return [row[0] for row in await tx.rows(sql, *hashes) if row[0]]
