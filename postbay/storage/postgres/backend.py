"""Transactions on PostgreSQL."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import asyncpg

from postbay.errors import StorageUnavailable
from postbay.storage.database import Work
from postbay.storage.postgres.notices import Notices
from postbay.storage.transaction import Row, Transaction

T = TypeVar("T")

_CONNECT_SECONDS = 3
_STATEMENT_SECONDS = 15
_SESSION = {
    "application_name": "postbay",
    "jit": "off",
    # A node that freezes or is cut off in a transaction must not keep the others from writing.
    "idle_in_transaction_session_timeout": "10s",
}
# Whatever the server's own setting, a 250 waits for the disk. A stronger setting is kept.
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)
_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}
# Connection, read-only, rollback, access, missing database, resources, shutdown and system errors.
_UNAVAILABLE_CLASSES = ("08", "25", "28", "3D", "40", "53", "55", "57", "58")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except asyncpg.DataError:
        raise
    except asyncpg.PostgresError as error:
        if not str(error.sqlstate).startswith(_UNAVAILABLE_CLASSES):  # a fault of this statement alone
            raise
        raise StorageUnavailable(f"PostgreSQL: {error}") from error
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise StorageUnavailable(f"PostgreSQL: {str(error) or 'no answer in time'}") from error


@lru_cache(maxsize=2000)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


class PostgresTransaction(Transaction):
    skip_locked = " FOR UPDATE SKIP LOCKED"

    def __init__(self, connection: asyncpg.Connection) -> None:
        super().__init__()
        self._connection = connection

    async def _fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[Row]:
        with _outages():
            rows: list[Row] = await self._connection.fetch(_numbered(sql), *parameters)
        return rows

    async def _execute(self, sql: str, parameters: Sequence[object]) -> int:
        with _outages():
            changed = (await self._connection.execute(_numbered(sql), *parameters)).rpartition(" ")[2]
        return int(changed) if changed.isdigit() else 0

    async def define(self, statement: str) -> None:
        await self._execute(
            re.sub(rf"\b(?:{'|'.join(_TYPES)})\b", lambda kind: _TYPES[kind[0]], statement), ()
        )

    def unindexed(self, column: str) -> str:
        return column  # its planner has statistics


async def connect(url: str, **settings: str) -> asyncpg.Connection:
    with _outages():
        connection = await asyncpg.connect(
            url,
            timeout=_CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
            server_settings=_SESSION | settings,
            statement_cache_size=400,
        )
        await connection.set_type_codec("numeric", schema="pg_catalog", encoder=str, decoder=int)  # sums
    return connection


class _Pool:
    """Connections made on demand. When one fails, the idle ones are dropped with it."""

    def __init__(self, url: str, size: int, **settings: str) -> None:
        self._url = url
        self._settings = settings
        self._turns = asyncio.Semaphore(size)
        self._idle: list[asyncpg.Connection] = []
        self._failures = 0

    async def transact(self, begin: str, work: Work[T]) -> T:
        failures = self._failures
        async with self._turns:
            if self._failures != failures:  # or each in the queue would wait out its own time limit
                raise StorageUnavailable("PostgreSQL: it has just failed another transaction")
            connection = None
            try:
                connection = self._take_idle() or await connect(self._url, **self._settings)
                return await _transact(connection, begin, work)
            except StorageUnavailable:
                self._failures += 1
                self.close()
                raise
            finally:
                if connection and not connection.is_closed():
                    self._idle.append(connection)

    def _take_idle(self) -> asyncpg.Connection | None:
        self._idle = [connection for connection in self._idle if not connection.is_closed()]
        return self._idle.pop() if self._idle else None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()


async def _transact(connection: asyncpg.Connection, begin: str, work: Work[T]) -> T:
    tx, is_reusable = PostgresTransaction(connection), False
    try:
        await tx.execute(begin)
        try:
            result = await work(tx)
            await tx.flush()
        except Exception as error:
            if not isinstance(error, StorageUnavailable):
                await tx.execute("ROLLBACK")
                is_reusable = True
            raise
        await tx.execute("COMMIT")
        is_reusable = True
        return result
    finally:
        if not is_reusable:
            connection.terminate()


class PostgresBackend:
    def __init__(self, url: str, lock: str, readers: int, notices: Notices | None) -> None:
        # Whether a word or sender is rare decides the plan, so each read is planned for its own values.
        self._readers = _Pool(url, readers, plan_cache_mode="force_custom_plan")
        # A cached plan made while a table was empty would scan it for ever after.
        self._writer = _Pool(url, 1, enable_seqscan="off")
        self._notices = notices
        turn = f"SELECT pg_advisory_xact_lock(hashtext('postbay {lock} ' || current_schema()))"
        self._begin_writing = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_DURABLE}; {turn}"

    async def read(self, work: Work[T]) -> T:
        return await self._readers.transact("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work)

    async def write(self, work: Work[T]) -> T:
        async def work_and_notify(tx: Transaction) -> Any:
            result = await work(tx)
            if self._notices:
                await self._notices.send(tx)
            return result

        result: T = await self._writer.transact(self._begin_writing, work_and_notify)
        return result

    async def reclaim(self) -> None:
        """Autovacuum does it."""

    async def faults(self) -> list[str]:
        """None that a client can find: PostgreSQL's own pg_amcheck checks its structure."""
        return []

    def close(self) -> None:
        self._readers.close()
        self._writer.close()


@asynccontextmanager
async def open_postgres(
    url: str, *, lock: str, readers: int = 1, notices: Notices | None = None
) -> AsyncIterator[PostgresBackend]:
    """Writers that name the same `lock` take turns, on whichever node they are."""
    backend = PostgresBackend(url, lock, readers, notices)
    try:
        yield backend
    finally:
        backend.close()
