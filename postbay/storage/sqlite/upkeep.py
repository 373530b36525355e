"""Work on a SQLite file as a whole: checking it, copying it and shrinking it."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

_PAGES_PER_STEP = 256
_PAUSE_SECONDS = 0.005  # a file lock is not fair: without a pause, another process might never get it
_WAIT_FOR_READERS_MS = 20
_LOG_ATTEMPTS = 20


class Origin(NamedTuple):
    """Which store a file belongs to, and how far that store had come."""

    secret: str
    counter: int


@contextmanager
def _reading(file: Path) -> Iterator[sqlite3.Connection]:
    """One snapshot of the file. A file with no log is opened for reading only: its disk may be read-only."""
    mode = "rw" if Path(f"{file}-wal").exists() or file.with_suffix(".lock").exists() else "ro"
    address = f"{file.absolute().as_uri()}?mode={mode}"
    with closing(sqlite3.connect(address, uri=True, isolation_level=None, timeout=30)) as connection:
        connection.executescript("PRAGMA query_only = ON; BEGIN; SELECT count(*) FROM sqlite_master;")
        yield connection


def faults(file: Path) -> list[str]:
    try:
        with _reading(file) as connection:
            found = [row[0] for row in connection.execute("PRAGMA integrity_check")]
    except sqlite3.DatabaseError as error:
        found = [str(error)]
    return [f"{file.name}: {line}" for fault in found if fault != "ok" for line in fault.splitlines()]


def origin(file: Path) -> Origin:
    with _reading(file) as connection:
        return Origin(*connection.execute("SELECT secret, counter FROM store").fetchone())


def blob_files(file: Path) -> dict[str, str]:
    """The SHA-256 of what should be at each location."""
    with _reading(file) as connection:
        return dict(connection.execute("SELECT location, sha256 FROM blobs WHERE location IS NOT NULL"))


def snapshot(file: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Copy the file as it is now to a new one that needs no log. Writers carry on meanwhile."""
    target.unlink(missing_ok=True)
    target.touch(0o600)
    with _reading(file) as source, closing(sqlite3.connect(target, isolation_level=None)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(
            copy, pages=_PAGES_PER_STEP, progress=lambda _, left, pages: progress(pages - left, pages)
        )
    with closing(sqlite3.connect(target, isolation_level=None)) as copy:
        copy.execute("PRAGMA journal_mode = DELETE")


async def reclaim(in_turn: Callable[[Callable[[sqlite3.Connection], bool]], Awaitable[bool]]) -> None:
    while await in_turn(_free_some_pages):
        await asyncio.sleep(_PAUSE_SECONDS)
    # A long reader, such as a backup, keeps the log from being emptied. The next call will do it.
    for attempt in range(_LOG_ATTEMPTS):
        if await in_turn(_empty_log):
            return
        await asyncio.sleep(attempt * _PAUSE_SECONDS)


def _free_some_pages(writer: sqlite3.Connection) -> bool:
    """False when that freed none."""
    before: int = writer.execute("PRAGMA freelist_count").fetchone()[0]
    if before:
        writer.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
    return bool(writer.execute("PRAGMA freelist_count").fetchone()[0] < before)


def _empty_log(writer: sqlite3.Connection) -> bool:
    """The log holds old copies of pages, which secure_delete does not reach."""
    usual = writer.execute("PRAGMA busy_timeout").fetchone()[0]
    writer.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS_MS}")
    try:
        return not writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        writer.execute(f"PRAGMA busy_timeout = {usual}")
