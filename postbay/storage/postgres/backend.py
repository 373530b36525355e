"""Transactions on PostgreSQL."""

import asyncio
from functools import partial

import asyncpg

from postbay.errors import StorageUnavailable
from postbay.storage.database import Work
from postbay.storage.postgres.connection import PostgresTransaction, outages
from postbay.storage.postgres.link import Link
from postbay.storage.transaction import Transaction

# The link notices an outage in seconds. These limits are for a connection that dies alone.
_BEGIN_SECONDS = 30
_WRITE_SECONDS = 120
_READ_SECONDS = 900  # `verify` reads whole tables
# Whatever the server's own setting, a 250 waits for the disk. A stronger setting is kept.
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)


class _Pool:
    """Connections made on demand. When one fails, the idle ones are dropped with it."""

    def __init__(self, link: Link, size: int, statement_seconds: float, **settings: str) -> None:
        self._link = link
        self._connect = partial(link.connect, statement_seconds, **settings)
        self._turns = asyncio.Semaphore(size)
        self._idle: list[asyncpg.Connection] = []

    async def transact[T](self, begin: str, work: Work[T]) -> T:
        async with self._turns:
            self._link.require_up()
            connection = None
            try:
                connection = self._take_idle() or await self._connect()
                return await _transact(connection, begin, work)
            except StorageUnavailable:
                while self._idle:
                    self._idle.pop().terminate()
                self._link.require_up()  # it knows the cause better
                raise
            finally:
                if connection and not connection.is_closed():
                    self._idle.append(connection)

    def _take_idle(self) -> asyncpg.Connection | None:
        self._idle = [connection for connection in self._idle if not connection.is_closed()]
        return self._idle.pop() if self._idle else None


async def _transact[T](connection: asyncpg.Connection, begin: str, work: Work[T]) -> T:
    tx, is_reusable = PostgresTransaction(connection), False
    try:
        with outages():
            await connection.execute(begin, timeout=_BEGIN_SECONDS)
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
    """Writers that name the same `lock` take turns, on whichever node they are."""

    def __init__(self, link: Link, lock: str, readers: int = 1) -> None:
        self._link = link
        # Whether a word or sender is rare decides the plan, so each read is planned for its own values.
        self._readers = _Pool(link, readers, _READ_SECONDS, plan_cache_mode="force_custom_plan")
        self._writer = _Pool(link, 1, _WRITE_SECONDS)
        turn = f"SELECT pg_advisory_xact_lock(hashtext('postbay {lock} ' || current_schema()))"
        self._begin_writing = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_DURABLE}; {turn}"

    async def read[T](self, work: Work[T]) -> T:
        return await self._readers.transact("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work)

    async def write[T](self, work: Work[T]) -> T:
        async def work_and_notify(tx: Transaction) -> T:
            result = await work(tx)
            await self._link.notify(tx)
            return result

        return await self._writer.transact(self._begin_writing, work_and_notify)

    async def reclaim(self) -> None:
        """Autovacuum does it."""

    async def faults(self) -> list[str]:
        """None that a client can find: PostgreSQL's own pg_amcheck checks its structure."""
        return []
