"""Transactions on a SQLite file."""

import asyncio
import fcntl
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import aiosqlite

from postbay.errors import StorageFull, StorageUnavailable
from postbay.stages import run_through
from postbay.storage.database import Work
from postbay.storage.sqlite import upkeep
from postbay.storage.transaction import Row, Transaction

_WRITER_SETTINGS = """
    PRAGMA page_size = 8192;
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -24000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 50000000;
"""
_READER_SETTINGS = "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY;"
_KEPT_PARAMETER_BYTES = 32 * 1024


class SqliteTransaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def _run(self, sql: str, parameters: Sequence[object]) -> tuple[list[Row], int]:
        try:
            cursor = self._connection.execute(sql, parameters)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # a fault of this statement alone
                raise
            kind = StorageFull if error.sqlite_errorcode == sqlite3.SQLITE_FULL else StorageUnavailable
            raise kind(f"SQLite: {error}") from error

    async def _fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[Row]:
        return self._run(sql, parameters)[0]

    async def _execute(self, sql: str, parameters: Sequence[object]) -> int:
        count = self._run(sql, parameters)[1]
        if sum([len(value) for value in parameters if type(value) is bytes]) > _KEPT_PARAMETER_BYTES:
            # A cached statement keeps a copy of its parameters, and each size of batch is a statement.
            # Python cannot clear them, but this binds NULLs and fails at the last, before anything runs.
            with suppress(sqlite3.ProgrammingError):
                self._connection.execute(sql, [*[None] * (len(parameters) - 1), object()])
        return count

    async def define(self, statement: str) -> None:
        self._run(statement, ())

    def unindexed(self, column: str) -> str:
        return f"+{column}"

    def indexed_by(self, index: str) -> str:
        return f"INDEXED BY {index}"

    def then_message(self, key: str) -> str:
        return f"CROSS JOIN messages m ON m.key = {key}"


async def _transact[T](connection: sqlite3.Connection, begin: str, work: Work[T]) -> T:
    tx = SqliteTransaction(connection)
    try:
        await tx.execute(begin)
        result = await work(tx)
        await tx.flush()
        await tx.execute("COMMIT")
        return result
    finally:
        if connection.in_transaction:
            connection.rollback()


class SqliteBackend:
    def __init__(self, file: Path, writer: aiosqlite.Connection, lock: IO[bytes]) -> None:
        self._file = file
        self._writer = writer
        self._lock = lock
        self._readers: asyncio.LifoQueue[aiosqlite.Connection] = asyncio.LifoQueue()

    def add_reader(self, connection: aiosqlite.Connection) -> None:
        self._readers.put_nowait(connection)

    async def read[T](self, work: Work[T]) -> T:
        reader = await self._readers.get()
        try:
            result: T = await reader._execute(lambda: run_through(_transact(reader._conn, "BEGIN", work)))  # type: ignore[no-untyped-call]
            return result
        finally:
            self._readers.put_nowait(reader)

    async def write[T](self, work: Work[T]) -> T:
        return await self._in_turn(lambda writer: run_through(_transact(writer, "BEGIN IMMEDIATE", work)))

    async def reclaim(self) -> None:
        await upkeep.reclaim(self._in_turn)

    async def faults(self) -> list[str]:
        return await asyncio.to_thread(upkeep.faults, self._file)

    async def _in_turn[T](self, step: Callable[[sqlite3.Connection], T]) -> T:
        result: T = await self._writer._execute(self._locked, step)  # type: ignore[no-untyped-call]
        return result

    def _locked[T](self, step: Callable[[sqlite3.Connection], T]) -> T:
        # Two processes must never write or checkpoint at once: before 3.51.3, that can corrupt the WAL.
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            return step(self._writer._conn)
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)


@asynccontextmanager
async def open_sqlite(
    file: Path, *, readers: int = 0, attach: Path | None = None, cached_statements: int = 400
) -> AsyncIterator[SqliteBackend]:
    """`attach` is a second file that readers can query in the same statement."""
    async with AsyncExitStack() as stack:

        async def connect(settings: str) -> aiosqlite.Connection:
            opening = aiosqlite.connect(
                file, isolation_level=None, cached_statements=cached_statements, timeout=30
            )
            connection = await stack.enter_async_context(opening)
            connection.row_factory = sqlite3.Row
            await connection.executescript(settings)
            return connection

        lock_file = file.with_suffix(".lock")
        for private in file, lock_file:
            if not private.exists():
                private.touch(0o600)  # SQLite gives its WAL the same mode
        lock = stack.enter_context(lock_file.open("rb"))
        backend = SqliteBackend(file, await connect(_WRITER_SETTINGS), lock)
        for _ in range(readers):
            reader = await connect(_READER_SETTINGS)
            if attach:
                await reader.execute_fetchall("ATTACH DATABASE ? AS attached", [str(attach)])
            backend.add_reader(reader)
        yield backend
